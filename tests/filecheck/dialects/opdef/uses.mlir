// RUN: opdialect-opt %s --verify-diagnostics

!x = tensor<2x3xf32>
!any = tensor<*xf32>

func.func @good(%x: !x, %y: tensor<2x?xf32>, %n: i64, %dims: !shapecalc.list<i64>) {
  %two = arith.constant 2 : i64
  %0 = "ms.concat"(%x, %y) {axis = 1} : (!x, tensor<2x?xf32>) -> !any
  %1 = "ms.sum_ext"(%0) {dim = array<i64: 0>, keepdim = true} : (!any) -> !any
  %2 = "ms.sum_ext"(%x) {dim = [0], dtype = f64, my.note = "kept"} : (!x) -> tensor<3xf64>
  %3 = "ms.add"(%x, %two) : (!x, i64) -> tensor<?x3xf32>
  %4 = "ms.reshape"(%x, %dims) {dynamic_args = ["shape"]} : (!x, !shapecalc.list<i64>) -> tensor<6xf32>
  %5 = "ms.concat"(%x, %x, %n) {dynamic_args = ["axis"]} : (!x, !x, i64) -> tensor<?x?xf32>
  %6:3 = "ms.split"(%x) {axis = 1, output_num = 3} : (!x) -> (!any, !any, tensor<2x1xf32>)
  func.return
}

func.func @bad(%x: !x, %i: tensor<2x3xi32>, %s: f32, %n: tensor<?xf32, #shapecalc.sizes<"n">>) {
  // expected-error @below {{'ms.relu': expected 1 operand (input), got 2}}
  %0 = "ms.relu"(%x, %x) : (!x, !x) -> !x
  // expected-error @below {{'input' must be a tensor, got f32}}
  %1 = "ms.relu"(%s) : (f32) -> !x
  // expected-error @below {{unknown attribute 'axes'; did you mean 'axis'?}}
  %2 = "ms.concat"(%x) {axes = 0} : (!x) -> !x
  // expected-error @below {{attribute 'shape' is expected but not provided}}
  %3 = "ms.reshape"(%x) : (!x) -> !any
  // expected-error @below {{'axis' must be an int, got '0'}}
  %4 = "ms.concat"(%x) {axis = "0"} : (!x) -> !x
  // expected-error @below {{result 'output' is tensor<3x2xf32>, but the shape rule gives float32[2, 3]}}
  %5 = "ms.relu"(%x) : (!x) -> tensor<3x2xf32>
  // expected-error @below {{but the shape rule gives float32[2, 3]}}
  %6 = "ms.add"(%x, %i) : (!x, tensor<2x3xi32>) -> tensor<*xi32>
  // expected-error @below {{result 'output' must be a tensor, got f32}}
  %7 = "ms.relu"(%x) : (!x) -> f32
  // expected-error @below {{'output' has 2 tensors, not 1}}
  %8 = "ms.split"(%x) {output_num = 2} : (!x) -> !any
  // expected-error @below {{but the shape rule gives float32[n]}}
  %9 = "ms.relu"(%n) : (tensor<?xf32, #shapecalc.sizes<"n">>) -> tensor<?xf32, #shapecalc.sizes<"n+1">>
  // expected-error @below {{'input' must have dtype}}
  %10 = "ms.softmax"(%i) : (tensor<2x3xi32>) -> !any
  // expected-error @below {{'dynamic_args' names 'shap', which is no attribute; did you mean 'shape'?}}
  %11 = "ms.reshape"(%x, %s) {dynamic_args = ["shap"]} : (!x, f32) -> !any
  // expected-error @below {{'shape' must be a list<int>, got f32}}
  %12 = "ms.reshape"(%x, %s) {dynamic_args = ["shape"]} : (!x, f32) -> !any
  // expected-error @below {{'shape' is given twice}}
  %13 = "ms.reshape"(%x, %s) {shape = [6], dynamic_args = ["shape"]} : (!x, f32) -> !any
  // expected-error @below {{arguments are attributes}}
  %14 = "ms.concat"(%x) <{axis = 0}> : (!x) -> !x
  // expected-error @below {{'epsilon' must be a float, got the integer 1}}
  %15:2 = "ms.rms_norm"(%x, %x) {epsilon = 1} : (!x, !x) -> (!any, !any)
  func.return
}
