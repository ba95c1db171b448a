// RUN: opdialect-opt %s --lower-pyboost --specialize-stubs | filecheck %s
// RUN: opdialect-opt %s -t python | filecheck %s --check-prefix PYTHON

!n = tensor<?xf32, #shapecalc.sizes<"n">>
!m = tensor<?xf32, #shapecalc.sizes<"m">>
!pairs = tensor<?x2xf32, #shapecalc.sizes<"n//2">>

// Constants are converted once, and no check is left.
func.func @proven(%x: tensor<2x3xf32>) -> tensor<2xf32> {
  %one = arith.constant 1 : i64
  %0 = "ms.add"(%x, %one) : (tensor<2x3xf32>, i64) -> tensor<2x3xf32>
  %1 = "ms.sum_ext"(%0) {dim = array<i64: 1>} : (tensor<2x3xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: func.func @proven
// CHECK-SAME:    attributes {pyboost.requires = []}
// CHECK:         @Pyboost_Add}> {pyboost.direct = {other = #shapecalc.literal<"float32">}}
// CHECK-NEXT:    @Pyboost_SumExt}> {{.*}}pyboost.direct = {}

// PYTHON-LABEL: def proven(
// PYTHON:         and type(x) is ndarray and x.dtype in _ONLY_FLOAT32 and x.shape == (2, 3)
// PYTHON:         if is_usual:
// PYTHON-NEXT:      call = _callees.kernels
// PYTHON-NEXT:    else:
// PYTHON-NEXT:      call = _callees.stubs
// PYTHON:         v0 = call.add(x, _NUMBER)
// PYTHON:         v0 = call.sum_ext(v0, (1,), False, None)

// What the types leave open moves to the entry, once for all the calls that need it.
func.func @open(%x: !n, %y: !n) -> (!pairs, !pairs) {
  %0 = "ms.reshape"(%x) {shape = array<i64: -1, 2>} : (!n) -> !pairs
  %1 = "ms.reshape"(%y) {shape = array<i64: -1, 2>} : (!n) -> !pairs
  return %0, %1 : !pairs, !pairs
}

// CHECK-LABEL: func.func @open
// CHECK-SAME:    attributes {pyboost.requires = ["n%2 == 0"]}
// CHECK-COUNT-2: pyboost.direct

// PYTHON-LABEL: def open(
// PYTHON:         and (n % 2 == 0)

// A check in a branch stays there. A call that needs none is direct wherever it stands.
func.func @branch(%x: !n, %is_even: i1) {
  scf.if %is_even {
    %0 = "ms.reshape"(%x) {shape = array<i64: -1, 2>} : (!n) -> !pairs
    %1 = "ms.neg"(%0) : (!pairs) -> !pairs
  }
  return
}

// CHECK-LABEL: func.func @branch
// CHECK-SAME:    attributes {pyboost.requires = []}
// CHECK:         @Pyboost_Reshape}> {shape = array<i64: -1, 2>} :
// CHECK-NEXT:    @Pyboost_Neg}> {pyboost.direct = {}}

// These cast, write, make a claim, check a size without a name, and lack a rank.
// The marks that the input has are dropped.
func.func @left(%x: !n, %i: tensor<1xi32>, %y: tensor<?xf32>, %z: tensor<*xf32>)
    attributes {pyboost.requires = ["n >= 9"]} {
  %0 = "ms.mul"(%x, %i) {pyboost.direct = {}} : (!n, tensor<1xi32>) -> !n
  %1 = "ms.inplace_relu"(%0) : (!n) -> !n
  %2 = "ms.neg"(%y) : (tensor<?xf32>) -> !m
  %3 = "ms.mul"(%y, %x) : (tensor<?xf32>, !n) -> tensor<?xf32>
  %4 = "ms.neg"(%z) : (tensor<*xf32>) -> tensor<*xf32>
  return
}

// CHECK-LABEL: func.func @left
// CHECK-NOT:     pyboost.requires
// CHECK-NOT:     pyboost.direct
