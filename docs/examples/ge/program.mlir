ge.adapter "ms.clamp_scalar" to "Ceiling"(x = input) {limit = number_to_float(max)} -> (y)

func.func @main(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  %0 = "ms.softmax"(%x) : (tensor<2x3xf32>) -> tensor<*xf32>
  %1 = "ms.clamp_scalar"(%0) {max = 0.5} : (tensor<*xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}
