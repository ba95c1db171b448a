// RUN: opdialect-opt %s --print-op-generic | opdialect-opt --print-op-generic | filecheck %s

"irdl.dialect"() <{sym_name = "demo"}> ({
  irdl.operation @op attributes {author = "me"} {
    // CHECK: "irdl.any"() {note}
    %0 = irdl.any {note}
    // CHECK-COUNT-2: "irdl.region"() <{constrainedArguments, numberOfBlocks = 2 : i32}>
    %1 = "irdl.region"() <{constrainedArguments, numberOfBlocks = 2 : i32}> : () -> !irdl.region
    %2 = "irdl.region"() <{constrained_arguments, number_of_blocks = 2 : i32}> : () -> !irdl.region
    // CHECK: <{attributeValueNames = ["k"]}>
    "irdl.attributes"(%0) <{attribute_value_names = ["k"]}> : (!irdl.attribute) -> ()
  }
  // CHECK: {author = "me"}
}) : () -> ()

"func.func"() <{function_type = (i32) -> (), no_inline, sym_name = "f"}> ({
^bb0(%x: i32):
  // CHECK-COUNT-2: "arith.trunci"(%x) {overflowFlags = #arith.overflow<none>}
  %0 = "arith.trunci"(%x) <{overflowFlags = #arith.overflow<none>}> : (i32) -> i8
  %1 = "arith.trunci"(%x) <{overflowFlags = #arith.overflow<none>}> : (i32) -> i16
  "func.return"() : () -> ()
  // CHECK: {no_inline}
}) : () -> ()
