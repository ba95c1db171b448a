builtin.module {
  irdl.dialect @stored {
    irdl.operation @weigh {
      %0 = irdl.any
      %1 = irdl.any
      %2 = irdl.any
      %3 = irdl.base "#builtin.float"
      %4 = irdl.is "a"
      %5 = irdl.is "b"
      %6 = irdl.any_of(%4, %5)
      irdl.operands(x: %0, gamma: %1)
      irdl.results(output: %2)
      irdl.attributes {
        "factor" = %3,
        "mode" = %6
      }
    }
    irdl.operation @below {
      %0 = irdl.any
      %1 = irdl.any
      %2 = irdl.any
      irdl.operands(x: %0, y: %1)
      irdl.results(output: %2)
    }
  }
  opdef.operator @stored::@weigh(
    x: tensor {dtypes = ["float16", "bfloat16", "float32", "float64"]},
    gamma: tensor {dtypes = ["float16", "bfloat16", "float32", "float64"]},
    factor: float = 2.0,
    mode: enum = "a" {choices = ["a", "b"]}
  ) -> (output: tensor) attributes {doc = "x * gamma * factor."} rule {
  ^bb0(%x: !shapecalc.tensor, %gamma: !shapecalc.tensor, %factor: f64, %mode: !shapecalc.string):
    %0 = arith.constant 1 : i64
    %1 = shapecalc.shape(%gamma) : !shapecalc.list<i64>
    %2 = shapecalc.shape(%x) : !shapecalc.list<i64>
    %3 = arith.constant 9223372036854775807 : i64
    %4 = shapecalc.length(%2) : i64
    %5 = arith.subi %4, %0 : i64
    %6 = shapecalc.slice(%2, %5, %3) : !shapecalc.list<i64>
    %7 = shapecalc.equal(%1, %6) : i1
    shapecalc.require(%7) [message = "gamma must match the last dimension of x"]
    %8 = shapecalc.dtype(%x) : !shapecalc.string
    %9 = shapecalc.make_tensor(%2, %8) : !shapecalc.tensor
    shapecalc.yield(%9)
  } gradient {
  ^bb0(%x_1: !shapecalc.tensor, %gamma_1: !shapecalc.tensor, %factor_1: f64, %mode_1: !shapecalc.string, %out: !shapecalc.tensor, %dout: !shapecalc.tensor):
    %10 = opdef.apply(%dout, %gamma_1) [operator = "ms.mul"] : !shapecalc.tensor
    %11 = shapecalc.cast(%factor_1) : !shapecalc.number
    %12 = opdef.apply(%10, %11) [operator = "ms.muls"] : !shapecalc.tensor
    %13 = opdef.apply(%dout, %x_1) [operator = "ms.mul"] : !shapecalc.tensor
    %14 = opdef.apply(%13, %11) [operator = "ms.muls"] : !shapecalc.tensor
    %15 = shapecalc.some(%12) : !shapecalc.optional<!shapecalc.tensor>
    %16 = shapecalc.some(%14) : !shapecalc.optional<!shapecalc.tensor>
    shapecalc.yield(%15, %16)
  }
  opdef.operator @stored::@below(
    x: tensor,
    y: tensor {casts = ["number"]}
  ) -> (output: tensor) attributes {dtype_groups = [["x", "y"]], exact_scalars} rule {
  ^bb0(%x: !shapecalc.tensor, %y: !shapecalc.tensor):
    %0 = shapecalc.constant() [value = "bool"] : !shapecalc.string
    %1 = shapecalc.shape(%x) : !shapecalc.list<i64>
    %2 = shapecalc.shape(%y) : !shapecalc.list<i64>
    %3 = shapecalc.broadcast(%1, %2) : !shapecalc.list<i64>
    %4 = shapecalc.make_tensor(%3, %0) : !shapecalc.tensor
    shapecalc.yield(%4)
  }
  pyboost.stub @Pyboost_Weigh() [operator = "stored.weigh", function = "weigh", class_name = "Weigh", doc = "x * gamma * factor."] {
    %0 = pyboost.argument() [position = 0, keyword = "x"] : !shapecalc.opaque
    %1 = pyboost.convert(%0) [kind = "tensor"] : !shapecalc.tensor
    %2 = pyboost.contiguous(%1) : !shapecalc.tensor
    %3 = pyboost.argument() [position = 1, keyword = "gamma"] : !shapecalc.opaque
    %4 = pyboost.convert(%3) [kind = "tensor"] : !shapecalc.tensor
    %5 = pyboost.contiguous(%4) : !shapecalc.tensor
    %6 = pyboost.argument() [position = 2, keyword = "factor", default = 2.0] : !shapecalc.opaque
    %7 = pyboost.convert(%6) [kind = "float"] : f64
    %8 = pyboost.argument() [position = 3, keyword = "mode", default = "a"] : !shapecalc.opaque
    %9 = pyboost.convert(%8) [kind = "enum"] : !shapecalc.string
    %10 = pyboost.check(%2) [dtypes = ["float16", "bfloat16", "float32", "float64"]] : !shapecalc.tensor
    %11 = pyboost.check(%5) [dtypes = ["float16", "bfloat16", "float32", "float64"]] : !shapecalc.tensor
    %12 = pyboost.check(%9) [choices = ["a", "b"]] : !shapecalc.string
    %13 = shapecalc.calc(%10, %11, %7, %12) : !shapecalc.tensor {
    ^bb0(%x: !shapecalc.tensor, %gamma: !shapecalc.tensor, %factor: f64, %mode: !shapecalc.string):
      %14 = arith.constant 1 : i64
      %15 = shapecalc.shape(%gamma) : !shapecalc.list<i64>
      %16 = shapecalc.shape(%x) : !shapecalc.list<i64>
      %17 = arith.constant 9223372036854775807 : i64
      %18 = shapecalc.length(%16) : i64
      %19 = arith.subi %18, %14 : i64
      %20 = shapecalc.slice(%16, %19, %17) : !shapecalc.list<i64>
      %21 = shapecalc.equal(%15, %20) : i1
      shapecalc.require(%21) [message = "gamma must match the last dimension of x"]
      %22 = shapecalc.dtype(%x) : !shapecalc.string
      %23 = shapecalc.make_tensor(%16, %22) : !shapecalc.tensor
      shapecalc.yield(%23)
    }
    %14 = pyboost.dispatch(%10, %11, %7, %12, %13) [arguments = 4] : !shapecalc.tensor
    pyboost.record(%10, %11, %7, %12, %14) [arguments = 4]
    pyboost.return(%14)
  }
  pyboost.stub @Pyboost_Below() [operator = "stored.below", function = "below", class_name = "Below"] {
    %0 = pyboost.argument() [position = 0, keyword = "x"] : !shapecalc.opaque
    %1 = pyboost.convert(%0) [kind = "tensor"] : !shapecalc.tensor
    %2 = pyboost.contiguous(%1) : !shapecalc.tensor
    %3 = pyboost.argument() [position = 1, keyword = "y"] : !shapecalc.opaque
    %4 = pyboost.convert(%3) [kind = "tensor", casts = ["number"]] : !shapecalc.tensor
    %5 = pyboost.contiguous(%4) : !shapecalc.tensor
    %6, %7 = pyboost.promote(%2, %5) [exact = true] : !shapecalc.tensor, !shapecalc.tensor
    %8 = shapecalc.calc(%6, %7) : !shapecalc.tensor {
    ^bb0(%x: !shapecalc.tensor, %y: !shapecalc.tensor):
      %9 = shapecalc.constant() [value = "bool"] : !shapecalc.string
      %10 = shapecalc.shape(%x) : !shapecalc.list<i64>
      %11 = shapecalc.shape(%y) : !shapecalc.list<i64>
      %12 = shapecalc.broadcast(%10, %11) : !shapecalc.list<i64>
      %13 = shapecalc.make_tensor(%12, %9) : !shapecalc.tensor
      shapecalc.yield(%13)
    }
    %9 = pyboost.dispatch(%6, %7, %8) [arguments = 2] : !shapecalc.tensor
    pyboost.record(%6, %7, %9) [arguments = 2]
    pyboost.return(%9)
  }
  shapecalc.functor @trailing(x: shape) [count = 1] {
  ^bb0(%x: !shapecalc.list<i64>, %count: i64):
    %0 = arith.constant 9223372036854775807 : i64
    %1 = shapecalc.length(%x) : i64
    %2 = arith.subi %1, %count : i64
    %3 = shapecalc.slice(%x, %2, %0) : !shapecalc.list<i64>
    shapecalc.yield(%3)
  }
  func.func @main(%x: tensor<?x3xf32, #shapecalc.sizes<"n">>, %gamma: tensor<3xf32>, %k: tensor<2xui8>) -> (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<2xi1>) {
    %0 = "pyboost.call"(%x, %gamma) <{callee = @Pyboost_Weigh}> {factor = 5.000000e-01 : f64, mode = "a"} : (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<3xf32>) -> tensor<?x3xf32, #shapecalc.sizes<"n">>
    %limit = arith.constant dense<200> : tensor<ui8>
    %1 = "pyboost.call"(%k, %limit) <{callee = @Pyboost_Below}> : (tensor<2xui8>, tensor<ui8>) -> tensor<2xi1>
    func.return %0, %1 : tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<2xi1>
  }
}
