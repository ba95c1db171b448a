// RUN: opdialect-opt %s | opdialect-opt --print-op-generic | opdialect-opt | filecheck %s

// CHECK: func.func @names(%a: i32, %a_1: i32, %a_1_1: i32)
func.func @names(%a: i32, %a_1: i32, %a_1_1: i32) {
  // CHECK-NEXT: %a_2, %a_3 = "test.op"(%a_1_1)
  %a_7:2 = "test.op"(%a_1_1) : (i32) -> (i32, i32)
  // CHECK-NEXT: "test.op"(%a_3) {text = "gr\C3\B6\C3\9Fe \22\\"}
  "test.op"(%a_7#1) {text = "größe \"\\"} : (i32) -> ()
  return
}

// CHECK: func.func @"\C3\A9"()
func.func @"é"() {
  // CHECK-NEXT: dense<0x7f800000> : tensor<2xf32>
  %0 = arith.constant dense<0x7F800000> : tensor<2xf32>
  // CHECK-NEXT: dense<[0.000000e+00, -0.000000e+00]> : tensor<2xf32>
  %1 = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>
  // CHECK-NEXT: dense<7> : tensor<4096x4096xi8>
  %2 = arith.constant dense<7> : tensor<4096x4096xi8>
  // CHECK-NEXT: dense<> : tensor<0x2xi8>
  %3 = arith.constant dense<> : tensor<0x2xi8>
  // CHECK-NEXT: array<f64: 0x4271F71FB04CB000, -1.500000e+00>
  "test.op"() {sizes = array<f64: 1234567890123.0, -1.5>} : () -> ()
  return
}

// CHECK: func.func @bare_result
func.func @bare_result(%c: i1, %a: i32) {
  // CHECK-NEXT: scf.if %c -> (i32) {
  %0 = scf.if %c -> i32 {
    scf.yield %a : i32
  } else {
    scf.yield %a : i32
  }
  // CHECK: func.call @higher() : () -> ((i32) -> i32)
  %1 = func.call @higher() : () -> ((i32) -> i32)
  return
}
func.func private @higher() -> ((i32) -> i32)

// CHECK: func.func private @annotated(i32 {a.b}, i64) -> (f32 {c.d = 2 : i64})
func.func private @annotated(i32 {a.b}, i64) -> (f32 {c.d = 2})
