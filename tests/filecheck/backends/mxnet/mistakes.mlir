// RUN: opdialect-opt %s --split-input-file --verify-diagnostics -t scala
// RUN: not opdialect-opt -f mxnet %s 2>&1 | filecheck %s

// CHECK: error: '{{.*}}mistakes.mlir' is no MXNet library:

// expected-error @unknown {{the scala target needs operator definitions}}

// -----

// expected-error @unknown {{binds MXNet's operators, and 'f' of the dialect 'my' is not one of them}}
irdl.dialect @my { irdl.operation @f {} }

// -----

// expected-error @unknown {{binds one dialect, not 'a' and 'b'}}
irdl.dialect @a { irdl.operation @f {} }
irdl.dialect @b { irdl.operation @f {} }
opdef.operator @a::@f() attributes {target = "mxnet"}
opdef.operator @b::@f() attributes {target = "mxnet"}

// -----

irdl.dialect @my {
  irdl.operation @f {}
  irdl.operation @g {}
  irdl.operation @h {}
}
// expected-error @below {{unknown target 'mxnt'; did you mean 'mxnet'?}}
opdef.operator @my::@f() attributes {target = "mxnt"}
// expected-error @below {{a count is for a target, and it has none}}
opdef.operator @my::@g(n: int) attributes {count = "n"}
// expected-error @below {{the count 'n' is no int}}
opdef.operator @my::@h(n: float) attributes {target = "mxnet", count = "n"}
