// The output reads again with the schemas in it, with the headers beside it, and without either.
// RUN: opdialect-opt %S/Inputs/ops.h %s --lower-ge -o %t.mlir
// RUN: opdialect-opt %t.mlir --lower-ge | filecheck %s
// RUN: opdialect-opt %S/Inputs/ops.h %t.mlir -t air -o %t.air
// RUN: sed -n '/func.func/,/^  }/p' %t.mlir | opdialect-opt | filecheck %s

// CHECK:      %1 = ge.node "Relu"(x = %0) -> (y : tensor<2xf32>)
// CHECK-NEXT: %2 = ge.node "Scale"(x = %1, bias = none, rest = []) {factor = Float 0.1, bias = ListInt []} format NCHW -> (x : tensor<2xf32>)
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "ms.relu"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "ge.scale"(%0) {factor = 0.1} : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
