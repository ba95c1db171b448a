// RUN: opdialect-opt %s --split-input-file --verify-diagnostics --infer-shapes | filecheck %s

// A body may be written as text. It prints as it was read, and gives the operator's rule.
// CHECK-LABEL: opdef.operator @my::@twice(
// CHECK:      body {
// CHECK:        %[[SUM:.*]] = opdef.apply(%x, %x) [operator = "ms.add"]
// CHECK-NEXT:   shapecalc.yield(%[[SUM]])
// CHECK:      "my.twice"(%x) : (tensor<3xf32>) -> tensor<3xf32>
irdl.dialect @my {
  irdl.operation @twice {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(output: %1)
  }
}
opdef.operator @my::@twice(x: tensor) -> (output: tensor) body {
^bb0(%x: !shapecalc.tensor):
  %sum = opdef.apply(%x, %x) [operator = "ms.add"] : !shapecalc.tensor
  shapecalc.yield(%sum)
}
func.func @f(%x: tensor<3xf32>) {
  %0 = "my.twice"(%x) : (tensor<3xf32>) -> tensor<*xf32>
  return
}

// -----

irdl.dialect @my {
  irdl.operation @a { %0 = irdl.any  irdl.operands(x: %0) }
  irdl.operation @b { %0 = irdl.any  irdl.operands(x: %0) }
  irdl.operation @c { %0 = irdl.any  irdl.operands(x: %0) }
  irdl.operation @d { %0 = irdl.any  irdl.operands(x: %0) }
}
opdef.operator @my::@a(x: tensor) body {
^bb0(%x: !shapecalc.tensor):
  // expected-error @below {{there is no operator 'ms.addd'}}
  %0 = opdef.apply(%x, %x) [operator = "ms.addd"] : !shapecalc.tensor
  // expected-error @below {{'ms.add' takes 2 arguments, and needs them all}}
  %1 = opdef.apply(%x) [operator = "ms.add"] : !shapecalc.tensor
  shapecalc.yield()
}
opdef.operator @my::@b(x: tensor) body {
^bb0(%x: !shapecalc.tensor):
  // expected-error @below {{the body of 'b' calls itself, so it has no end}}
  opdef.apply(%x) [operator = "my.b"]
  shapecalc.yield()
}
opdef.operator @my::@c(x: tensor) body {
^bb0(%x: !shapecalc.tensor):
  // expected-error @below {{'ms.inplace_copy' writes 'x', which 'c' does not declare as written}}
  %0 = opdef.apply(%x, %x) [operator = "ms.inplace_copy", writes = true] : !shapecalc.tensor
  shapecalc.yield()
}
// expected-error @below {{the region must yield (), but yields (!shapecalc.tensor)}}
opdef.operator @my::@d(x: tensor) body {
^bb0(%x: !shapecalc.tensor):
  shapecalc.yield(%x)
}
// The mistakes of a body are not reported again at its uses.
func.func @f(%x: tensor<3xf32>) {
  "my.a"(%x) : (tensor<3xf32>) -> ()
  "my.b"(%x) : (tensor<3xf32>) -> ()
  "my.c"(%x) : (tensor<3xf32>) -> ()
  "my.d"(%x) : (tensor<3xf32>) -> ()
  return
}
