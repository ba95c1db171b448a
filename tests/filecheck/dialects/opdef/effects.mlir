// RUN: opdialect-opt %s -p cse,dce | filecheck %s

!t = tensor<4xf32>

// CHECK-LABEL: @merges_and_drops
// CHECK-NEXT: %a = "ms.relu"(%x)
// CHECK-NEXT: func.return %a, %a
func.func @merges_and_drops(%x: !t) -> (!t, !t) {
  %a = "ms.relu"(%x) : (!t) -> !t
  %b = "ms.relu"(%x) : (!t) -> !t
  %dead = "ms.tanh"(%x) : (!t) -> !t
  func.return %a, %b : !t, !t
}

// CHECK-LABEL: @not_across_a_write
// CHECK-NEXT: %a = "ms.tanh"(%x)
// CHECK-NEXT: "ms.inplace_relu"(%x)
// CHECK-NEXT: %b = "ms.tanh"(%x)
func.func @not_across_a_write(%x: !t) -> (!t, !t) {
  %a = "ms.tanh"(%x) : (!t) -> !t
  %w = "ms.inplace_relu"(%x) : (!t) -> !t
  %b = "ms.tanh"(%x) : (!t) -> !t
  func.return %a, %b : !t, !t
}

// CHECK-LABEL: @clone
// CHECK: "ms.inplace_relu"(%a)
// CHECK-NEXT: func.return %b
func.func @clone(%x: !t) -> !t {
  %a = "ms.clone"(%x) : (!t) -> !t
  %b = "ms.clone"(%x) : (!t) -> !t
  %w = "ms.inplace_relu"(%a) : (!t) -> !t
  func.return %b : !t
}

// CHECK-LABEL: @through_views
// CHECK: "ms.reshape"(%b)
// CHECK: func.return %a
func.func @through_views(%x: !t) -> !t {
  %a = "ms.clone"(%x) : (!t) -> !t
  %b = "ms.clone"(%x) : (!t) -> !t
  %v = "ms.reshape"(%b) {shape = [2, 2]} : (!t) -> tensor<2x2xf32>
  %u = "ms.transpose"(%v) {input_perm = [1, 0]} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %w = "ms.inplace_relu"(%u) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return %a : !t
}

// CHECK-LABEL: @written_by_the_caller
// CHECK: func.return %a, %b
func.func @written_by_the_caller(%x: !t) -> (!t, !t) {
  %a = "ms.clone"(%x) : (!t) -> !t
  %b = "ms.clone"(%x) : (!t) -> !t
  func.return %a, %b : !t, !t
}

// CHECK-LABEL: @written_by_a_callee
// CHECK: func.call @written_by_the_caller(%a)
// CHECK: func.return %b
func.func @written_by_a_callee(%x: !t) -> !t {
  %a = "ms.clone"(%x) : (!t) -> !t
  %b = "ms.clone"(%x) : (!t) -> !t
  %r:2 = func.call @written_by_the_caller(%a) : (!t) -> (!t, !t)
  func.return %b : !t
}
