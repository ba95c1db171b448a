irdl.dialect @my {
  irdl.operation @flatten {
    %x = irdl.any
    %y = irdl.any
    irdl.operands(x: %x)
    irdl.results(y: %y)
  }
}

opdef.operator @my::@flatten(x: tensor) -> (y: tensor) attributes {view = "x"} rule {
^bb0(%x: !shapecalc.tensor):
  %shape = shapecalc.shape(%x) : !shapecalc.list<i64>
  %size = shapecalc.reduce(%shape) [kind = "prod"] : i64
  %flat = shapecalc.make_list(%size) : !shapecalc.list<i64>
  %dtype = shapecalc.dtype(%x) : !shapecalc.string
  %y = shapecalc.make_tensor(%flat, %dtype) : !shapecalc.tensor
  shapecalc.yield(%y)
}

!batch = tensor<?x2x3xf32, #shapecalc.sizes<"n">>

func.func @main(%x: !batch) -> tensor<*xf32> {
  %0 = "my.flatten"(%x) : (!batch) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}
