// RUN: opdialect-opt %s --canonicalize | filecheck %s
// RUN: opdialect-opt ms %s --canonicalize | filecheck %s
// RUN: xdsl-opt %s -p canonicalize | filecheck %s

!t = tensor<2x3xf32>
!u = tensor<3x2xf32>
!rows = tensor<?x4xf32, #shapecalc.sizes<"n">>

// CHECK-LABEL: @identities
// CHECK-NEXT: %[[R:.*]] = "ms.sin"(%x)
// CHECK-NEXT: return %[[R]]
func.func @identities(%x: !t) -> !t {
  %one = arith.constant 1.0 : f64
  %minus_zero = arith.constant dense<-0.0> : tensor<3xf32>
  %0 = "ms.reshape"(%x) {shape = array<i64: -1, 3>} : (!t) -> !t
  %1 = "ms.cast"(%0) {dtype = f32} : (!t) -> !t
  %2 = "ms.broadcast_to"(%1) {shape = array<i64: 2, 3>} : (!t) -> !t
  %3 = "ms.slice_ext"(%2) {dim = 1, start = 0, end = 9, step = 1} : (!t) -> !t
  %4 = "ms.narrow"(%3) {dim = 0, start = 0, length = 2} : (!t) -> !t
  %5 = "ms.slice"(%4) {begin = array<i64: 0, 0>, size = array<i64: 2, -1>} : (!t) -> !t
  %6 = "ms.transpose"(%5) {input_perm = array<i64: 1, 0>} : (!t) -> !u
  %7 = "ms.transpose_ext"(%6) {dim0 = 0, dim1 = -1} : (!u) -> !t
  %8 = "ms.neg"(%7) : (!t) -> !t
  %9 = "ms.neg"(%8) : (!t) -> !t
  %10 = "ms.mul"(%one, %9) : (f64, !t) -> !t
  %11 = "ms.add"(%10, %minus_zero) : (!t, tensor<3xf32>) -> !t
  %12 = "ms.cast"(%11) {dtype = f64} : (!t) -> tensor<2x3xf64>
  %13 = "ms.cast"(%12) {dtype = f32} : (tensor<2x3xf64>) -> !t
  %14 = "ms.sin"(%13) : (!t) -> !t
  %15 = "ms.clone"(%14) : (!t) -> !t
  return %15 : !t
}

// CHECK-LABEL: @merged
// CHECK-NEXT: %[[T:.*]] = "ms.transpose"(%x) {input_perm = array<i64: 2, 1, 0>}
// CHECK-NEXT: "ms.reshape"(%[[T]]) {shape = array<i64: 24>}
// CHECK-NEXT: return
func.func @merged(%x: tensor<2x3x4xf32>) -> tensor<24xf32> {
  %0 = "ms.transpose"(%x) {input_perm = array<i64: 1, 2, 0>} : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %1 = "ms.transpose"(%0) {input_perm = array<i64: 1, 0, 2>} : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  %2 = "ms.reshape"(%1) {shape = array<i64: 6, -1>} : (tensor<4x3x2xf32>) -> tensor<6x4xf32>
  %3 = "ms.reshape"(%2) {shape = array<i64: 24>} : (tensor<6x4xf32>) -> tensor<24xf32>
  return %3 : tensor<24xf32>
}

// CHECK-LABEL: @only_looks_neutral
// CHECK: "ms.add"
// CHECK-NEXT: "ms.cast"
// CHECK-NEXT: "ms.cast"
// CHECK-NEXT: "ms.mul"(%complex
// CHECK-NEXT: "ms.mul"(%ints
func.func @only_looks_neutral(%x: !t, %complex: tensor<2xcomplex<f32>>, %ints: tensor<2xi32>)
    -> (!t, tensor<2xcomplex<f32>>, tensor<2xf32>) {
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %0 = "ms.add"(%x, %zero) : (!t, f64) -> !t
  %1 = "ms.cast"(%0) {dtype = f16} : (!t) -> tensor<2x3xf16>
  %2 = "ms.cast"(%1) {dtype = f32} : (tensor<2x3xf16>) -> !t
  %3 = "ms.mul"(%complex, %one) : (tensor<2xcomplex<f32>>, f64) -> tensor<2xcomplex<f32>>
  %4 = "ms.mul"(%ints, %one) : (tensor<2xi32>, f64) -> tensor<2xf32>
  return %2, %3, %4 : !t, tensor<2xcomplex<f32>>, tensor<2xf32>
}

// CHECK-LABEL: @a_result_stays_apart_from_the_argument
// CHECK-NEXT: %[[COPY:.*]] = "ms.clone"(%x)
// CHECK-NEXT: return %[[COPY]]
func.func @a_result_stays_apart_from_the_argument(%x: !t) -> !t {
  %0 = "ms.neg"(%x) : (!t) -> !t
  %1 = "ms.neg"(%0) : (!t) -> !t
  return %1 : !t
}

// The view goes, and the copy that is written stays.
// CHECK-LABEL: @a_write
// CHECK-NEXT: %[[COPY:.*]] = "ms.cast"(%x)
// CHECK-NEXT: "ms.inplace_add_ext"(%[[COPY]], %x)
func.func @a_write(%x: !t) -> !t {
  %0 = "ms.cast"(%x) {dtype = f32} : (!t) -> !t
  %1 = "ms.reshape"(%0) {shape = array<i64: 2, 3>} : (!t) -> !t
  %2 = "ms.inplace_add_ext"(%1, %x) : (!t, !t) -> !t
  return %2 : !t
}

func.func private @outside(!t)

// CHECK-LABEL: @a_callee_that_might_write
// CHECK-NEXT: "ms.muls"
func.func @a_callee_that_might_write(%x: !t) {
  %0 = "ms.muls"(%x) {other = 1} : (!t) -> !t
  func.call @outside(%0) : (!t) -> ()
  return
}

// A run checks that n is 3, by the inner reshape and by the type of the inner negation.
// CHECK-LABEL: @checks_stay
// CHECK-NEXT: "ms.reshape"
// CHECK-NEXT: "ms.reshape"
// CHECK-NEXT: "ms.neg"
// CHECK-NEXT: "ms.neg"
func.func @checks_stay(%x: !rows) -> (tensor<?xf32>, tensor<3x4xf32>) {
  %0 = "ms.reshape"(%x) {shape = array<i64: 3, 4>} : (!rows) -> tensor<3x4xf32>
  %1 = "ms.reshape"(%0) {shape = array<i64: -1>} : (tensor<3x4xf32>) -> tensor<?xf32>
  %2 = "ms.neg"(%x) : (!rows) -> tensor<3x4xf32>
  %3 = "ms.neg"(%2) : (tensor<3x4xf32>) -> tensor<3x4xf32>
  return %1, %3 : tensor<?xf32>, tensor<3x4xf32>
}
