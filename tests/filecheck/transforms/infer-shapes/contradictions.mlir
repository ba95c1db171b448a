// RUN: opdialect-opt %s --infer-shapes --verify-diagnostics

!any = tensor<*xf32>
!ints = !shapecalc.list<i64>

func.func private @square(%x: !any) -> !any {
  // expected-error @below {{'ms.matmul_ext': shape (2, 3) cannot be multiplied}}
  %0 = "ms.matmul_ext"(%x, %x) : (!any, !any) -> !any
  return %0 : !any
}

func.func @main(%a: tensor<2x3xf32>, %b: tensor<4xf32>) {
  %x = "ms.relu"(%a) : (tensor<2x3xf32>) -> !any
  // expected-error @below {{'ms.add': shapes (2, 3) and (4,) do not broadcast}}
  %0 = "ms.add"(%x, %b) : (!any, tensor<4xf32>) -> !any
  // Nothing follows from a result that is already in error.
  %1 = "ms.add"(%0, %b) : (!any, tensor<4xf32>) -> !any
  // expected-error @below {{is tensor<3x2xf32>, but the shape rule gives float32[2, 3]}}
  %2 = "ms.tanh"(%x) : (!any) -> tensor<3x2xf32>
  // expected-error @below {{has 2 tensors, not 3}}
  %3:3 = "ms.unstack_ext"(%x) : (!any) -> (!any, !any, !any)
  // expected-error @below {{a tensor<2x3xf32> cannot be cast to tensor<6xf32>}}
  %4 = tensor.cast %x : !any to tensor<6xf32>
  // expected-error @below {{broadcast_gradient_axes: shapes (2, 3) and (4,) do not broadcast}}
  %5:2 = shapecalc.calc @broadcast_gradient_axes(%x, %b) : !ints, !ints
  // expected-note @below {{with the types of this call}}
  %6 = func.call @square(%x) : (!any) -> !any
  return
}
