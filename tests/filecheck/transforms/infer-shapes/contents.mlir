// RUN: opdialect-opt %s --infer-shapes --verify-each | opdialect-opt --infer-shapes | filecheck %s

!ints = !shapecalc.list<i64>
!x = tensor<?x?x4xf32, #shapecalc.sizes<"b", "n">>
!any = tensor<*xf32>
!vector = tensor<*xi64>

// Sizes stay formulas while they are the elements of a tensor.
// CHECK-LABEL: func.func @through_operators
// CHECK-SAME: -> tensor<?x?x8xf32, #shapecalc.sizes<"2*n", "2*b">>
func.func @through_operators(%x: !x) -> !any {
  %sizes = shapecalc.calc(%x) : !ints {
  ^bb0(%tensor: !shapecalc.tensor):
    %shape = shapecalc.shape(%tensor) : !ints
    shapecalc.yield(%shape)
  }
  %shape = shapecalc.to_tensor(%sizes) : !vector
  %order = arith.constant dense<[1, 0, 2]> : tensor<3xi64>
  %swapped = "ms.index_select"(%shape, %order) {dim = 0} : (!vector, tensor<3xi64>) -> !vector
  %doubled = "ms.add"(%swapped, %swapped) : (!vector, !vector) -> !vector
  %0 = "ms.zeros"(%doubled) {dynamic_args = ["size"]} : (!vector) -> !any
  return %0 : !any
}

// A size without a name is still equal to itself.
// CHECK-LABEL: func.func @identity
// CHECK-SAME: -> tensor<?x6xf32>
func.func @identity(%x: tensor<?x2x3xf32>) -> !any {
  %zero = arith.constant 0 : index
  %rest = arith.constant -1 : i64
  %dim = tensor.dim %x, %zero : tensor<?x2x3xf32>
  %batch = arith.index_cast %dim : index to i64
  %shape = shapecalc.make_list(%batch, %rest) : !ints
  %0 = "ms.relu"(%x) : (tensor<?x2x3xf32>) -> !any
  %1 = "ms.reshape"(%0, %shape) {dynamic_args = ["shape"]} : (!any, !ints) -> !any
  return %1 : !any
}

// A size that the data decides gets a name that the module does not have yet.
// CHECK-LABEL: func.func @fresh_names
// CHECK-SAME: -> (tensor<?x1xi64, #shapecalc.sizes<"2*u1">>, tensor<?xf32, #shapecalc.sizes<"u2">>, tensor<?xf32, #shapecalc.sizes<"u2">>)
func.func @fresh_names(%x: tensor<?xf32, #shapecalc.sizes<"u0">>, %size: tensor<1xi64>) -> (!vector, !any, !any) {
  %0 = "ms.non_zero"(%x) : (tensor<?xf32, #shapecalc.sizes<"u0">>) -> !vector
  %1 = "ms.concat"(%0, %0) {axis = 0} : (!vector, !vector) -> !vector
  %2 = "ms.zeros"(%size) {dynamic_args = ["size"]} : (tensor<1xi64>) -> !any
  %3 = "ms.ones"(%size) {dynamic_args = ["shape"]} : (tensor<1xi64>) -> !any
  return %1, %2, %3 : !vector, !any, !any
}

// In a loop it may differ from turn to turn, which a name cannot.
// CHECK-LABEL: func.func @in_a_loop
// CHECK: "ms.non_zero"{{.*}} -> tensor<?x1xi64>
func.func @in_a_loop(%x: tensor<4xf32>, %zero: index, %count: index, %one: index) {
  scf.for %turn = %zero to %count step %one {
    %0 = "ms.non_zero"(%x) : (tensor<4xf32>) -> !vector
  }
  return
}

// The callee's n is not the caller's.
// CHECK-LABEL: func.func @after_a_call
// CHECK-SAME: -> tensor<?xf32> {
func.func private @made_elsewhere() -> tensor<?xf32, #shapecalc.sizes<"n">>
func.func @after_a_call(%x: !x) -> !any {
  %zero = arith.constant 0 : index
  %0 = func.call @made_elsewhere() : () -> tensor<?xf32, #shapecalc.sizes<"n">>
  %1 = tensor.cast %0 : tensor<?xf32, #shapecalc.sizes<"n">> to tensor<?xf32>
  %dim = tensor.dim %1, %zero : tensor<?xf32>
  %size = arith.index_cast %dim : index to i64
  %shape = shapecalc.make_list(%size) : !ints
  %2 = "ms.zeros"(%shape) {dynamic_args = ["size"]} : (!ints) -> !any
  return %2 : !any
}
