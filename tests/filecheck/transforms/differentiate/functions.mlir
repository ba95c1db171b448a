// RUN: opdialect-opt %s --differentiate --verify-each | opdialect-opt --differentiate | filecheck %s
// RUN: opdialect-opt %s -p 'differentiate{function=static positions=1 values=true}' | filecheck %s --check-prefix=OPTIONS

!any = tensor<*xf32>
!n4 = tensor<?x4xf32, #shapecalc.sizes<"n">>

// CHECK-LABEL: func.func @static_grad(%x: tensor<2x4xf32>, %row: tensor<4xf16>, %unused: tensor<f32>, %dout: tensor<2x4xf32>)
// CHECK-SAME: -> (tensor<2x4xf32>, tensor<4xf16>, tensor<f32>) attributes {opdef.gradient_of = "static"}
// CHECK-NEXT: "ms.add"(%x, %row)
// CHECK-NEXT: %[[SUM:.*]] = "ms.sum_ext"(%dout) {dim = array<i64: 0>, keepdim = false}
// CHECK-NEXT: %[[HALF:.*]] = "ms.cast"(%[[SUM]]) {dtype = f16}
// CHECK-NEXT: %[[ZERO:.*]] = "ms.zeros_like_ext"(%unused)
// CHECK-NEXT: func.return %dout, %[[HALF]], %[[ZERO]]
// OPTIONS: func.func @static_grad({{.*}}) -> (tensor<2x4xf32>, tensor<4xf16>)
// OPTIONS-NOT: _grad(
func.func @static(%x: tensor<2x4xf32>, %row: tensor<4xf16>, %unused: tensor<f32>) -> !any {
  %0 = "ms.add"(%x, %row) : (tensor<2x4xf32>, tensor<4xf16>) -> !any
  return %0 : !any
}

// Equal names need no un-broadcasting, and a reshape reads its sizes at run time.
// CHECK-LABEL: func.func @named_grad
// CHECK-NEXT: %[[ADDED:.*]] = "ms.add"(%x, %y)
// CHECK: %[[SHAPE:.*]] = shapecalc.calc(%[[ADDED]]) [origin = "gradient of reshape"]
// CHECK: %[[BACK:.*]] = "ms.reshape"(%dout, %[[SHAPE]]) {dynamic_args = ["shape"]}
// CHECK-NEXT: func.return %[[BACK]], %[[BACK]]
func.func @named(%x: !n4, %y: !n4) -> !any {
  %0 = "ms.add"(%x, %y) : (!n4, !n4) -> !any
  %1 = "ms.reshape"(%0) {shape = array<i64: -1>} : (!any) -> !any
  return %1 : !any
}

// CHECK-LABEL: func.func @unknown_grad
// CHECK: %[[AXES:.*]] = shapecalc.calc({{.*}}) [origin = "gradient of add"]
// CHECK: "ms.sum_ext"(%{{.*}}, %[[AXES]]) {keepdim = true, dynamic_args = ["dim"]}
func.func @unknown(%x: tensor<?xf32>, %y: tensor<?xf32>) -> !any {
  %0 = "ms.add"(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> !any
  return %0 : !any
}

func.func private @rectify(%x: tensor<3xf32>) {
  %0 = "ms.inplace_relu"(%x) : (tensor<3xf32>) -> tensor<3xf32>
  return
}

// CHECK-NOT: @rectify_grad
// CHECK-LABEL: func.func @writes_grad
// CHECK-NEXT: %[[COPY:.*]] = "ms.clone"(%x)
// CHECK-NEXT: %[[WRITTEN:.*]] = "ms.inplace_relu"(%[[COPY]])
// CHECK-NEXT: "ms.relu_grad"(%dout, %[[WRITTEN]])
// CHECK-NOT: _grad_grad
func.func @writes(%x: tensor<3xf32>) -> tensor<3xf32> {
  func.call @rectify(%x) : (tensor<3xf32>) -> ()
  return %x : tensor<3xf32>
}
