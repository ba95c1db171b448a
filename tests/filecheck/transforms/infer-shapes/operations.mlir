// RUN: opdialect-opt %s --infer-shapes --verify-each | opdialect-opt --infer-shapes | filecheck %s
// RUN: opdialect-opt %s --lower-pyboost --infer-shapes --verify-each | filecheck %s

!any = tensor<*xf32>
!ints = !shapecalc.list<i64>
!n4 = tensor<?x4xf32, #shapecalc.sizes<"n">>

// CHECK-LABEL: func.func @names
// CHECK-SAME: -> (tensor<?x4xf32, #shapecalc.sizes<"n+3">>, tensor<?xf32, #shapecalc.sizes<"4*n+12">>)
func.func @names(%a: !n4, %b: tensor<3x4xf32>) -> (!any, !any) {
  %0 = "ms.concat"(%a, %b) : (!n4, tensor<3x4xf32>) -> !any
  %1 = "ms.reshape"(%0) {shape = array<i64: -1>} : (!any) -> !any
  return %0, %1 : !any, !any
}

// What is declared stays, and an unknown dtype is filled in.
// CHECK-LABEL: func.func @declared
// CHECK-SAME: -> (tensor<?x4xf32, #shapecalc.sizes<"rows">>, tensor<?x4xi1, #shapecalc.sizes<"rows">>)
func.func @declared(%a: tensor<?x4xf32>) -> (!any, tensor<*xnone>) {
  %0 = "ms.relu"(%a) : (tensor<?x4xf32>) -> tensor<?x?xf32, #shapecalc.sizes<"rows", ?>>
  %1 = tensor.cast %0 : tensor<?x?xf32, #shapecalc.sizes<"rows", ?>> to !any
  %2 = "ms.less"(%1, %1) : (!any, !any) -> tensor<*xnone>
  return %1, %2 : !any, tensor<*xnone>
}

// CHECK-LABEL: func.func @dynamic_args
// CHECK-SAME: -> (tensor<?x1xf32, #shapecalc.sizes<"n">>, tensor<4x?xf32, #shapecalc.sizes<"n">>, tensor<?x4xf32, #shapecalc.sizes<"n">>)
func.func @dynamic_args(%a: !n4) -> (!any, !any, !any) {
  %one = arith.constant 1 : i64
  %kept, %repeats = shapecalc.calc @reduced_shape(%a, %one) : !ints, !ints
  %0 = "ms.sum_ext"(%a, %one) {dynamic_args = ["dim"]} : (!n4, i64) -> !any
  %1 = "ms.reshape"(%0, %kept) {dynamic_args = ["shape"]} : (!any, !ints) -> !any
  %order = arith.constant dense<[1, 0]> : tensor<2xi64>
  %inverse = shapecalc.calc @inverse_permutation(%order) : !ints
  %2 = "ms.transpose"(%a, %inverse) {dynamic_args = ["input_perm"]} : (!n4, !ints) -> !any
  %3 = "ms.tile"(%1, %repeats) {dynamic_args = ["dims"]} : (!any, !ints) -> !any
  return %1, %2, %3 : !any, !any, !any
}

// An operation that is no operator keeps the types that it was written with.
// CHECK-LABEL: func.func @foreign
// CHECK: %[[WIDE:.*]] = tensor.cast %{{.*}} : tensor<2xf32> to tensor<*xf32>
// CHECK-NEXT: "test.op"(%[[WIDE]]) : (tensor<*xf32>) -> ()
func.func @foreign(%a: tensor<2xf32>) {
  %0 = "ms.relu"(%a) : (tensor<2xf32>) -> !any
  "test.op"(%0) : (!any) -> ()
  return
}

// CHECK-LABEL: func.func @several_results
// CHECK-SAME: -> (tensor<?x2xf32, #shapecalc.sizes<"n">>, tensor<?x2xi64, #shapecalc.sizes<"u0">>)
func.func @several_results(%a: !n4) -> (!any, tensor<*xi64>) {
  %0:2 = "ms.split"(%a) {axis = 1, output_num = 2} : (!n4) -> (!any, !any)
  %1 = "ms.non_zero"(%0#1) : (!any) -> tensor<*xi64>
  return %0#0, %1 : !any, tensor<*xi64>
}

// Only a run tells how many pieces there are, and one branch of the rule divides by the size.
// CHECK-LABEL: func.func @uncounted
// CHECK-SAME: -> tensor<?x3xf32>
func.func @uncounted(%a: tensor<?x3xf32>) -> !any {
  %0:2 = "ms.chunk"(%a) {chunks = 2} : (tensor<?x3xf32>) -> (!any, !any)
  return %0#0 : !any
}

// CHECK-LABEL: func.func @measured
// CHECK-SAME: -> tensor<?xf32, #shapecalc.sizes<"2*n">>
func.func @measured(%a: !n4) -> !any {
  %zero = arith.constant 0 : index
  %rows = tensor.dim %a, %zero : !n4
  %twice = arith.addi %rows, %rows : index
  %size = arith.index_cast %twice : index to i64
  %sizes = shapecalc.make_list(%size) : !ints
  %0 = "ms.zeros"(%sizes) {dynamic_args = ["size"]} : (!ints) -> !any
  return %0 : !any
}
