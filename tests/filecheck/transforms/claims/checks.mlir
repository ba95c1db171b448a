// RUN: opdialect-opt %s --infer-shapes | filecheck %s --check-prefix INFERRED
// RUN: opdialect-opt %s -p lower-shape-calc,lower-shape-calc,dce | filecheck %s --check-prefix LOWERED
// RUN: opdialect-opt %s -t python | filecheck %s --check-prefix PYTHON

!n = tensor<?xf32, #shapecalc.sizes<"n">>

// INFERRED-LABEL: @a_number
// INFERRED-NOT: shapecalc.check
// LOWERED-LABEL: @a_number
// LOWERED: %[[U:.*]] = "ms.tanh"
// LOWERED-NEXT: shapecalc.check(%[[U]]) [shape = [3], dtype = "float32"]
// LOWERED-NEXT: "ms.sin"
// LOWERED-NEXT: func.return
// PYTHON-LABEL: def a_number
// PYTHON: [[U:v[0-9]+]] = tanh(x)
// PYTHON: programs.claim([[U]], 'float32', (3,), sizes)
// PYTHON-NOT: programs.claim
func.func @a_number(%x: !n) -> tensor<3xf32> {
  %u = "ms.tanh"(%x) : (!n) -> tensor<3xf32>
  %v = "ms.sin"(%u) : (tensor<3xf32>) -> tensor<3xf32>
  return %v : tensor<3xf32>
}

// INFERRED-LABEL: @a_name_that_becomes_a_number
// INFERRED: %[[U:.*]] = "ms.tanh"(%y) : (tensor<4xf32>) -> tensor<4xf32>
// INFERRED-NEXT: shapecalc.check(%[[U]]) [shape = ["n"]]
// PYTHON-LABEL: def a_name_that_becomes_a_number
func.func @a_name_that_becomes_a_number(%x: !n, %y: tensor<4xf32>) -> !n {
  %u = "ms.tanh"(%y) : (tensor<4xf32>) -> !n
  return %u : !n
}
