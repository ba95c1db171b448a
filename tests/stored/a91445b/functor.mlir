builtin.module {
  shapecalc.functor @head(x: shape) [count = 1] {
  ^bb0(%x: !shapecalc.list<i64>, %count: i64):
    %zero = arith.constant 0 : i64
    %sizes = shapecalc.slice(%x, %zero, %count) : !shapecalc.list<i64>
    shapecalc.yield(%sizes)
  }
  func.func @main(%x: tensor<2x3x4xf32>) -> tensor<2x3xf32> {
    %sizes = shapecalc.calc @head<count = 2>(%x) : !shapecalc.list<i64>
    %0 = "ms.zeros"(%sizes) {dynamic_args = ["size"]} : (!shapecalc.list<i64>) -> tensor<2x3xf32>
    func.return %0 : tensor<2x3xf32>
  }
}
