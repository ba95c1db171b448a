builtin.module {
  func.func @main(%x: tensor<?x1x1xf32, #shapecalc.sizes<"n">>) -> tensor<?xf32, #shapecalc.sizes<"11*n">> {
    %0 = shapecalc.calc(%x) : !shapecalc.list<i64> {
    ^bb0(%1: !shapecalc.tensor):
      %2 = shapecalc.shape(%1) : !shapecalc.list<i64>
      %3 = arith.constant 0 : i64
      %4 = shapecalc.get(%2, %3) : i64
      %5 = arith.constant 11 : i64
      %6 = arith.constant 11 : i64
      %7 = shapecalc.make_list(%4, %5, %6) : !shapecalc.list<i64>
      shapecalc.yield(%7)
    }
    %1 = "ms.broadcast_to"(%x, %0) {dynamic_args = ["shape"]} : (tensor<?x1x1xf32, #shapecalc.sizes<"n">>, !shapecalc.list<i64>) -> tensor<?x11x11xf32, #shapecalc.sizes<"n">>
    %2 = arith.constant dense<"0xFF00000000000000000000FFFF000000000000000000FFFFFF0000000000000000FFFFFFFF00000000000000FFFFFFFFFF000000000000FFFFFFFFFFFF0000000000FFFFFFFFFFFFFF00000000FFFFFFFFFFFFFFFF000000FFFFFFFFFFFFFFFFFF0000FFFFFFFFFFFFFFFFFFFF00FFFFFFFFFFFFFFFFFFFFFF"> : tensor<11x11xi1>
    %3 = arith.constant 0.000000e+00 : f64
    %4 = "ms.masked_fill"(%1, %2, %3) : (tensor<?x11x11xf32, #shapecalc.sizes<"n">>, tensor<11x11xi1>, f64) -> tensor<?x11x11xf32, #shapecalc.sizes<"n">>
    %5 = "ms.sum_ext"(%4) {dim = array<i64: 2>, keepdim = false} : (tensor<?x11x11xf32, #shapecalc.sizes<"n">>) -> tensor<?x11xf32, #shapecalc.sizes<"n">>
    %6 = shapecalc.calc(%x) : !shapecalc.list<i64> {
    ^bb0(%7: !shapecalc.tensor):
      %8 = shapecalc.shape(%7) : !shapecalc.list<i64>
      %9 = arith.constant 0 : i64
      %10 = shapecalc.get(%8, %9) : i64
      %11 = arith.constant 11 : i64
      %12 = arith.muli %10, %11 : i64
      %13 = shapecalc.make_list(%12) : !shapecalc.list<i64>
      shapecalc.yield(%13)
    }
    %7 = "ms.reshape"(%5, %6) {dynamic_args = ["shape"]} : (tensor<?x11xf32, #shapecalc.sizes<"n">>, !shapecalc.list<i64>) -> tensor<?xf32, #shapecalc.sizes<"11*n">>
    func.return %7 : tensor<?xf32, #shapecalc.sizes<"11*n">>
  }
}
