// RUN: opdialect-opt %s --lower-ge | filecheck %s
// RUN: opdialect-opt %s --lower-ge --print-op-generic | opdialect-opt --lower-ge | filecheck %s

// CHECK-LABEL: func.func @adapters
// CHECK-SAME:    -> tensor<2x6xf32>
// CHECK-NEXT:    %0 = ge.node "Data"(x = %a) {index = Int 0} named "a" -> (y : tensor<2x3xf32>)
// CHECK-NEXT:    %1 = ge.node "Data"(x = %b) {index = Int 1} named "b" -> (y : tensor<2x3xi32>)
// CHECK-NEXT:    %2 = ge.node "Cast"(x = %1) {dst_type = Int 0} -> (y : tensor<2x3xf32>)
// CHECK-NEXT:    %3 = ge.node "Mul"(x1 = %0, x2 = %2) -> (y : tensor<2x3xf32>)
// CHECK-NEXT:    %4 = ge.node "Const"() {value = Tensor<int64, [], [1]>} -> (y : tensor<i64>)
// CHECK-NEXT:    %5 = ge.node "Concat"(concat_dim = %4, x = [%0, %3]) {N = Int 2} -> (y : tensor<2x6xf32>)
// CHECK-NEXT:    %6 = ge.node "SoftmaxV2"(x = %5) {axes = ListInt [-1]} format NHWC -> (y : tensor<2x6xf32>)
func.func @adapters(%a: tensor<2x3xf32>, %b: tensor<2x3xi32>) -> tensor<*xf32> {
  %0 = "ms.mul"(%a, %b) : (tensor<2x3xf32>, tensor<2x3xi32>) -> tensor<*xf32>
  %1 = "ms.concat"(%a, %0) {axis = 1} : (tensor<2x3xf32>, tensor<*xf32>) -> tensor<*xf32>
  %2 = "ms.softmax"(%1) {io_format = "nhwc"} : (tensor<*xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// An operator that is folded needs no adapter. A mark of false is no mark.
// CHECK-LABEL: func.func @folding
// CHECK-NEXT:    %0 = ge.node "Const"() {value = Tensor<float32, [2], [-2.0, -8.0]>}
// CHECK-NEXT:    %1 = ge.node "Abs"(x = %0)
// CHECK-NEXT:    %2 = ge.node "Neg"(x = %1)
// CHECK-NEXT:    %3 = ge.node "Const"() {value = Tensor<int64, [2], [4096, 4096]>}
// CHECK-NEXT:    %4 = ge.node "Const"() {value = Tensor<float32, [], [1.0]>}
// CHECK-NEXT:    %5 = ge.node "Fill"(dims = %3, value = %4)
// CHECK-NEXT:    %6 = ge.node "Const"() {value = Tensor<bool, [2], [true, false]>}
func.func @folding() -> (tensor<2xf32>, tensor<*xf32>, tensor<2xi1>) {
  %c = arith.constant dense<[1.0, 3.0]> : tensor<2xf32>
  %0 = "ms.exp2"(%c) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "ms.neg"(%0) {no_need_constant_folding = false} : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "ms.abs"(%1) {no_need_constant_folding} : (tensor<2xf32>) -> tensor<2xf32>
  %3 = "ms.neg"(%2) : (tensor<2xf32>) -> tensor<2xf32>
  %large = "ms.ones"() {shape = array<i64: 4096, 4096>, dtype = f32} : () -> tensor<*xf32>
  %flags = arith.constant dense<[true, false]> : tensor<2xi1>
  return %3, %large, %flags : tensor<2xf32>, tensor<*xf32>, tensor<2xi1>
}

// CHECK: ge.adapter "ms.mean_ext" to "MyMean"(x = input, unused = none) {axes = joined(dim), kind = enum("MEAN", ["sum", "mean"]), type = dtype(result)} -> (y, extra) ignoring (dtype)
ge.adapter "ms.mean_ext" to "MyMean"(x = input, unused = none)
  {axes = joined(dim), kind = enum("MEAN", ["sum", "mean"]), type = dtype(result)}
  -> (y, extra) ignoring (dtype)

// CHECK-LABEL: func.func @own_adapter
// CHECK:         ge.node "MyMean"(x = %0, unused = none) {axes = String "0,1", kind = String "mean", type = Type "float16"} -> (y : tensor<f16>, extra : tensor<*xnone>)
func.func @own_adapter(%x: tensor<2x3xf16>) -> tensor<f16> {
  %0 = "ms.mean_ext"(%x) {dim = array<i64: 0, 1>} : (tensor<2x3xf16>) -> tensor<f16>
  return %0 : tensor<f16>
}
