// RUN: opdialect-opt %S/Inputs/ops.h %s --verify-diagnostics

func.func @main(%x: tensor<2xf32>, %h: tensor<2xf16>, %i: tensor<2xi32>) {
  // expected-error @below {{'bias' is float16, but must be float32 as 'x' is}}
  %0 = "ge.scale"(%x, %h) {factor = 1.0, operand_segment_sizes = array<i32: 1, 1, 0>} : (tensor<2xf32>, tensor<2xf16>) -> tensor<2xf32>
  // expected-error @below {{'x' must have dtype float32, float16 or float64, got int32}}
  %1 = "ge.relu"(%i) : (tensor<2xi32>) -> tensor<2xf32>
  // expected-error @below {{'bias' is float16, but must be float32 as 'x' is}}
  %2 = ge.node "Scale"(x = %x, bias = %h) {factor = Float 1.0} -> (x : tensor<2xf32>)
  // expected-error @below {{there is no input 'bais'; did you mean 'bias'?}}
  // expected-error @below {{the attribute 'factor' must be of type Float, not Int}}
  %3 = ge.node "Scale"(x = %x, bais = %x) {factor = Int 1} -> (x : tensor<2xf32>)
  // expected-error @below {{the inputs must be in the order x, bias, rest, with none for a gap}}
  // expected-error @below {{there is no attribute 'facter'; did you mean 'factor'?}}
  // expected-error @below {{the attribute 'factor' is required}}
  %4 = ge.node "Scale"(x = %x, rest = [%x]) {facter = Float 1.0} -> (x : tensor<2xf32>)
  // expected-error @below {{the input 'x' is required}}
  // expected-error @below {{the output 'y' takes one tensor}}
  %5 = ge.node "Relu"(x = none) -> (y : [tensor<2xf32>])
  return
}
