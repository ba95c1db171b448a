// RUN: opdialect-opt %S/Inputs/own.yaml %s --lower-ge | opdialect-opt | filecheck %s

// CHECK:      %1 = ge.node "MyNorm"(x = %0, bias = none, others = []) {eps = Float 1.0e-05, sizes = ListFloat [], kind = Type "int32"} custom -> (y : tensor<2xf32>)
// CHECK-NEXT: %2 = ge.node "Add"(x1 = %1, x2 = %0) -> (y : tensor<2xf32>)
// CHECK-NEXT: %3 = ge.node "Relu"(x = %2) -> (y : tensor<2xf32>)
func.func @main(%x: tensor<2xf32>) -> tensor<*xf32> {
  %0 = "mindspore.my_norm"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "mindspore.plus"(%0, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<*xf32>
  %2 = "mindspore.relu"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}
