// RUN: opdialect-opt %s --functionalize --verify-each | filecheck %s

!t = tensor<2x2xf32>
!row = tensor<2xf32>

// Two writes to an argument leave one copy.
// CHECK-LABEL: func.func @argument
// CHECK-NEXT: %[[FIRST:.*]] = "ms.relu"(%x)
// CHECK-NEXT: %[[SECOND:.*]] = "ms.tanh"(%[[FIRST]])
// CHECK-NEXT: "ms.inplace_copy"(%x, %[[SECOND]])
// CHECK-NEXT: return
func.func @argument(%x: !t) {
  %0 = "ms.inplace_relu"(%x) : (!t) -> !t
  %1 = "ms.inplace_tanh"(%x) : (!t) -> !t
  return
}

// CHECK-LABEL: func.func @through_a_view
// CHECK-NEXT: %[[OWN:.*]] = "ms.exp"(%x)
// CHECK-NEXT: %[[NEW:.*]] = "ms.select_scatter"(%[[OWN]], %row)
// CHECK-NEXT: return %[[NEW]]
func.func @through_a_view(%x: !t, %row: !row) -> !t {
  %0 = "ms.exp"(%x) : (!t) -> !t
  %1 = "ms.select_ext"(%0) {dim = 0, index = 1} : (!t) -> !row
  %2 = "ms.inplace_copy"(%1, %row) : (!row, !row) -> !row
  return %0 : !t
}

// CHECK-LABEL: func.func @in_a_branch
// CHECK-NEXT: %[[OWN:.*]] = "ms.exp"(%x)
// CHECK-NEXT: %[[EITHER:.*]] = scf.if %c
// CHECK-NEXT: %[[NEW:.*]] = "ms.tanh"(%[[OWN]])
// CHECK-NEXT: scf.yield %[[NEW]]
// CHECK: scf.yield %[[OWN]]
// CHECK: return %[[EITHER]]
func.func @in_a_branch(%x: !t, %c: i1) -> !t {
  %0 = "ms.exp"(%x) : (!t) -> !t
  scf.if %c {
    %1 = "ms.inplace_tanh"(%0) : (!t) -> !t
  }
  return %0 : !t
}

// CHECK-LABEL: func.func @read_after_the_write
// CHECK-SAME: opdef.disjoint = array<i64: 0>
func.func @read_after_the_write(%x: !t, %y: !t) -> !t {
  %0 = "ms.inplace_relu"(%x) : (!t) -> !t
  %1 = "ms.exp"(%y) : (!t) -> !t
  return %1 : !t
}

// CHECK-LABEL: func.func @through_a_reshape
// CHECK-SAME: opdef.row_major
func.func @through_a_reshape(%x: !t) {
  %0 = "ms.reshape"(%x) {shape = array<i64: 4>} : (!t) -> tensor<4xf32>
  %1 = "ms.inplace_relu"(%0) : (tensor<4xf32>) -> tensor<4xf32>
  return
}
