// RUN: opdialect-opt %s --lower-pyboost | filecheck %s
// RUN: opdialect-opt %s --cse --verify-diagnostics

// CHECK: pyboost.call

irdl.dialect @ms {
  irdl.operation @bump {
    %any = irdl.any
    %other = irdl.any
    irdl.operands(x: %any)
    irdl.results(output: %other)
  }
}
opdef.operator @ms::@bump(x: tensor {written}) -> (output: tensor {inplace = "x"})

func.func @main() {
  // expected-error @below {{a tensor of 'arith.constant' is written in place, so passes need 'ms.clone'}}
  %k = arith.constant dense<0.5> : tensor<2xf32>
  %w = "ms.bump"(%k) : (tensor<2xf32>) -> tensor<2xf32>
  return
}
