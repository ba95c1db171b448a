// RUN: opdialect-opt %s --differentiate | opdialect-opt | filecheck %s

// No valid run takes the second branch, whose shape does not fit the concat.
// CHECK-LABEL: @f_grad
// CHECK: %[[ANY:.*]] = tensor.cast %{{.*}} : tensor<?x1xf64> to tensor<*xf64>
// CHECK-NEXT: shapecalc.checked_cast(%[[ANY]]) : tensor<1x3xf64>
func.func @f(%p: tensor<3x1xf64>, %q: tensor<1x3xf64>, %c: i1) -> tensor<*xf64> {
  %r = scf.if %c -> (tensor<*xf64>) {
    %0 = tensor.cast %p : tensor<3x1xf64> to tensor<*xf64>
    scf.yield %0 : tensor<*xf64>
  } else {
    %1 = "ms.cumsum_ext"(%q) {dim = 0} : (tensor<1x3xf64>) -> tensor<*xf64>
    scf.yield %1 : tensor<*xf64>
  }
  %2 = "ms.concat"(%r, %p) {axis = 0} : (tensor<*xf64>, tensor<3x1xf64>) -> tensor<*xf64>
  return %2 : tensor<*xf64>
}
