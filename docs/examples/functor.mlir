!ints = !shapecalc.list<i64>

// The first `count` sizes of a tensor.
shapecalc.functor @head(x: shape) [count = 1] {
^bb0(%x: !ints, %count: i64):
  %zero = arith.constant 0 : i64
  %sizes = shapecalc.slice(%x, %zero, %count) : !ints
  shapecalc.yield(%sizes)
}

func.func @main(%x: tensor<2x3x4xf32>) -> tensor<*xf32> {
  %sizes = shapecalc.calc @head<count = 2>(%x) : !ints
  %0 = "ms.zeros"(%sizes) {dynamic_args = ["size"]} : (!ints) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
