// RUN: opdialect-opt %s --lower-pyboost --select-kernels | filecheck %s
// RUN: opdialect-opt %s -p 'lower-pyboost,select-kernels{kernels=relu}' | opdialect-opt --select-kernels | filecheck %s --check-prefix NAMED
// RUN: not opdialect-opt %s -p 'lower-pyboost,select-kernels{kernels=rule}' 2>&1 | filecheck %s --check-prefix UNKNOWN

irdl.dialect @my {
  irdl.operation @ruled {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(out: %1)
  }
  irdl.operation @unruled
  irdl.operation @composed {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(out: %1)
  }
}

opdef.operator @my::@ruled(x: tensor) -> (out: tensor) rule {
^bb0(%x: !shapecalc.tensor):
  shapecalc.yield(%x)
}

opdef.operator @my::@composed(x: tensor) -> (out: tensor) body {
^bb0(%x: !shapecalc.tensor):
  %out = opdef.apply(%x) [operator = "ms.relu"] : !shapecalc.tensor
  shapecalc.yield(%out)
}

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "ms.relu"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// A kernel needs a shape rule. The host has the operators of `ms`, although they have rules.
// CHECK-LABEL: pyboost.stub @Pyboost_Ruled
// CHECK:       pyboost.dispatch({{.*}}runs = "kernel"]
// CHECK-LABEL: pyboost.stub @Pyboost_Unruled
// CHECK:       pyboost.dispatch({{.*}}runs = "builtin"]
// CHECK-LABEL: pyboost.stub @Pyboost_Composed
// CHECK:       pyboost.dispatch({{.*}}runs = "body"
// CHECK-LABEL: pyboost.stub @Pyboost_ReLU
// CHECK:       pyboost.dispatch({{.*}}runs = "builtin"]

// A later run keeps an earlier choice.
// NAMED-LABEL: pyboost.stub @Pyboost_Ruled
// NAMED:       pyboost.dispatch({{.*}}runs = "builtin"]
// NAMED-LABEL: pyboost.stub @Pyboost_ReLU
// NAMED:       pyboost.dispatch({{.*}}runs = "kernel"]

// UNKNOWN: error: there is no stub of 'rule'; did you mean 'ruled'?
