// RUN: opdialect-opt %s --mlir-elide-elementsattrs-if-larger=2 | opdialect-opt | filecheck %s

// CHECK: #int64_max = 0x7FFFFFFFFFFFFFFF : i64
// CHECK-LABEL: @f
// CHECK-NEXT: "ms.slice_ext"(%x) {dim = 0 : i64, start = 1 : i64, end = #int64_max, step = 1 : i64}
// CHECK-NEXT: "ms.reshape"(%x) {shape = array<i64: 2, 2>}
// CHECK-NEXT: arith.constant dense<[1, 2]> : tensor<2xi8>
// CHECK-NEXT: arith.constant dense<7> : tensor<3xi8>
// CHECK-NEXT: arith.constant dense_resource<__elided__> : tensor<3xi8>
// CHECK-NEXT: arith.constant dense_resource<__elided__> : tensor<3xi8>
// CHECK-NOT: dialect_resources
func.func @f(%x: tensor<4xf32>) {
  %0 = "ms.slice_ext"(%x) {dim = 0, start = 1, end = 9223372036854775807, step = 1} : (tensor<4xf32>) -> tensor<3xf32>
  %1 = "ms.reshape"(%x) {shape = [2, 2]} : (tensor<4xf32>) -> tensor<2x2xf32>
  %2 = arith.constant dense<[1, 2]> : tensor<2xi8>
  %3 = arith.constant dense<7> : tensor<3xi8>
  %4 = arith.constant dense<[1, 2, 3]> : tensor<3xi8>
  %5 = arith.constant dense_resource<w> : tensor<3xi8>
  return
}
{-# dialect_resources: {builtin: {w: "0x01000000010203"}} #-}
