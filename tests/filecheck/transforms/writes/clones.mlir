// RUN: opdialect-opt %s | filecheck %s
// RUN: opdialect-opt %s | opdialect-opt --lower-pyboost | opdialect-opt | filecheck %s --check-prefix LOWERED
// RUN: opdialect-opt %s | xdsl-opt -p cse,licm,canonicalize | filecheck %s --check-prefix STOCK
// RUN: not xdsl-opt %s 2>&1 | filecheck %s --check-prefix REFUSED

// REFUSED: is written in place, but xDSL's passes take it to be immutable

!t = tensor<2xf32>

// CHECK-LABEL: @a_constant_in_a_loop
// CHECK: %[[K:.*]] = arith.constant dense
// CHECK-NEXT: %[[OWN:.*]] = "ms.clone"(%[[K]])
// CHECK-NEXT: "ms.inplace_add_ext"(%[[OWN]], %x)
// STOCK-LABEL: @a_constant_in_a_loop
// STOCK: arith.constant dense
// STOCK-NEXT: scf.for
// STOCK-NEXT: "ms.clone"
// LOWERED-LABEL: func.func @a_constant_in_a_loop
// LOWERED: @Pyboost_Clone
// LOWERED-NOT: ms.clone
func.func @a_constant_in_a_loop(%x: !t, %n: index) {
  scf.for %i = %n to %n step %n {
    %k = arith.constant dense<0.5> : !t
    %w = "ms.inplace_add_ext"(%k, %x) : (!t, !t) -> !t
  }
  return
}

// The two arguments may be one array.
// CHECK-LABEL: @a_read_of_what_changes
// CHECK-NEXT: %[[BEFORE:.*]] = "ms.clone"(%y)
// CHECK-NEXT: arith.mulf %[[BEFORE]], %[[BEFORE]]
// STOCK-LABEL: @a_read_of_what_changes
// STOCK: arith.mulf
// STOCK: arith.mulf
func.func @a_read_of_what_changes(%x: !t, %y: !t) -> (!t, !t) {
  %a = arith.mulf %y, %y : !t
  %w = "ms.inplace_relu"(%x) : (!t) -> !t
  %b = arith.mulf %y, %y : !t
  return %a, %b : !t, !t
}

// CHECK-LABEL: @a_write_in_a_callee
// CHECK-NEXT: %[[WRITTEN:.*]] = arith.constant
// CHECK-NEXT: %[[COPY:.*]] = "ms.clone"(%[[WRITTEN]])
// CHECK-NEXT: %[[READ:.*]] = arith.constant
// CHECK-NEXT: func.call @a_read_of_what_changes(%[[COPY]], %[[READ]])
func.func @a_write_in_a_callee() {
  %written = arith.constant dense<1.0> : !t
  %read = arith.constant dense<1.0> : !t
  %r:2 = func.call @a_read_of_what_changes(%written, %read) : (!t, !t) -> (!t, !t)
  return
}

// Without 'max_norm' it writes nothing.
// CHECK-LABEL: @a_table_that_is_only_read
// CHECK-NOT: ms.clone
func.func @a_table_that_is_only_read(%ids: tensor<3xi64>) -> tensor<3x2xf32> {
  %table = arith.constant dense<1.0> : tensor<5x2xf32>
  %rows = "ms.embedding"(%ids, %table) : (tensor<3xi64>, tensor<5x2xf32>) -> tensor<3x2xf32>
  return %rows : tensor<3x2xf32>
}
