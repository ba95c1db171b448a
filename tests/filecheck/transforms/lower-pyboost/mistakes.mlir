// RUN: opdialect-opt %s --lower-pyboost --verify-diagnostics --split-input-file

irdl.dialect @my {
  // expected-error @below {{'top_k' and 'top__k' both have the class name 'TopK'}}
  irdl.operation @top_k
  // expected-error @below {{'top_k' and 'top__k' both have the class name 'TopK'}}
  irdl.operation @top__k
}

// -----

pyboost.stub @Relu() [operator = "ms.relu", function = "relu", class_name = "ReLU"] {
  %0 = pyboost.argument() [position = 0, keyword = "input"] : !shapecalc.opaque
  %1 = pyboost.dispatch(%0) [arguments = 1] : !shapecalc.tensor
  pyboost.return(%1)
}
func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{there is no stub 'Rely'; did you mean 'Relu'?}}
  %0 = "pyboost.call"(%x) <{callee = @Rely}> : (tensor<2xf32>) -> tensor<2xf32>
  // expected-error @below {{but the shape rule gives float32[2]}}
  %1 = "pyboost.call"(%x) <{callee = @Relu}> : (tensor<2xf32>) -> tensor<3xf32>
  func.return
}

// -----

// expected-error @below {{a stub must dispatch exactly once}}
pyboost.stub @Relu() [operator = "ms.relu", function = "relu", class_name = "ReLU"] {
  %0 = pyboost.argument() [position = 0, keyword = "input"] : !shapecalc.opaque
  // expected-error @below {{unknown kind 'tensr'; did you mean 'tensor'?}}
  %1 = pyboost.convert(%0) [kind = "tensr"] : !shapecalc.tensor
  // expected-error @below {{unknown handler 'to_par'}}
  %2 = pyboost.handle(%0) [handler = "to_par"] : !shapecalc.opaque
  pyboost.return(%1)
}
