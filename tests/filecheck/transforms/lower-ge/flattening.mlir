// RUN: opdialect-opt %S/../decompose/Inputs/composites.py %s -p 'lower-ge{function=main}' | filecheck %s

!t = tensor<4xf32>

func.func private @update(%x: !t, %y: !t) {
  %0 = "my.accumulate"(%x, %y) : (!t, !t) -> !t
  return
}

// Calls are inlined, composites are expanded, and writes become new tensors.
// CHECK-LABEL: func.func @main
// CHECK: %[[GATE:.*]] = ge.node "Tanh"
// CHECK-NEXT: %[[SUM:.*]] = ge.node "Add"(x1 = %[[GATE]],
// CHECK-NEXT: return %[[SUM]]
func.func @main(%x: !t) -> !t {
  %0 = "my.gate"(%x) : (!t) -> !t
  func.call @update(%0, %x) : (!t, !t) -> ()
  return %0 : !t
}
