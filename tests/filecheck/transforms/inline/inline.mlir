// RUN: opdialect-opt %s --inline --verify-each | filecheck %s

!t = tensor<4xf32>

// CHECK-NOT: @inner
// CHECK-NOT: @outer
func.func private @inner(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = "ms.relu"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
func.func private @outer(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = func.call @inner(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = func.call @inner(%0) : (tensor<?xf32>) -> tensor<?xf32>
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: func.func @nested
// CHECK-NEXT: %[[FIRST:.*]] = "ms.relu"(%x)
// CHECK-NEXT: %[[SECOND:.*]] = "ms.relu"(%[[FIRST]])
// CHECK-NEXT: return %[[SECOND]]
func.func @nested(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = func.call @outer(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: func.func @recursive
// CHECK-NEXT: func.call @external
// CHECK-NEXT: func.call @recursive
func.func @recursive(%x: !t) -> !t {
  %0 = func.call @external(%x) : (!t) -> !t
  %1 = func.call @recursive(%0) : (!t) -> !t
  return %1 : !t
}
func.func private @external(!t) -> !t
