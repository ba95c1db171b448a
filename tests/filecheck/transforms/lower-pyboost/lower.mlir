// RUN: opdialect-opt %s --lower-pyboost | opdialect-opt --lower-pyboost | filecheck %s
// RUN: opdialect-opt %s --lower-pyboost -t json | filecheck %s --check-prefix JSON

irdl.dialect @my {
  irdl.operation @blend_ext {
    %0 = irdl.any
    %1 = irdl.any
    %2 = irdl.any
    irdl.operands(x: %0, y: optional %1)
    irdl.results(out: %2)
  }
  irdl.operation @window {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(parts: variadic %1)
  }
  irdl.operation @all_reduce {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(out: %1)
  }
  irdl.operation @graph_only
  irdl.operation @relu
}

// CHECK-LABEL: pyboost.stub @Pyboost_BlendExt() [operator = "my.blend_ext", function = "blend_ext", class_name = "BlendExt", wrapper = "blend"]
// CHECK-NEXT:   %0 = pyboost.argument() [position = 0, keyword = "x"]
// CHECK-NEXT:   %1 = pyboost.convert(%0) [kind = "tensor"] : !shapecalc.tensor
// CHECK-NEXT:   %2 = pyboost.contiguous(%1)
// CHECK-NEXT:   %3 = pyboost.argument() [position = 1, keyword = "y", default = none]
// CHECK-NEXT:   %4 = pyboost.convert(%3) [kind = "tensor", casts = ["number"]] : !shapecalc.optional<!shapecalc.tensor>
// CHECK-NEXT:   %5 = pyboost.contiguous(%4)
// CHECK-NEXT:   %6 = pyboost.argument() [position = 2, keyword = "size", default = 1]
// CHECK-NEXT:   %7 = pyboost.handle(%6) [handler = "to_pair"]
// CHECK-NEXT:   %8 = pyboost.convert(%7) [kind = "int", casts = ["int"]] : !shapecalc.list<i64>
// CHECK-NEXT:   %9, %10 = pyboost.promote(%2, %5) [written = [0]]
// CHECK-NEXT:   %11 = pyboost.check(%9) [dtypes = ["float32"]]
// CHECK-NEXT:   %12 = pyboost.check(%8) [minimum = 0]
// CHECK-NEXT:   %13 = shapecalc.calc(%11, %10, %12) : !shapecalc.tensor {
// CHECK:        pyboost.dispatch(%11, %10, %12, %13) [arguments = 3, devices = {{.*}}"CPU", "BlendCpu"
// CHECK-NEXT:   pyboost.record(%11, %10, %12, %14) [arguments = 3, written = [0], inplace = [0]]
// CHECK-NEXT:   pyboost.return(%14)
// JSON: "op": "blend_ext"
// JSON-SAME: "python": "blend(x, y=None, size=1)"
opdef.operator @my::@blend_ext(
  x: tensor {written, dtypes = ["float32"]},
  y: tensor? = none {casts = ["number"]},
  size: list<int> = 1 {handler = "to_pair", minimum = 0}
) -> (out: tensor {inplace = "x"}) attributes {dtype_groups = [["x", "y"]], devices = [["CPU", "BlendCpu"]]} rule {
^bb0(%x: !shapecalc.tensor, %y: !shapecalc.optional<!shapecalc.tensor>, %size: !shapecalc.list<i64>):
  shapecalc.yield(%x)
}

// CHECK-LABEL: pyboost.stub @Pyboost_Window
// CHECK-NOT:    pyboost.contiguous
// CHECK:        pyboost.record({{.*}}) [arguments = 1, view = 0]
// JSON: "op": "window"
// JSON-SAME: "contiguous": false
// JSON-SAME: "multi_output": true
// JSON-SAME: "view_base": "x"
opdef.operator @my::@window(x: tensor) -> (parts: list<tensor>) attributes {view = "x"}

// CHECK-LABEL: pyboost.stub @Pyboost_AllReduce
// CHECK:        %3, %4 = pyboost.dispatch(%2) [arguments = 1, collective = true] : !shapecalc.tensor, !shapecalc.opaque
// CHECK:        pyboost.return(%3, %4)
// JSON: "op": "all_reduce"
// JSON-SAME: "multi_output": false, "comm": true
opdef.operator @my::@all_reduce(x: tensor) -> (out: tensor) attributes {collective}

// CHECK-NOT: pyboost.stub @Pyboost_GraphOnly
opdef.operator @my::@graph_only() attributes {dispatch = false}

// CHECK: pyboost.stub @Pyboost_Relu() [operator = "my.relu"
// CHECK: pyboost.stub @Pyboost_Tanh() [operator = "ms.tanh"
// CHECK-NOT: pyboost.stub
// CHECK-LABEL: func.func @f
// CHECK-NEXT: %0 = "pyboost.call"(%x) <{callee = @Pyboost_Tanh}> : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: %1 = "pyboost.call"(%0) <{callee = @Pyboost_BlendExt}> {size = 3 : i64}
// CHECK-NEXT: "my.graph_only"()
func.func @f(%x: tensor<2xf32>) {
  %0 = "ms.tanh"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "my.blend_ext"(%0) {size = 3} : (tensor<2xf32>) -> tensor<2xf32>
  "my.graph_only"() : () -> ()
  func.return
}
