func.func @layer(%x: tensor<?x8xf32>, %w: tensor<8x4xf32>, %b: tensor<4xf32>) -> tensor<*xf32> {
  %0 = "ms.matmul_ext"(%x, %w) : (tensor<?x8xf32>, tensor<8x4xf32>) -> tensor<*xf32>
  %1 = "ms.add"(%0, %b) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %2 = "ms.relu"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  func.return %2 : tensor<*xf32>
}
