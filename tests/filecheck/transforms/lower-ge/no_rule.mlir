// RUN: opdialect-opt %S/Inputs/relu.h %s --lower-ge | filecheck %s

// Nothing proves the sizes that an operator with no rule declares, so GE checks them.
// CHECK: %[[CLAIMED:.*]] = ge.node "Relu"
// CHECK: %[[CHECKED:.*]] = ge.node "EnsureShape"(input = %[[CLAIMED]]) {shape = ListInt [2, -1]}
// CHECK: ge.node "Relu"(x = %[[CHECKED]])
func.func @main(%x: tensor<?x?xf32>) {
  %0 = "ge.relu"(%x) : (tensor<?x?xf32>) -> tensor<2x?xf32>
  %1 = "ms.relu"(%0) : (tensor<2x?xf32>) -> tensor<2x?xf32>
  return
}
