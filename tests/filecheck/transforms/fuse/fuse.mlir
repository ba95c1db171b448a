// RUN: opdialect-opt %S/../decompose/Inputs/composites.py %s --fuse --verify-each | filecheck %s
// RUN: opdialect-opt %S/../decompose/Inputs/composites.py %s -p 'fuse{only=gate explain=true}' -o %t 2>&1 | filecheck %s --check-prefix=WHY
// RUN: not opdialect-opt %s -p 'fuse{only=exp}' 2>&1 | filecheck %s --check-prefix=PRIMITIVE
// RUN: opdialect-opt %s -p 'fuse{explain=true}' -o %t 2>&1 | filecheck %s --check-prefix=NONE
// PRIMITIVE: 'only' names 'exp', which has no body
// NONE: remark: there is no composite to fuse

!t = tensor<4xf32>

// The larger body wins, its optional argument is found, and the operands may be in either order.
// CHECK-LABEL: func.func @whole
// CHECK-NEXT: %[[OUT:.*]] = "my.gate"(%x, %b)
// CHECK-NEXT: return %[[OUT]]
func.func @whole(%x: !t, %b: !t) -> !t {
  %half = arith.constant 0.5 : f64
  %0 = "ms.add"(%x, %b) : (!t, !t) -> !t
  %1 = "ms.mul"(%half, %0) : (f64, !t) -> !t
  %2 = "ms.tanh"(%1) : (!t) -> !t
  return %2 : !t
}

// CHECK-LABEL: func.func @other_constant
// CHECK-NEXT: "my.scale"(%x) {factor = 2.5
// CHECK-NOT: "my.gate"
func.func @other_constant(%x: !t) -> !t {
  // WHY: fuse.mlir:28:3: remark: 'my.gate' is not fused here: 'other' of 'ms.muls' is 0.25, where the body has 0.5
  %0 = "ms.muls"(%x) {other = 0.25} : (!t) -> !t
  %1 = "ms.tanh"(%0) : (!t) -> !t
  return %1 : !t
}

// CHECK-LABEL: func.func @other_user
// CHECK-NOT: "my.gate"
func.func @other_user(%x: !t) -> (!t, !t) {
  // WHY: remark: 'my.gate' is not fused here: the result of 'ms.muls' is also used by 'func.return'
  // WHY: note: 'func.return' is here
  %0 = "ms.muls"(%x) {other = 0.5} : (!t) -> !t
  %1 = "ms.tanh"(%0) : (!t) -> !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: func.func @write_between
// CHECK-NOT: "my.gate"
func.func @write_between(%x: !t) -> !t {
  // WHY: remark: 'my.gate' is not fused here: 'ms.inplace_relu' may write a tensor that it reads
  %0 = "ms.muls"(%x) {other = 0.5} : (!t) -> !t
  %1 = "ms.inplace_relu"(%x) : (!t) -> !t
  %2 = "ms.tanh"(%0) : (!t) -> !t
  return %2 : !t
}

// Only the sum that is copied back is an in-place one.
// CHECK-LABEL: func.func @in_place
// CHECK-NEXT: "my.accumulate"(%total, %x)
// CHECK-NEXT: "ms.add"
func.func @in_place(%total: !t, %x: !t) -> !t {
  %0 = "ms.add"(%total, %x) : (!t, !t) -> !t
  %1 = "ms.inplace_copy"(%total, %0) : (!t, !t) -> !t
  %2 = "ms.add"(%1, %x) : (!t, !t) -> !t
  return %2 : !t
}
