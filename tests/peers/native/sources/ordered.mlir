// Lowering would promote first, and then check `x` and `count` in that order.
pyboost.stub @Pyboost_Ordered() [operator = "my.ordered", function = "ordered", class_name = "Ordered"] {
  %0 = pyboost.argument() [position = 0, keyword = "x"] : !shapecalc.opaque
  %1 = pyboost.convert(%0) [kind = "tensor"] : !shapecalc.tensor
  %2 = pyboost.argument() [position = 1, keyword = "y"] : !shapecalc.opaque
  %3 = pyboost.convert(%2) [kind = "tensor", casts = ["unsigned"]] : !shapecalc.tensor
  %4 = pyboost.argument() [position = 2, keyword = "count"] : !shapecalc.opaque
  %5 = pyboost.convert(%4) [kind = "unsigned"] : i64
  %6 = pyboost.check(%1) [dtypes = ["float32"]] : !shapecalc.tensor
  %7 = pyboost.check(%5) [maximum = 3] : i64
  %8, %9 = pyboost.promote(%6, %3) : !shapecalc.tensor, !shapecalc.tensor
  %10 = shapecalc.calc(%8, %9, %7) : !shapecalc.tensor {
  ^bb0(%x: !shapecalc.tensor, %y: !shapecalc.tensor, %count: i64):
    shapecalc.yield(%x)
  }
  %11 = pyboost.dispatch(%8, %9, %7, %10) [arguments = 3] : !shapecalc.tensor
  pyboost.return(%11)
}
