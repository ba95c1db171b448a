// RUN: opdialect-opt %s --split-input-file --verify-diagnostics

// A number that its dtype cannot hold is refused only when the program runs.
func.func @fill(%x: tensor<2xui8>) {
  %0 = "ms.inplace_fill_scalar"(%x) {value = 255} : (tensor<2xui8>) -> tensor<2xui8>
  %1 = "ms.inplace_fill_scalar"(%x) {value = 300} : (tensor<2xui8>) -> tensor<2xui8>
  return
}

// -----

func.func @bounds(%x: tensor<2xi8>) {
  %0 = "ms.clamp_scalar"(%x) {max = 300} : (tensor<2xi8>) -> tensor<2xi8>
  %1 = "ms.clamp_scalar"(%x) {min = 300} : (tensor<2xi8>) -> tensor<2xi8>
  return
}

// -----

// A scalar operand must be of a kind that the argument is cast from.
func.func @casts(%x: tensor<2xf32>, %weight: f64, %truth: i1) {
  %0 = "ms.lerp"(%x, %x, %weight) : (tensor<2xf32>, tensor<2xf32>, f64) -> tensor<2xf32>
  %1 = "ms.logical_and"(%x, %truth) : (tensor<2xf32>, i1) -> tensor<2xi1>
  // expected-error @below {{'y' must be a tensor or a bool}}
  %2 = "ms.logical_and"(%x, %weight) : (tensor<2xf32>, f64) -> tensor<2xi1>
  return
}
