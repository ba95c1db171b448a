// RUN: opdialect-opt %s --lower-pyboost --prune-stubs --memoize-stubs | opdialect-opt --memoize-stubs | filecheck %s
// RUN: opdialect-opt %s -t python | filecheck %s --check-prefix PYTHON
// RUN: opdialect-opt %s --lower-pyboost --prune-stubs -t python | filecheck %s --check-prefix UNKEYED

irdl.dialect @my {
  irdl.operation @quick {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(out: %1)
  }
  irdl.operation @slow {
    %0 = irdl.any
    %1 = irdl.any
    %2 = irdl.any
    %3 = irdl.any
    %4 = irdl.any
    irdl.operands(sized: %0, counted: %1, ranked: %2, typed: %3)
    irdl.results(out: %4)
  }
}

// CHECK-LABEL: pyboost.stub @Pyboost_Quick
// CHECK:       pyboost.guard(%{{\w+}}, %{{\w+}}) {
// PYTHON:      def quick(
// PYTHON-NOT:  passed
opdef.operator @my::@quick(x: tensor, allowed: bool) -> (out: tensor) rule {
^bb0(%x: !shapecalc.tensor, %allowed: i1):
  shapecalc.require(%allowed) [message = "not allowed"]
  shapecalc.yield(%x)
}

// The key has what the guard reads, and the rank of a tensor whose rank is checked.
// CHECK-LABEL: pyboost.stub @Pyboost_Slow
// CHECK:       pyboost.guard({{.*}}) [key = ["shape", "rank", "rank", "dtype", "value", "nothing"]] {
// PYTHON:      def slow(
// PYTHON:      sized.shape,
// PYTHON-NEXT: sized.dtype,
// PYTHON-NEXT: counted.ndim,
// PYTHON:      size,
// PYTHON-NEXT: ) not in _slow_entry.passed:
// PYTHON:      arrays.check('ranked', ranked, ranks=(2,))
// PYTHON:      _slow_entry.remember(
// UNKEYED:     def slow(
// UNKEYED-NOT: passed
opdef.operator @my::@slow(
  sized: tensor, counted: tensor, ranked: tensor {ranks = [2]}, typed: tensor, size: int, unread: int
) -> (out: tensor) rule {
^bb0(%sized: !shapecalc.tensor, %counted: !shapecalc.tensor, %ranked: !shapecalc.tensor, %typed: !shapecalc.tensor, %size: i64, %unread: i64):
  %first = shapecalc.shape(%sized) : !shapecalc.list<i64>
  %other = shapecalc.shape(%counted) : !shapecalc.list<i64>
  %rank = shapecalc.length(%other) : i64
  %last = shapecalc.make_list(%rank, %size) : !shapecalc.list<i64>
  %shape = shapecalc.concat(%first, %last) : !shapecalc.list<i64>
  %dtype = shapecalc.dtype(%typed) : !shapecalc.string
  %out = shapecalc.make_tensor(%shape, %dtype) : !shapecalc.tensor
  shapecalc.yield(%out)
}
