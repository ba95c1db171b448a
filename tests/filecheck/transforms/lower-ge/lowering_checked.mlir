// RUN: opdialect-opt %S/Inputs/ops.h %s --lower-ge --verify-diagnostics
// RUN: opdialect-opt -f ge %S/Inputs/ops.h %s --lower-ge --verify-diagnostics

func.func @main(%x: tensor<2xf32>, %i: tensor<2xi32>) {
  // expected-error @below {{GE's Relu: 'x' must have dtype float32, float16 or float64, got int32}}
  // expected-error @below {{GE's Relu: 'y' must have dtype}}
  %0 = "ms.relu"(%i) : (tensor<2xi32>) -> tensor<2xi32>
  // expected-error @below {{GE's Tanh: the headers have no such operator}}
  %1 = "ms.tanh"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}
