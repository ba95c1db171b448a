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
// CHECK-NEXT:   %[[X_GIVEN:\w+]] = pyboost.argument() [position = 0, keyword = "x"]
// CHECK-NEXT:   %[[X_TENSOR:\w+]] = pyboost.convert(%[[X_GIVEN]]) [kind = "tensor"] : !shapecalc.tensor
// CHECK-NEXT:   %[[X_DENSE:\w+]] = pyboost.contiguous(%[[X_TENSOR]])
// CHECK-NEXT:   %[[Y_GIVEN:\w+]] = pyboost.argument() [position = 1, keyword = "y", default = none]
// CHECK-NEXT:   %[[Y_TENSOR:\w+]] = pyboost.convert(%[[Y_GIVEN]]) [kind = "tensor", casts = ["number"]] : !shapecalc.optional<!shapecalc.tensor>
// CHECK-NEXT:   %[[Y_DENSE:\w+]] = pyboost.contiguous(%[[Y_TENSOR]])
// CHECK-NEXT:   %[[SIZE_GIVEN:\w+]] = pyboost.argument() [position = 2, keyword = "size", default = 1]
// CHECK-NEXT:   %[[PAIR:\w+]] = pyboost.handle(%[[SIZE_GIVEN]]) [handler = "to_pair"]
// CHECK-NEXT:   %[[INTS:\w+]] = pyboost.convert(%[[PAIR]]) [kind = "int", casts = ["int"]] : !shapecalc.list<i64>
// CHECK-NEXT:   %[[X_PROMOTED:\w+]], %[[Y:\w+]] = pyboost.promote(%[[X_DENSE]], %[[Y_DENSE]]) [written = [0]]
// CHECK-NEXT:   %[[X:\w+]] = pyboost.check(%[[X_PROMOTED]]) [dtypes = ["float32"]]
// CHECK-NEXT:   %[[SIZE:\w+]] = pyboost.check(%[[INTS]]) [minimum = 0]
// CHECK-NEXT:   %[[RULED:\w+]] = shapecalc.calc(%[[X]], %[[Y]], %[[SIZE]]) : !shapecalc.tensor {
// CHECK:        %[[OUT:\w+]] = pyboost.dispatch(%[[X]], %[[Y]], %[[SIZE]], %[[RULED]]) [arguments = 3, devices = {{.*}}"CPU", "BlendCpu"
// CHECK-NEXT:   pyboost.record(%[[X]], %[[Y]], %[[SIZE]], %[[OUT]]) [arguments = 3, written = [0], inplace = [0]]
// CHECK-NEXT:   pyboost.return(%[[OUT]])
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
// CHECK:        %[[X:\w+]] = pyboost.contiguous
// CHECK-NEXT:   %[[OUT:\w+]], %[[HANDLE:\w+]] = pyboost.dispatch(%[[X]]) [arguments = 1, collective = true] : !shapecalc.tensor, !shapecalc.opaque
// CHECK:        pyboost.return(%[[OUT]], %[[HANDLE]])
// JSON: "op": "all_reduce"
// JSON-SAME: "multi_output": false, "comm": true
opdef.operator @my::@all_reduce(x: tensor) -> (out: tensor) attributes {collective}

// CHECK-NOT: pyboost.stub @Pyboost_GraphOnly
opdef.operator @my::@graph_only() attributes {dispatch = false}

// CHECK: pyboost.stub @Pyboost_Relu() [operator = "my.relu"
// CHECK: pyboost.stub @Pyboost_Tanh() [operator = "ms.tanh"
// CHECK-NOT: pyboost.stub
// CHECK-LABEL: func.func @f
// CHECK-NEXT: %[[TANH:\w+]] = "pyboost.call"(%x) <{callee = @Pyboost_Tanh}> : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: %[[BLEND:\w+]] = "pyboost.call"(%[[TANH]]) <{callee = @Pyboost_BlendExt}> {size = 3 : i64}
// CHECK-NEXT: "my.graph_only"()
func.func @f(%x: tensor<2xf32>) {
  %0 = "ms.tanh"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "my.blend_ext"(%0) {size = 3} : (tensor<2xf32>) -> tensor<2xf32>
  "my.graph_only"() : () -> ()
  func.return
}
