// RUN: opdialect-opt %s --verify-diagnostics -t python

irdl.dialect @mxnet {
  irdl.operation @relu {
    %0 = irdl.any
    irdl.operands(data: %0)
    irdl.results(output: %0)
  }
}
opdef.operator @mxnet::@relu(data: tensor) -> (output: tensor) attributes {target = "mxnet"}

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{programs run on NumPy, but 'Pyboost_Relu' is mxnet's}}
  %0 = "mxnet.relu"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
