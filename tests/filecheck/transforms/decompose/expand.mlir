// RUN: opdialect-opt %S/Inputs/composites.py %s --decompose --verify-each | filecheck %s
// RUN: opdialect-opt %S/Inputs/composites.py %s -p 'decompose{keep=scale}' | filecheck %s --check-prefix=KEEP
// RUN: opdialect-opt %S/Inputs/composites.py %s -p 'decompose{only=my.accumulate}' | filecheck %s --check-prefix=ONLY
// RUN: not opdialect-opt %S/Inputs/composites.py %s -p 'decompose{keep=gaet}' 2>&1 | filecheck %s --check-prefix=MISSPELT
// RUN: not opdialect-opt %S/Inputs/composites.py %s -p 'decompose{only=exp}' 2>&1 | filecheck %s --check-prefix=PRIMITIVE

// MISSPELT: 'keep' names 'gaet', which is no operator; did you mean 'gate'?
// PRIMITIVE: 'only' names 'exp', which has no body

// Branches on what a use tells are decided, and composites inside a body are expanded too.
// CHECK-LABEL: func.func @nested
// CHECK-NEXT: %[[SUM:.*]] = "ms.add"(%x, %b)
// CHECK-NEXT: %[[HALF:.*]] = arith.constant 5.0
// CHECK-NEXT: %[[SCALED:.*]] = "ms.mul"(%[[SUM]], %[[HALF]])
// CHECK-NEXT: %[[FIRST:.*]] = "ms.tanh"(%[[SCALED]])
// CHECK-NOT: "ms.add"
// CHECK: "ms.mul"(%[[FIRST]],
// KEEP-LABEL: func.func @nested
// KEEP-NEXT: %[[SUM:.*]] = "ms.add"(%x, %b)
// KEEP-NEXT: "my.scale"(%[[SUM]]) {factor = 5.0
// ONLY-LABEL: func.func @nested
// ONLY-NEXT: "my.gate"
func.func @nested(%x: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "my.gate"(%x, %b) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %1 = "my.gate"(%0) : (tensor<3xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// Sizes that only a run tells are computed, and keep their formulas.
// CHECK-LABEL: func.func @sizes
// CHECK-NEXT: %[[SHAPE:.*]] = shapecalc.calc(%x) [origin = "rows"]
// CHECK-NOT: shapecalc.require
// CHECK: "ms.reshape"(%x, %[[SHAPE]]) {{.*}} -> tensor<?x4xf32, #shapecalc.sizes<"2*n">>
!named = tensor<?x8xf32, #shapecalc.sizes<"n">>
func.func @sizes(%x: !named) -> tensor<?x?xf32> {
  %0 = "my.rows"(%x) {count = 2} : (!named) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// A constraint that the types do not prove stays as a check.
// CHECK-LABEL: func.func @unranked
// CHECK: shapecalc.require({{.*}}) [message = "'x' must have rank 2, got {}"]
// CHECK: "ms.reshape"
func.func @unranked(%x: tensor<*xf32>) -> tensor<?x?xf32> {
  %0 = "my.rows"(%x) {count = 2} : (tensor<*xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// CHECK-LABEL: func.func @writes
// CHECK-NEXT: %[[SUM:.*]] = "ms.add"(%x, %b)
// CHECK-NEXT: %[[WRITTEN:.*]] = "ms.inplace_copy"(%x, %[[SUM]])
// CHECK-NEXT: %[[ONCE:.*]] = "ms.tanh"(%[[WRITTEN]])
// CHECK-NEXT: "ms.tanh"(%[[ONCE]])
// ONLY-LABEL: func.func @writes
// ONLY: "ms.inplace_copy"
// ONLY-NEXT: "my.repeat_tanh"
func.func @writes(%x: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "my.accumulate"(%x, %b) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %1 = "my.repeat_tanh"(%0) {times = 2} : (tensor<3xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// A tensor that is given for a list is read, as the stub would have read it.
// CHECK-LABEL: func.func @tensor_for_list
// CHECK-NEXT: %[[COUNTS:.*]] = shapecalc.from_tensor(%counts)
// CHECK: "ms.tile"(%x, %[[COUNTS]])
func.func @tensor_for_list(%x: tensor<3xf32>, %counts: tensor<1xi64>) -> tensor<*xf32> {
  %0 = "my.tiled"(%x, %counts) {dynamic_args = ["counts"]} : (tensor<3xf32>, tensor<1xi64>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
