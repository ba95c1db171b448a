builtin.module {
  pyboost.stub @Pyboost_Less() [operator = "ms.less", function = "less", class_name = "Less", doc = "Where input < other."] {
    %0 = pyboost.argument() [position = 0, keyword = "input"] : !shapecalc.opaque
    %1 = pyboost.convert(%0) [kind = "tensor", casts = ["number", "bool"]] : !shapecalc.tensor
    %2 = pyboost.contiguous(%1) : !shapecalc.tensor
    %3 = pyboost.argument() [position = 1, keyword = "other"] : !shapecalc.opaque
    %4 = pyboost.convert(%3) [kind = "tensor", casts = ["number", "bool"]] : !shapecalc.tensor
    %5 = pyboost.contiguous(%4) : !shapecalc.tensor
    %6, %7 = pyboost.promote(%2, %5) [exact = true] : !shapecalc.tensor, !shapecalc.tensor
    %8 = pyboost.check(%6) [dtypes = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "bfloat16", "float32", "float64"]] : !shapecalc.tensor
    %9 = pyboost.check(%7) [dtypes = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "bfloat16", "float32", "float64"]] : !shapecalc.tensor
    %10 = shapecalc.calc(%8, %9) : !shapecalc.tensor {
    ^bb0(%input: !shapecalc.tensor, %other: !shapecalc.tensor):
      %11 = shapecalc.constant() [value = "bool"] : !shapecalc.string
      %12 = shapecalc.shape(%input) : !shapecalc.list<i64>
      %13 = shapecalc.shape(%other) : !shapecalc.list<i64>
      %14 = shapecalc.broadcast(%12, %13) : !shapecalc.list<i64>
      %15 = shapecalc.make_tensor(%14, %11) : !shapecalc.tensor
      shapecalc.yield(%15)
    }
    %11 = pyboost.dispatch(%8, %9, %10) [arguments = 2] : !shapecalc.tensor
    pyboost.record(%8, %9, %11) [arguments = 2, differentiable = false]
    pyboost.return(%11)
  }
  func.func @main(%x: tensor<3xui8>, %y: tensor<3xui8>) -> tensor<3xi1> {
    %0 = "pyboost.call"(%x, %y) <{callee = @Pyboost_Less}> : (tensor<3xui8>, tensor<3xui8>) -> tensor<3xi1>
    func.return %0 : tensor<3xi1>
  }
}
