// RUN: opdialect-opt %s -t air --split-input-file --verify-diagnostics

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{'ms.relu' is no GE node; run --lower-ge first}}
  %0 = "ms.relu"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{an argument enters a graph only through Data}}
  return %x : tensor<2xf32>
}

// -----

func.func @main(%x: tensor<2xf64>) {
  %0 = ge.node "Data"(x = %x) {index = Int 0} -> (y : tensor<2xf64>)
  // expected-error @below {{GE's Gelu: 'x' must have dtype}}
  %1 = ge.node "Gelu"(x = %0) -> (y : tensor<2xf64>)
  return
}
