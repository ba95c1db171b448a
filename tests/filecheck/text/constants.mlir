// RUN: opdialect-opt %s --split-input-file | opdialect-opt --split-input-file | filecheck %s

// CHECK: dense<[true, false, true]> : vector<3xui1>
%0 = arith.constant dense<"0x05"> : vector<3xui1>
// CHECK: dense<[-1, 7]> : tensor<2xi4>
%1 = arith.constant dense<"0x0F07"> : tensor<2xi4>
// Three bytes each are MLIR's, and four are xDSL's.
// CHECK-COUNT-2: dense<[-1, 1]> : tensor<2xi24>
%2 = arith.constant dense<"0xFFFFFF010000"> : tensor<2xi24>
%3 = arith.constant dense<"0xFFFFFFFF01000000"> : tensor<2xi24>
// CHECK: dense<[0x7e01, 0xfc01]> : tensor<2xf16>
%4 = arith.constant dense<[0x7E01, 0xFC01]> : tensor<2xf16>
// CHECK: dense<[0.000000e+00, 1.500000e+00]> : tensor<2xf8E4M3FN>
%5 = arith.constant sparse<[[1]], [1.5]> : tensor<2xf8E4M3FN>

// CHECK: dense_resource<w>
// CHECK: w: "0x0400000001"
%6 = arith.constant dense_resource<w> : tensor<1xi8>
{-#
  dialect_resources: {builtin: {w: "0x0400000001"}},
  external_resources: {mlir_reproducer: {pipeline: "builtin.module(cse)", verify_each: true}}
#-}

// -----

// CHECK: dense_resource<w>
// CHECK: dense_resource<__elided__>
// CHECK: w: "0x0400000002"
// CHECK-NOT: __elided__
%0 = arith.constant dense_resource<w> : tensor<1xi8>
%1 = arith.constant dense_resource<__elided__> : tensor<1xi8>
{-# dialect_resources: {builtin: {w: "0x0400000002"}} #-}
