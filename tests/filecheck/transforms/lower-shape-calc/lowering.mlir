// RUN: opdialect-opt %s --lower-shape-calc --verify-each | filecheck %s
// RUN: opdialect-opt %s --lower-shape-calc --cse --dce | opdialect-opt --lower-shape-calc | filecheck %s

!any = tensor<*xf32>
!ints = !shapecalc.list<i64>
!n4 = tensor<?x4xf32, #shapecalc.sizes<"n">>

// CHECK-LABEL: func.func @static
// CHECK-NEXT: %[[SUM:.*]] = "ms.sum_ext"(%a) {{.*}}dim = array<i64: 1>
// CHECK-NEXT: "ms.reshape"(%[[SUM]]) {shape = array<i64: 2, 1>} : (tensor<2xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: func.return
func.func @static(%a: tensor<2x4xf32>) -> !any {
  %one = arith.constant 1 : i64
  %kept, %repeats = shapecalc.calc @reduced_shape(%a, %one) : !ints, !ints
  %0 = "ms.sum_ext"(%a, %one) {dynamic_args = ["dim"]} : (tensor<2x4xf32>, i64) -> !any
  %1 = "ms.reshape"(%0, %kept) {dynamic_args = ["shape"]} : (!any, !ints) -> !any
  return %1 : !any
}

// Equal names prove the broadcast, and one shape serves all three results.
// CHECK-LABEL: func.func @proved
// CHECK-NEXT: %[[SHAPE:.*]] = shapecalc.calc(%a) [origin = "add"]
// CHECK-NEXT: ^bb0(%[[A:[^:]*]]: !shapecalc.tensor)
// CHECK-NEXT: %[[SIZES:.*]] = shapecalc.shape(%[[A]])
// CHECK-NEXT: shapecalc.yield(%[[SIZES]])
// CHECK-NEXT: }
// CHECK-NEXT: %[[ADD:.*]] = "ms.add"
// CHECK-NEXT: shapecalc.bind(%[[ADD]], %[[SHAPE]])
// CHECK-NEXT: %[[RELU:.*]] = "ms.relu"
// CHECK-NEXT: shapecalc.bind(%[[RELU]], %[[SHAPE]])
// CHECK-NEXT: %[[MUL:.*]] = "ms.mul"
// CHECK-NEXT: shapecalc.bind(%[[MUL]], %[[SHAPE]])
func.func @proved(%a: !n4, %b: !n4, %row: tensor<4xf32>) -> !any {
  %0 = "ms.add"(%a, %b) : (!n4, !n4) -> !any
  %1 = "ms.relu"(%0) : (!any) -> !any
  %2 = "ms.mul"(%1, %row) : (!any, tensor<4xf32>) -> !any
  return %2 : !any
}

// The result is static, but the check stays, and only once.
// CHECK-LABEL: func.func @checked
// CHECK-NEXT: shapecalc.calc(%a) [origin = "matmul_ext"] {
// CHECK: shapecalc.require
// CHECK-NEXT: shapecalc.yield()
// CHECK-NEXT: }
// CHECK-NEXT: "ms.matmul_ext"(%a, %b)
// CHECK-NEXT: "ms.matmul_ext"(%a, %c)
func.func @checked(%a: tensor<2x?xf32>, %b: tensor<5x3xf32>, %c: tensor<5x3xf32>) -> (!any, !any) {
  %0 = "ms.matmul_ext"(%a, %b) : (tensor<2x?xf32>, tensor<5x3xf32>) -> !any
  %1 = "ms.matmul_ext"(%a, %c) : (tensor<2x?xf32>, tensor<5x3xf32>) -> !any
  return %0, %1 : !any, !any
}

// A check inside one branch says nothing of what comes after it.
// CHECK-LABEL: func.func @scopes
// CHECK-NEXT: scf.if
// CHECK-NEXT: shapecalc.calc(%a, %b)
// CHECK: "ms.inplace_add_ext"
// CHECK: shapecalc.calc(%a, %b)
// CHECK: "ms.inplace_add_ext"
func.func @scopes(%a: tensor<?xf32>, %b: tensor<?xf32>, %c: i1) {
  scf.if %c {
    %0 = "ms.inplace_add_ext"(%a, %b) : (tensor<?xf32>, tensor<?xf32>) -> !any
  }
  %1 = "ms.inplace_add_ext"(%a, %b) : (tensor<?xf32>, tensor<?xf32>) -> !any
  return
}

// What the first check teaches drops the second, and a division keeps its own.
// CHECK-LABEL: func.func @learning
// CHECK: [message = "first"]
// CHECK-NOT: [message = "second"]
// CHECK: [message = "division by zero"]
func.func @learning(%n: i64, %m: i64) {
  shapecalc.calc(%n, %m) {
  ^bb0(%size: i64, %divisor: i64):
    %two = arith.constant 2 : i64
    %five = arith.constant 5 : i64
    %large = arith.cmpi sgt, %size, %five : i64
    shapecalc.require(%large) [message = "first"]
    %not_small = arith.cmpi sgt, %size, %two : i64
    shapecalc.require(%not_small) [message = "second"]
    %safe = arith.floordivsi %two, %size : i64
    %unsafe = arith.floordivsi %two, %divisor : i64
    shapecalc.yield()
  }
  return
}

// CHECK-LABEL: func.func @data_dependent
// CHECK-NEXT: "ms.non_zero"
// CHECK-NEXT: shapecalc.check(%0) [shape = ["u0", 2], dtype = "int64"]
// CHECK-NEXT: func.return
func.func @data_dependent(%a: !n4) -> tensor<*xi64> {
  %0 = "ms.non_zero"(%a) : (!n4) -> tensor<*xi64>
  return %0 : tensor<*xi64>
}
