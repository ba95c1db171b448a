builtin.module {
  func.func @layer(%x: tensor<?x3xf32, #shapecalc.sizes<"n">>, %weight: tensor<3x4xf32>) -> tensor<?xf32, #shapecalc.sizes<"n">> {
    %0 = "ms.matmul_ext"(%x, %weight) : (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<3x4xf32>) -> tensor<?x4xf32, #shapecalc.sizes<"n">>
    %1 = "ms.relu"(%0) : (tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<?x4xf32, #shapecalc.sizes<"n">>
    %2 = "ms.sum_ext"(%1) {dim = array<i64: 1>, keepdim = false} : (tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<?xf32, #shapecalc.sizes<"n">>
    func.return %2 : tensor<?xf32, #shapecalc.sizes<"n">>
  }
  func.func @layer_grad(%x: tensor<?x3xf32, #shapecalc.sizes<"n">>, %weight: tensor<3x4xf32>, %dout: tensor<?xf32, #shapecalc.sizes<"n">>) -> (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<3x4xf32>) attributes {opdef.gradient_of = "layer"} {
    %0 = "ms.matmul_ext"(%x, %weight) : (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<3x4xf32>) -> tensor<?x4xf32, #shapecalc.sizes<"n">>
    %1 = "ms.relu"(%0) : (tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<?x4xf32, #shapecalc.sizes<"n">>
    %2 = "ms.sum_ext"(%1) {dim = array<i64: 1>, keepdim = false} : (tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<?xf32, #shapecalc.sizes<"n">>
    %3 = shapecalc.calc(%1) [origin = "gradient of sum_ext"] : !shapecalc.list<i64> {
    ^bb0(%input: !shapecalc.tensor):
      %4 = shapecalc.shape(%input) : !shapecalc.list<i64>
      %5 = arith.constant 0 : i64
      %6 = shapecalc.get(%4, %5) : i64
      %7 = arith.constant 1 : i64
      %8 = shapecalc.make_list(%6, %7) : !shapecalc.list<i64>
      shapecalc.yield(%8)
    }
    %4 = "ms.reshape"(%dout, %3) {dynamic_args = ["shape"]} : (tensor<?xf32, #shapecalc.sizes<"n">>, !shapecalc.list<i64>) -> tensor<?x1xf32, #shapecalc.sizes<"n">>
    %5 = "ms.expand_as"(%4, %1) : (tensor<?x1xf32, #shapecalc.sizes<"n">>, tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<?x4xf32, #shapecalc.sizes<"n">>
    %6 = "ms.relu_grad"(%5, %1) : (tensor<?x4xf32, #shapecalc.sizes<"n">>, tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<?x4xf32, #shapecalc.sizes<"n">>
    %7 = "ms.batch_mat_mul"(%6, %weight) {transpose_a = false, transpose_b = true} : (tensor<?x4xf32, #shapecalc.sizes<"n">>, tensor<3x4xf32>) -> tensor<?x3xf32, #shapecalc.sizes<"n">>
    %8 = "ms.batch_mat_mul"(%x, %6) {transpose_a = true, transpose_b = false} : (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<3x4xf32>
    func.return %7, %8 : tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<3x4xf32>
  }
}
