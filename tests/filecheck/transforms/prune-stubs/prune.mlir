// RUN: opdialect-opt %s --lower-pyboost --prune-stubs | opdialect-opt --prune-stubs | filecheck %s

irdl.dialect @my {
  irdl.operation @like {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(out: %1)
  }
  irdl.operation @sized {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(out: %1)
  }
  irdl.operation @first_or_scalar {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(out: %1)
  }
  irdl.operation @unruled
}

// A shape and a dtype that come from a tensor need no check. The whole rule stays.
// CHECK-LABEL: pyboost.stub @Pyboost_Like
// CHECK:       pyboost.guard(%[[X:\w+]]) {
// CHECK-NEXT:  ^{{.*}}:
// CHECK-NEXT:    shapecalc.yield()
// CHECK-NEXT:  }
// CHECK-NEXT:  %[[RULED:\w+]] = shapecalc.calc(%[[X]])
// CHECK:         shapecalc.make_tensor(
// CHECK:       pyboost.dispatch(%[[X]], %[[RULED]])
opdef.operator @my::@like(x: tensor) -> (out: tensor) rule {
^bb0(%x: !shapecalc.tensor):
  %shape = shapecalc.shape(%x) : !shapecalc.list<i64>
  %dtype = shapecalc.dtype(%x) : !shapecalc.string
  %out = shapecalc.make_tensor(%shape, %dtype) : !shapecalc.tensor
  shapecalc.yield(%out)
}

// A size that the caller gives may be negative.
// CHECK-LABEL: pyboost.stub @Pyboost_Sized
// CHECK:       pyboost.guard
// CHECK-NEXT:  ^{{\w+}}(%[[X:\w+]]: !shapecalc.tensor, %[[SIZE:\w+]]: !shapecalc.list<i64>):
// CHECK-NEXT:    %[[DTYPE:\w+]] = shapecalc.dtype(%[[X]])
// CHECK-NEXT:    shapecalc.make_tensor(%[[SIZE]], %[[DTYPE]])
// CHECK-NEXT:    shapecalc.yield()
opdef.operator @my::@sized(x: tensor, size: list<int>) -> (out: tensor) rule {
^bb0(%x: !shapecalc.tensor, %size: !shapecalc.list<i64>):
  %dtype = shapecalc.dtype(%x) : !shapecalc.string
  %out = shapecalc.make_tensor(%size, %dtype) : !shapecalc.tensor
  shapecalc.yield(%out)
}

// A branch keeps its checks, and loses its results.
// CHECK-LABEL: pyboost.stub @Pyboost_FirstOrScalar
// CHECK:       pyboost.guard
// CHECK-NEXT:  ^{{\w+}}(%{{\w+}}: !shapecalc.tensor, %[[FIRST:\w+]]: i1, %[[ALLOWED:\w+]]: i1):
// CHECK-NEXT:    scf.if %[[FIRST]] {
// CHECK-NEXT:      shapecalc.require(%[[ALLOWED]])
// CHECK-NEXT:    } else {
// CHECK-NEXT:    }
// CHECK-NEXT:    shapecalc.yield()
// CHECK-NOT:   pyboost.guard
opdef.operator @my::@first_or_scalar(x: tensor, first: bool, allowed: bool) -> (out: tensor) rule {
^bb0(%x: !shapecalc.tensor, %first: i1, %allowed: i1):
  %shape = scf.if %first -> !shapecalc.list<i64> {
    shapecalc.require(%allowed) [message = "not allowed"]
    %own = shapecalc.shape(%x) : !shapecalc.list<i64>
    scf.yield %own : !shapecalc.list<i64>
  } else {
    %none = shapecalc.make_list() : !shapecalc.list<i64>
    scf.yield %none : !shapecalc.list<i64>
  }
  %dtype = shapecalc.dtype(%x) : !shapecalc.string
  %out = shapecalc.make_tensor(%shape, %dtype) : !shapecalc.tensor
  shapecalc.yield(%out)
}

// CHECK-LABEL: pyboost.stub @Pyboost_Unruled
// CHECK-NOT:   pyboost.guard
