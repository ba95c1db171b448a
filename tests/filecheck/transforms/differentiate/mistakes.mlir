// RUN: opdialect-opt %s --differentiate --split-input-file --verify-diagnostics
// RUN: echo 'func.func private @f(tensor<f32>, i64) -> tensor<f32>' > %t.mlir
// RUN: not opdialect-opt %t.mlir -p 'differentiate{function=g}' 2>&1 | filecheck %s --check-prefix=NAME
// RUN: not opdialect-opt %t.mlir -p 'differentiate{function=f}' 2>&1 | filecheck %s --check-prefix=BODY
// RUN: not opdialect-opt %t.mlir -p 'differentiate{function=f positions=1}' 2>&1 | filecheck %s --check-prefix=KIND
// RUN: not opdialect-opt %t.mlir -p 'differentiate{function=f positions=2}' 2>&1 | filecheck %s --check-prefix=RANGE
// NAME: error: there is no function '@g'
// BODY: error: '@f' needs a body of one block to be differentiated
// KIND: error: argument 1 of '@f' is i64, which is no float tensor
// RANGE: error: '@f' has 2 arguments, so no position 2

!t = tensor<4xf32>

irdl.dialect @my {
  irdl.operation @ruleless {
    %0 = irdl.any
    irdl.operands(x: %0)
    irdl.results(y: %0)
  }
  irdl.operation @wrong {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(y: %1)
  }
}
opdef.operator @my::@wrong(x: tensor) -> (y: tensor) gradient {
^bb0(%x: !shapecalc.tensor, %y: !shapecalc.tensor, %dy: !shapecalc.tensor):
  %0 = shapecalc.some(%dy) : !shapecalc.optional<!shapecalc.tensor>
  shapecalc.yield(%0)
}

func.func private @external(!t) -> !t

func.func @all_in_one_run(%x: !t, %n: index) -> tensor<3xf32> {
  // Nothing needs the gradient of this one.
  %unused = "my.ruleless"(%x) : (!t) -> !t
  // expected-error @below {{cannot differentiate 'my.ruleless': it has no gradient rule}}
  %0 = "my.ruleless"(%x) : (!t) -> !t
  // expected-error @below {{cannot differentiate 'arith.negf': it is no operator}}
  %1 = arith.negf %0 : !t
  // expected-error @below {{cannot differentiate 'func.call': '@external' has no body}}
  %2 = func.call @external(%1) : (!t) -> !t
  // expected-error @below {{cannot differentiate 'scf.for': only an scf.for with constant bounds}}
  %3 = scf.for %i = %n to %n step %n iter_args(%y = %2) -> (!t) {
    scf.yield %y : !t
  }
  // expected-error @below {{only float tensors have gradients}}
  %4 = "ms.cast"(%3) {dtype = complex<f32>} : (!t) -> tensor<4xcomplex<f32>>
  %5 = "ms.cast"(%4) {dtype = f32} : (tensor<4xcomplex<f32>>) -> !t
  // expected-error @below {{cannot differentiate 'my.wrong': its rule gives the shape (3,) for 'x' of shape (4,)}}
  %6 = "my.wrong"(%5) : (!t) -> tensor<3xf32>
  return %6 : tensor<3xf32>
}

func.func @as_number(%x: !t, %i: index) -> !t {
  // expected-error @below {{cannot differentiate 'tensor.extract'}}
  %0 = tensor.extract %x[%i] : !t
  // expected-error @below {{'other' is taken as a number, which passes no gradient on}}
  %1 = "ms.mul"(%x, %0) : (!t, f32) -> !t
  return %1 : !t
}

func.func @recursive(%x: !t) -> !t {
  // expected-error @below {{cannot differentiate the recursive call of '@recursive'}}
  %0 = func.call @recursive(%x) : (!t) -> !t
  return %0 : !t
}

func.func @maybe_written(%x: !t, %y: !t, %c: i1) -> !t {
  // expected-note @below {{only a run tells whose memory this 'scf.if' gives}}
  %0 = scf.if %c -> (!t) {
    scf.yield %x : !t
  } else {
    scf.yield %y : !t
  }
  // expected-note @below {{the write is here}}
  %1 = "ms.inplace_relu"(%0) : (!t) -> !t
  // expected-error @below {{cannot differentiate this use of a tensor that may have been written}}
  return %x : !t
}

// expected-error @below {{the name '@taken_grad' is already taken}}
func.func @taken(%x: !t) -> !t {
  return %x : !t
}
func.func private @taken_grad()

// -----

// expected-error @below {{no public function takes and returns a float tensor}}
func.func @integers(%x: tensor<2xi32>) -> tensor<2xi32> {
  return %x : tensor<2xi32>
}
