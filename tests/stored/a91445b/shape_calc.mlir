builtin.module {
  func.func @layer(%x: tensor<?x3xf32, #shapecalc.sizes<"n">>, %weight: tensor<3x4xf32>) -> tensor<?xf32, #shapecalc.sizes<"n">> {
    %shape = shapecalc.calc(%x) [origin = "matmul_ext"] : !shapecalc.list<i64> {
    ^bb0(%input: !shapecalc.tensor):
      %0 = shapecalc.shape(%input) : !shapecalc.list<i64>
      %1 = arith.constant 0 : i64
      %2 = shapecalc.get(%0, %1) : i64
      %3 = arith.constant 4 : i64
      %4 = shapecalc.make_list(%2, %3) : !shapecalc.list<i64>
      shapecalc.yield(%4)
    }
    %0 = "ms.matmul_ext"(%x, %weight) : (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<3x4xf32>) -> tensor<?x4xf32, #shapecalc.sizes<"n">>
    shapecalc.bind(%0, %shape)
    %1 = "ms.relu"(%0) : (tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<?x4xf32, #shapecalc.sizes<"n">>
    shapecalc.bind(%1, %shape)
    %shape_1 = shapecalc.calc(%1) [origin = "sum_ext"] : !shapecalc.list<i64> {
    ^bb0(%input: !shapecalc.tensor):
      %2 = shapecalc.shape(%input) : !shapecalc.list<i64>
      %3 = arith.constant 0 : i64
      %4 = shapecalc.get(%2, %3) : i64
      %5 = shapecalc.make_list(%4) : !shapecalc.list<i64>
      shapecalc.yield(%5)
    }
    %2 = "ms.sum_ext"(%1) {dim = array<i64: 1>, keepdim = false} : (tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<?xf32, #shapecalc.sizes<"n">>
    shapecalc.bind(%2, %shape_1)
    func.return %2 : tensor<?xf32, #shapecalc.sizes<"n">>
  }
}
