// RUN: opdialect-opt %s --cse --dce | filecheck %s
// RUN: opdialect-opt %s | xdsl-opt -p cse,dce | filecheck %s

!t = tensor<4xf32>

// CHECK-LABEL: @without_a_write
// CHECK-NEXT: %[[SIN:.*]] = "ms.sin"(%x)
// CHECK-NEXT: %[[SUM:.*]] = "ms.add"(%[[SIN]], %[[SIN]])
// CHECK-NEXT: func.return %[[SUM]] :
func.func @without_a_write(%x: !t) -> !t {
  %a = "ms.sin"(%x) : (!t) -> !t
  %dead = "ms.cos"(%x) : (!t) -> !t
  %b = "ms.sin"(%x) : (!t) -> !t
  %sum = "ms.add"(%a, %b) : (!t, !t) -> !t
  return %sum : !t
}

// CHECK-LABEL: @across_a_write
// CHECK-NEXT: %[[BEFORE:.*]] = "ms.sin"(%x)
// CHECK-NEXT: "ms.inplace_relu"(%x)
// CHECK-NEXT: %[[AFTER:.*]] = "ms.sin"(%x)
// CHECK-NEXT: "ms.add"(%[[BEFORE]], %[[AFTER]])
func.func @across_a_write(%x: !t) -> !t {
  %a = "ms.sin"(%x) : (!t) -> !t
  %unused = "ms.inplace_relu"(%x) : (!t) -> !t
  %b = "ms.sin"(%x) : (!t) -> !t
  %sum = "ms.add"(%a, %b) : (!t, !t) -> !t
  return %sum : !t
}

// CHECK-LABEL: @written_through_a_view
// CHECK-NEXT: %[[WRITTEN:.*]] = "ms.clone"(%x)
// CHECK-NEXT: %[[KEPT:.*]] = "ms.clone"(%x)
// CHECK-NEXT: %[[VIEW:.*]] = "ms.reshape"(%[[WRITTEN]])
// CHECK-NEXT: "ms.inplace_relu"(%[[VIEW]])
// CHECK-NEXT: func.return %[[KEPT]] :
func.func @written_through_a_view(%x: !t) -> !t {
  %a = "ms.clone"(%x) : (!t) -> !t
  %b = "ms.clone"(%x) : (!t) -> !t
  %view = "ms.reshape"(%a) {shape = array<i64: 2, 2>} : (!t) -> tensor<2x2xf32>
  %unused = "ms.inplace_relu"(%view) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %b : !t
}
