"builtin.module"() ({
  "pyboost.stub"() <{sym_name = "Pyboost_Less"}> ({
    %0 = "pyboost.argument"() {position = #shapecalc.literal<0>, keyword = #shapecalc.literal<"input">} : () -> !shapecalc.opaque
    %1 = "pyboost.convert"(%0) {kind = #shapecalc.literal<"tensor">, casts = #shapecalc.literal<["number", "bool"]>} : (!shapecalc.opaque) -> !shapecalc.tensor
    %2 = "pyboost.contiguous"(%1) : (!shapecalc.tensor) -> !shapecalc.tensor
    %3 = "pyboost.argument"() {position = #shapecalc.literal<1>, keyword = #shapecalc.literal<"other">} : () -> !shapecalc.opaque
    %4 = "pyboost.convert"(%3) {kind = #shapecalc.literal<"tensor">, casts = #shapecalc.literal<["number", "bool"]>} : (!shapecalc.opaque) -> !shapecalc.tensor
    %5 = "pyboost.contiguous"(%4) : (!shapecalc.tensor) -> !shapecalc.tensor
    %6, %7 = "pyboost.promote"(%2, %5) {exact = #shapecalc.literal<true>} : (!shapecalc.tensor, !shapecalc.tensor) -> (!shapecalc.tensor, !shapecalc.tensor)
    %8 = "pyboost.check"(%6) {dtypes = #shapecalc.literal<["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "bfloat16", "float32", "float64"]>} : (!shapecalc.tensor) -> !shapecalc.tensor
    %9 = "pyboost.check"(%7) {dtypes = #shapecalc.literal<["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "bfloat16", "float32", "float64"]>} : (!shapecalc.tensor) -> !shapecalc.tensor
    %10 = "shapecalc.calc"(%8, %9) ({
    ^bb0(%input: !shapecalc.tensor, %other: !shapecalc.tensor):
      %11 = "shapecalc.constant"() {value = #shapecalc.literal<"bool">} : () -> !shapecalc.string
      %12 = "shapecalc.shape"(%input) : (!shapecalc.tensor) -> !shapecalc.list<i64>
      %13 = "shapecalc.shape"(%other) : (!shapecalc.tensor) -> !shapecalc.list<i64>
      %14 = "shapecalc.broadcast"(%12, %13) : (!shapecalc.list<i64>, !shapecalc.list<i64>) -> !shapecalc.list<i64>
      %15 = "shapecalc.make_tensor"(%14, %11) : (!shapecalc.list<i64>, !shapecalc.string) -> !shapecalc.tensor
      "shapecalc.yield"(%15) : (!shapecalc.tensor) -> ()
    }) : (!shapecalc.tensor, !shapecalc.tensor) -> !shapecalc.tensor
    %11 = "pyboost.dispatch"(%8, %9, %10) {arguments = #shapecalc.literal<2>} : (!shapecalc.tensor, !shapecalc.tensor, !shapecalc.tensor) -> !shapecalc.tensor
    "pyboost.record"(%8, %9, %11) {arguments = #shapecalc.literal<2>, differentiable = #shapecalc.literal<false>} : (!shapecalc.tensor, !shapecalc.tensor, !shapecalc.tensor) -> ()
    "pyboost.return"(%11) : (!shapecalc.tensor) -> ()
  }) {operator = #shapecalc.literal<"ms.less">, function = #shapecalc.literal<"less">, class_name = #shapecalc.literal<"Less">, doc = #shapecalc.literal<"Where input < other.">} : () -> ()
  "func.func"() <{sym_name = "main", function_type = (tensor<3xui8>, tensor<3xui8>) -> tensor<3xi1>}> ({
  ^bb0(%x: tensor<3xui8>, %y: tensor<3xui8>):
    %0 = "pyboost.call"(%x, %y) <{callee = @Pyboost_Less}> : (tensor<3xui8>, tensor<3xui8>) -> tensor<3xi1>
    "func.return"(%0) : (tensor<3xi1>) -> ()
  }) : () -> ()
}) : () -> ()
