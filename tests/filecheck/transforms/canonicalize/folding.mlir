// RUN: opdialect-opt %s --canonicalize | filecheck %s
// RUN: xdsl-opt %s -p canonicalize | filecheck %s

!t = tensor<2xf32>

// CHECK-LABEL: @a_chain
// CHECK-NEXT: %[[C:.*]] = arith.constant dense<[-2.500000e+00, -3.000000e+00]> : tensor<2xf32>
// CHECK-NEXT: "ms.mul"(%x, %[[C]])
// CHECK-NEXT: return
func.func @a_chain(%x: !t) -> !t {
  %c = arith.constant dense<[0.5, 1.0]> : !t
  %one = arith.constant 1 : i64
  %two = arith.addi %one, %one : i64
  %sum = "ms.add"(%c, %two) : (!t, i64) -> tensor<?xf32>
  %negated = "ms.neg"(%sum) : (tensor<?xf32>) -> !t
  %y = "ms.mul"(%x, %negated) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @several_results
// CHECK-NEXT: arith.constant dense<1> : tensor<1xi32>
// CHECK-NEXT: arith.constant dense<2> : tensor<1xi32>
// CHECK-NEXT: return
func.func @several_results() -> (tensor<1xi32>, tensor<1xi32>) {
  %c = arith.constant dense<[1, 2]> : tensor<2xi32>
  %a, %b = "ms.split"(%c) {output_num = 2} : (tensor<2xi32>) -> (tensor<1xi32>, tensor<1xi32>)
  return %a, %b : tensor<1xi32>, tensor<1xi32>
}

// CHECK-LABEL: @past_the_limit
// CHECK-NEXT: "ms.ones"
// CHECK-NEXT: arith.constant
// CHECK-NEXT: "ms.sum_ext"
func.func @past_the_limit() -> (tensor<200x200xf32>, tensor<f32>) {
  %ones = "ms.ones"() {shape = array<i64: 200, 200>} : () -> tensor<200x200xf32>
  %c = arith.constant dense<1.0> : tensor<200x200xf32>
  %sum = "ms.sum_ext"(%c) : (tensor<200x200xf32>) -> tensor<f32>
  return %ones, %sum : tensor<200x200xf32>, tensor<f32>
}

// CHECK-LABEL: @random
// CHECK: "ms.rand_ext"
func.func @random() -> !t {
  %seed = arith.constant dense<1> : tensor<i64>
  %r = "ms.rand_ext"(%seed, %seed) {shape = array<i64: 2>} : (tensor<i64>, tensor<i64>) -> !t
  return %r : !t
}

// CHECK-LABEL: @a_call_that_fails
// CHECK: "ms.index_select"
func.func @a_call_that_fails() -> tensor<1xf32> {
  %c = arith.constant dense<1.0> : !t
  %at = arith.constant dense<7> : tensor<1xi64>
  %r = "ms.index_select"(%c, %at) {dim = 0} : (!t, tensor<1xi64>) -> tensor<1xf32>
  return %r : tensor<1xf32>
}

// CHECK-LABEL: @a_result_that_is_written
// CHECK-NEXT: %[[ONES:.*]] = "ms.ones"
// CHECK-NEXT: "ms.inplace_add_ext"(%[[ONES]], %x)
func.func @a_result_that_is_written(%x: !t) -> !t {
  %ones = "ms.ones"() {shape = array<i64: 2>} : () -> !t
  %r = "ms.inplace_add_ext"(%ones, %x) : (!t, !t) -> !t
  return %r : !t
}
