builtin.module {
  func.func @main(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
    %a = arith.constant dense<1.000000e+00> : tensor<3xf32>
    %b = arith.constant dense<1.000000e+00> : tensor<3xf32>
    %c = arith.constant dense<1.000000e+00> : tensor<3xf32>
    %0 = "ms.inplace_add_ext"(%a, %x) {alpha = 1 : i64} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %view = "ms.reshape"(%c) {shape = array<i64: 3>} : (tensor<3xf32>) -> tensor<3xf32>
    %1 = "ms.inplace_mul"(%view, %x) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %2 = "ms.add"(%a, %b) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    func.return %2, %b, %c : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
  }
}
