"builtin.module"() ({
  "irdl.dialect"() <{sym_name = "stored"}> ({
    "irdl.operation"() <{sym_name = "weigh"}> ({
      %0 = "irdl.any"() : () -> !irdl.attribute
      %1 = "irdl.any"() : () -> !irdl.attribute
      %2 = "irdl.any"() : () -> !irdl.attribute
      %3 = "irdl.base"() <{base_name = "#builtin.float"}> : () -> !irdl.attribute
      %4 = "irdl.is"() <{expected = "a"}> : () -> !irdl.attribute
      %5 = "irdl.is"() <{expected = "b"}> : () -> !irdl.attribute
      %6 = "irdl.any_of"(%4, %5) : (!irdl.attribute, !irdl.attribute) -> !irdl.attribute
      "irdl.operands"(%0, %1) <{names = ["x", "gamma"], variadicity = #irdl<variadicity_array [single, single]>}> : (!irdl.attribute, !irdl.attribute) -> ()
      "irdl.results"(%2) <{names = ["output"], variadicity = #irdl<variadicity_array [single]>}> : (!irdl.attribute) -> ()
      "irdl.attributes"(%3, %6) <{attribute_value_names = ["factor", "mode"]}> : (!irdl.attribute, !irdl.attribute) -> ()
    }) : () -> ()
    "irdl.operation"() <{sym_name = "below"}> ({
      %0 = "irdl.any"() : () -> !irdl.attribute
      %1 = "irdl.any"() : () -> !irdl.attribute
      %2 = "irdl.any"() : () -> !irdl.attribute
      "irdl.operands"(%0, %1) <{names = ["x", "y"], variadicity = #irdl<variadicity_array [single, single]>}> : (!irdl.attribute, !irdl.attribute) -> ()
      "irdl.results"(%2) <{names = ["output"], variadicity = #irdl<variadicity_array [single]>}> : (!irdl.attribute) -> ()
    }) : () -> ()
  }) : () -> ()
  "opdef.operator"() <{definition = #opdef.definition<@stored::@weigh(
    x: tensor {dtypes = ["float16", "bfloat16", "float32", "float64"]},
    gamma: tensor {dtypes = ["float16", "bfloat16", "float32", "float64"]},
    factor: float = 2.0,
    mode: enum = "a" {choices = ["a", "b"]}
  ) -> (output: tensor) attributes {doc = "x * gamma * factor."}>}> ({
  ^bb0(%x: !shapecalc.tensor, %gamma: !shapecalc.tensor, %factor: f64, %mode: !shapecalc.string):
    %0 = "arith.constant"() <{value = 1 : i64}> : () -> i64
    %1 = "shapecalc.shape"(%gamma) : (!shapecalc.tensor) -> !shapecalc.list<i64>
    %2 = "shapecalc.shape"(%x) : (!shapecalc.tensor) -> !shapecalc.list<i64>
    %3 = "arith.constant"() <{value = 9223372036854775807 : i64}> : () -> i64
    %4 = "shapecalc.length"(%2) : (!shapecalc.list<i64>) -> i64
    %5 = "arith.subi"(%4, %0) <{overflowFlags = #arith.overflow<none>}> : (i64, i64) -> i64
    %6 = "shapecalc.slice"(%2, %5, %3) : (!shapecalc.list<i64>, i64, i64) -> !shapecalc.list<i64>
    %7 = "shapecalc.equal"(%1, %6) : (!shapecalc.list<i64>, !shapecalc.list<i64>) -> i1
    "shapecalc.require"(%7) {message = #shapecalc.literal<"gamma must match the last dimension of x">} : (i1) -> ()
    %8 = "shapecalc.dtype"(%x) : (!shapecalc.tensor) -> !shapecalc.string
    %9 = "shapecalc.make_tensor"(%2, %8) : (!shapecalc.list<i64>, !shapecalc.string) -> !shapecalc.tensor
    "shapecalc.yield"(%9) : (!shapecalc.tensor) -> ()
  }, {
  ^bb0(%x_1: !shapecalc.tensor, %gamma_1: !shapecalc.tensor, %factor_1: f64, %mode_1: !shapecalc.string, %out: !shapecalc.tensor, %dout: !shapecalc.tensor):
    %10 = "opdef.apply"(%dout, %gamma_1) {operator = #shapecalc.literal<"ms.mul">} : (!shapecalc.tensor, !shapecalc.tensor) -> !shapecalc.tensor
    %11 = "shapecalc.cast"(%factor_1) : (f64) -> !shapecalc.number
    %12 = "opdef.apply"(%10, %11) {operator = #shapecalc.literal<"ms.muls">} : (!shapecalc.tensor, !shapecalc.number) -> !shapecalc.tensor
    %13 = "opdef.apply"(%dout, %x_1) {operator = #shapecalc.literal<"ms.mul">} : (!shapecalc.tensor, !shapecalc.tensor) -> !shapecalc.tensor
    %14 = "opdef.apply"(%13, %11) {operator = #shapecalc.literal<"ms.muls">} : (!shapecalc.tensor, !shapecalc.number) -> !shapecalc.tensor
    %15 = "shapecalc.some"(%12) : (!shapecalc.tensor) -> !shapecalc.optional<!shapecalc.tensor>
    %16 = "shapecalc.some"(%14) : (!shapecalc.tensor) -> !shapecalc.optional<!shapecalc.tensor>
    "shapecalc.yield"(%15, %16) : (!shapecalc.optional<!shapecalc.tensor>, !shapecalc.optional<!shapecalc.tensor>) -> ()
  }) : () -> ()
  "opdef.operator"() <{definition = #opdef.definition<@stored::@below(
    x: tensor,
    y: tensor {casts = ["number"]}
  ) -> (output: tensor) attributes {dtype_groups = [["x", "y"]], exact_scalars}>}> ({
  ^bb0(%x: !shapecalc.tensor, %y: !shapecalc.tensor):
    %0 = "shapecalc.constant"() {value = #shapecalc.literal<"bool">} : () -> !shapecalc.string
    %1 = "shapecalc.shape"(%x) : (!shapecalc.tensor) -> !shapecalc.list<i64>
    %2 = "shapecalc.shape"(%y) : (!shapecalc.tensor) -> !shapecalc.list<i64>
    %3 = "shapecalc.broadcast"(%1, %2) : (!shapecalc.list<i64>, !shapecalc.list<i64>) -> !shapecalc.list<i64>
    %4 = "shapecalc.make_tensor"(%3, %0) : (!shapecalc.list<i64>, !shapecalc.string) -> !shapecalc.tensor
    "shapecalc.yield"(%4) : (!shapecalc.tensor) -> ()
  }, {
  }) : () -> ()
  "shapecalc.functor"() <{sym_name = "trailing"}> ({
  ^bb0(%x: !shapecalc.list<i64>, %count: i64):
    %0 = "arith.constant"() <{value = 9223372036854775807 : i64}> : () -> i64
    %1 = "shapecalc.length"(%x) : (!shapecalc.list<i64>) -> i64
    %2 = "arith.subi"(%1, %count) <{overflowFlags = #arith.overflow<none>}> : (i64, i64) -> i64
    %3 = "shapecalc.slice"(%x, %2, %0) : (!shapecalc.list<i64>, i64, i64) -> !shapecalc.list<i64>
    "shapecalc.yield"(%3) : (!shapecalc.list<i64>) -> ()
  }) {takes = #shapecalc.literal<[["x", "shape"]]>, parameters = #shapecalc.literal<[["count", 1]]>} : () -> ()
  "func.func"() <{sym_name = "main", function_type = (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<3xf32>, tensor<2xui8>) -> (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<2xi1>)}> ({
  ^bb0(%x: tensor<?x3xf32, #shapecalc.sizes<"n">>, %gamma: tensor<3xf32>, %k: tensor<2xui8>):
    %0 = "stored.weigh"(%x, %gamma) {factor = 5.000000e-01 : f64, mode = "a"} : (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<3xf32>) -> tensor<?x3xf32, #shapecalc.sizes<"n">>
    %limit = "arith.constant"() <{value = dense<200> : tensor<ui8>}> : () -> tensor<ui8>
    %1 = "stored.below"(%k, %limit) : (tensor<2xui8>, tensor<ui8>) -> tensor<2xi1>
    "func.return"(%0, %1) : (tensor<?x3xf32, #shapecalc.sizes<"n">>, tensor<2xi1>) -> ()
  }) : () -> ()
  "irdl.dialect"() <{sym_name = "plain"}> ({
    "irdl.operation"() <{sym_name = "loop"}> ({
      %0 = "irdl.any"() : () -> !irdl.attribute
      %1 = "irdl.region"(%0) <{constrained_arguments, number_of_blocks = 1 : i32}> : (!irdl.attribute) -> !irdl.region
      "irdl.operands"(%0) <{variadicity = #irdl<variadicity_array [variadic]>, names = ["x"]}> : (!irdl.attribute) -> ()
      "irdl.attributes"(%0) <{attribute_value_names = ["k"]}> : (!irdl.attribute) -> ()
      "irdl.regions"(%1) <{names = ["body"]}> : (!irdl.region) -> ()
    }) : () -> ()
  }) : () -> ()
}) : () -> ()
