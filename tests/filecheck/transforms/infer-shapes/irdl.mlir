// RUN: opdialect-opt %s --infer-shapes --verify-each | filecheck %s

// IRDL that names an exact type goes on getting it.
irdl.dialect @my {
  irdl.operation @exact {
    %0 = irdl.is tensor<?xf32>
    irdl.operands(x: %0)
    irdl.results(y: %0)
  }
}

opdef.operator @my::@exact(x: tensor) -> (y: tensor) rule {
^bb0(%x: !shapecalc.tensor):
  shapecalc.yield(%x)
}

// CHECK: %[[EXACT:.*]] = "ms.relu"(%a) : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: %[[WIDE:.*]] = tensor.cast %[[EXACT]] : tensor<2xf32> to tensor<?xf32>
// CHECK-NEXT: "my.exact"(%[[WIDE]]) : (tensor<?xf32>) -> tensor<?xf32>
func.func @f(%a: tensor<2xf32>) {
  %0 = "ms.relu"(%a) : (tensor<2xf32>) -> tensor<?xf32>
  %1 = "my.exact"(%0) : (tensor<?xf32>) -> tensor<?xf32>
  return
}
