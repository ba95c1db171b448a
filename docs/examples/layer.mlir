!rows = tensor<?x3xf32, #shapecalc.sizes<"n">>

func.func @layer(%x: !rows, %weight: tensor<3x4xf32>) -> tensor<*xf32> {
  %0 = "ms.matmul_ext"(%x, %weight) : (!rows, tensor<3x4xf32>) -> tensor<*xf32>
  %1 = "ms.relu"(%0) : (tensor<*xf32>) -> tensor<*xf32>
  %2 = "ms.sum_ext"(%1) {dim = array<i64: 1>} : (tensor<*xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}
