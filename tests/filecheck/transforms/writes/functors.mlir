// RUN: opdialect-opt %s | opdialect-opt --cse | filecheck %s

!ints = !shapecalc.list<i64>
!t = tensor<2xi64>

// A functor gets the ints that a written constant holds at the call.
// CHECK-LABEL: @ints
// CHECK: %[[OWN:.*]] = "ms.clone"
// CHECK: %[[NOW:.*]] = "ms.clone"(%[[OWN]])
// CHECK: %[[FIRST:.*]] = tensor.extract %[[NOW]][
// CHECK: %[[SECOND:.*]] = tensor.extract %[[NOW]][
// CHECK-NEXT: %[[LIST:.*]] = shapecalc.make_list(%[[FIRST]], %[[SECOND]])
// CHECK-NEXT: shapecalc.calc @inverse_permutation(%[[LIST]])
// CHECK-NEXT: "ms.inplace_add_ext"(%[[OWN]], %y)
func.func @ints(%y: !t) -> !ints {
  %order = arith.constant dense<[1, 0]> : !t
  %inverse = shapecalc.calc @inverse_permutation(%order) : !ints
  %written = "ms.inplace_add_ext"(%order, %y) : (!t, !t) -> !t
  return %inverse : !ints
}

// No write changes a shape.
// CHECK-LABEL: @shape
// CHECK: %[[OWN:.*]] = "ms.clone"
// CHECK-NEXT: shapecalc.calc @broadcast_gradient_axes(%[[OWN]], %y)
func.func @shape(%y: !t) -> !ints {
  %constant = arith.constant dense<[1, 0]> : !t
  %axes:2 = shapecalc.calc @broadcast_gradient_axes(%constant, %y) : !ints, !ints
  %written = "ms.inplace_add_ext"(%constant, %y) : (!t, !t) -> !t
  return %axes#0 : !ints
}
