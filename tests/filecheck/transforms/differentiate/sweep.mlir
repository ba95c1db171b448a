// RUN: opdialect-opt %s --differentiate --verify-each | filecheck %s

!t = tensor<3xf32>

// CHECK-LABEL: func.func @fan_out_grad
// CHECK-NEXT: %[[SIN:.*]] = "ms.sin"(%x)
// CHECK-NEXT: "ms.mul"(%[[SIN]], %x)
// CHECK-NEXT: %[[DSIN:.*]] = "ms.mul"(%dout, %x)
// CHECK-NEXT: %[[DIRECT:.*]] = "ms.mul"(%dout, %[[SIN]])
// CHECK-NEXT: %[[COS:.*]] = "ms.cos"(%x)
// CHECK-NEXT: %[[INDIRECT:.*]] = "ms.mul"(%[[DSIN]], %[[COS]])
// CHECK-NEXT: %[[TOTAL:.*]] = "ms.add"(%[[DIRECT]], %[[INDIRECT]])
// CHECK-NEXT: func.return %[[TOTAL]] :
func.func @fan_out(%x: !t) -> !t {
  %sin = "ms.sin"(%x) : (!t) -> !t
  %product = "ms.mul"(%sin, %x) : (!t, !t) -> !t
  return %product : !t
}

// The added axis goes, the stretched one stays, and half precision is rounded once.
// CHECK-LABEL: func.func @broadcast_grad
// CHECK: %[[WIDE:.*]] = "ms.cast"(%dout) {dtype = f32}
// CHECK-NEXT: %[[OUTER:.*]] = "ms.sum_ext"(%[[WIDE]]) {dim = array<i64: 0>, keepdim = false}
// CHECK-NEXT: %[[INNER:.*]] = "ms.sum_ext"(%[[OUTER]]) {dim = array<i64: 1>, keepdim = true}
// CHECK-NEXT: %[[HALF:.*]] = "ms.cast"(%[[INNER]]) {dtype = f16}
// CHECK-NEXT: func.return %dout, %[[HALF]] :
func.func @broadcast(%x: tensor<2x3x4xf16>, %column: tensor<3x1xf16>) -> tensor<2x3x4xf16> {
  %sum = "ms.add"(%x, %column) : (tensor<2x3x4xf16>, tensor<3x1xf16>) -> tensor<2x3x4xf16>
  return %sum : tensor<2x3x4xf16>
}

func.func private @negated(%x: !t) -> !t {
  %negated = "ms.neg"(%x) : (!t) -> !t
  return %negated : !t
}

// CHECK-LABEL: func.func @unrolled_grad
// CHECK-NOT: scf.for
// CHECK: %[[ONCE:.*]] = "ms.neg"(%x)
// CHECK-NEXT: "ms.neg"(%[[ONCE]])
// CHECK-NEXT: %[[BACK:.*]] = "ms.neg"(%dout)
// CHECK-NEXT: %[[DX:.*]] = "ms.neg"(%[[BACK]])
// CHECK-NEXT: func.return %[[DX]] :
func.func @unrolled(%x: !t) -> !t {
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %three = arith.constant 3 : index
  %last = scf.for %i = %zero to %three step %two iter_args(%y = %x) -> (!t) {
    %next = func.call @negated(%y) : (!t) -> !t
    scf.yield %next : !t
  }
  return %last : !t
}

// The branch that was taken runs again.
// CHECK-LABEL: func.func @branch_grad
// CHECK: scf.if %c
// CHECK: %[[DX:.*]] = scf.if %c
// CHECK-NEXT: "ms.sin"(%x)
// CHECK-NEXT: %[[COS:.*]] = "ms.cos"(%x)
// CHECK-NEXT: %[[SCALED:.*]] = "ms.mul"(%dout, %[[COS]])
// CHECK-NEXT: scf.yield %[[SCALED]] :
// CHECK-NEXT: } else {
// CHECK-NEXT: scf.yield %dout :
// CHECK: func.return %[[DX]] :
func.func @branch(%x: !t, %c: i1) -> !t {
  %chosen = scf.if %c -> (!t) {
    %sin = "ms.sin"(%x) : (!t) -> !t
    scf.yield %sin : !t
  } else {
    scf.yield %x : !t
  }
  return %chosen : !t
}

// Each write gets a clone, so the rule of the sine still reads what it was given.
// CHECK-LABEL: func.func @overwritten_grad
// CHECK-NEXT: %[[SIN:.*]] = "ms.sin"(%x)
// CHECK-NEXT: %[[FIRST:.*]] = "ms.clone"(%x)
// CHECK-NEXT: %[[ONCE:.*]] = "ms.inplace_add_ext"(%[[FIRST]], %[[SIN]])
// CHECK-NEXT: %[[SECOND:.*]] = "ms.clone"(%[[ONCE]])
// CHECK-NEXT: "ms.inplace_relu"(%[[SECOND]])
// CHECK: "ms.cos"(%x)
func.func @overwritten(%x: !t) -> !t {
  %sin = "ms.sin"(%x) : (!t) -> !t
  %added = "ms.inplace_add_ext"(%x, %sin) : (!t, !t) -> !t
  %rectified = "ms.inplace_relu"(%x) : (!t) -> !t
  return %x : !t
}
