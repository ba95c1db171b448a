builtin.module {
  ge.adapter "ms.clamp_scalar" to "Ceiling"(x = input) {limit = number_to_float(max)} -> (y)
  func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
    %0 = ge.node "Data"(x = %x) {index = Int 0} named "x" -> (y : tensor<2x3xf32>)
    %1 = ge.node "SoftmaxV2"(x = %0) {axes = ListInt [-1]} -> (y : tensor<2x3xf32>)
    %2 = ge.node "Ceiling"(x = %1) {limit = Float 0.5} -> (y : tensor<2x3xf32>)
    func.return %2 : tensor<2x3xf32>
  }
}
