// RUN: opdialect-opt %s --functionalize --verify-diagnostics

!t = tensor<4xf32>

func.func @either_argument(%x: !t, %y: !t, %c: i1) {
  // expected-note @below {{only a run tells whose memory this 'scf.if' gives; put an 'ms.clone' between}}
  %0 = scf.if %c -> (!t) {
    scf.yield %x : !t
  } else {
    scf.yield %y : !t
  }
  // expected-error @below {{cannot functionalize a write that may reach argument 0}}
  %1 = "ms.inplace_relu"(%0) : (!t) -> !t
  return
}

func.func @stretched(%x: !t) {
  // expected-note @below {{the view is made here}}
  %0 = "ms.broadcast_to"(%x) {shape = array<i64: 2, 4>} : (!t) -> tensor<2x4xf32>
  // expected-error @below {{a write to a view that may hold an element more than once}}
  %1 = "ms.inplace_relu"(%0) : (tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

func.func @swapping(%x: !t, %n: index) {
  %a = "ms.exp"(%x) : (!t) -> !t
  %b = "ms.exp"(%x) : (!t) -> !t
  // expected-error @below {{it writes tensors that may share memory in some turns and not in others}}
  %0:2 = scf.for %i = %n to %n step %n iter_args(%p = %a, %q = %b) -> (!t, !t) {
    %1 = "ms.inplace_relu"(%p) : (!t) -> !t
    scf.yield %q, %p : !t, !t
  }
  return
}

// expected-error @below {{'@recursive': it is recursive, and its arguments are written in place}}
func.func @recursive(%x: !t) {
  %0 = "ms.inplace_relu"(%x) : (!t) -> !t
  func.call @recursive(%x) : (!t) -> ()
  return
}
