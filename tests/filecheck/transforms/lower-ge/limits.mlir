// RUN: opdialect-opt %s --lower-ge --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: @widened
// CHECK: %[[WIDE:.*]] = ge.node "Cast"{{.*}}tensor<1x1x4x4xf32>
// CHECK: %[[MEAN:.*]] = ge.node "AvgPoolV2"(x = %[[WIDE]])
// CHECK: ge.node "Cast"(x = %[[MEAN]]){{.*}}tensor<1x1x2x2xbf16>
// CHECK: ge.node "AdaptiveAvgPool2d"{{.*}}output_size = ListInt [2, 2]
func.func @widened(%x: tensor<1x1x4x4xbf16>) {
  %0 = "ms.avg_pool2d"(%x) {kernel_size = [2], stride = [2]} : (tensor<1x1x4x4xbf16>) -> tensor<1x1x2x2xbf16>
  %1 = "ms.adaptive_avg_pool2d_ext"(%x) {output_size = [2]} : (tensor<1x1x4x4xbf16>) -> tensor<1x1x2x2xbf16>
  return
}

// -----

func.func @past_limits(%x: tensor<1x1x300x300xf32>, %w: tensor<1x1x1x1xf32>, %d: tensor<2xf64>, %b: tensor<2xi8>, %grid: tensor<1x1x1x2xf32>) {
  // expected-error @below {{GE's AvgPoolV2: a stride must be from 1 to 63, got 150}}
  %0 = "ms.avg_pool2d"(%x) {kernel_size = [2], stride = [150]} : (tensor<1x1x300x300xf32>) -> tensor<1x1x2x2xf32>
  // expected-error @below {{GE's AvgPoolV2: the number of elements in a window must be from 1 to 255, got 299}}
  %1 = "ms.avg_pool2d"(%x) {kernel_size = [299, 1], stride = [1]} : (tensor<1x1x300x300xf32>) -> tensor<1x1x2x300xf32>
  // expected-error @below {{GE's Conv2D: the padding must be from 0 to 255, got 256}}
  %2 = "ms.conv2d_ext"(%x, %w) {padding = [256]} : (tensor<1x1x300x300xf32>, tensor<1x1x1x1xf32>) -> tensor<1x1x812x812xf32>
  // expected-error @below {{GE's Gelu: 'x' must have dtype float16, bfloat16 or float32, got float64}}
  %3 = "ms.gelu"(%d) : (tensor<2xf64>) -> tensor<2xf64>
  // expected-error @below {{GE's Square: 'x' must have dtype}}
  %4 = "ms.square"(%b) : (tensor<2xi8>) -> tensor<2xi8>
  // expected-error @below {{GE's GridSampler2D: 'interpolation_mode' must be bilinear or bicubic}}
  %5 = "ms.grid_sampler_2d"(%x, %grid) {interpolation_mode = "nearest"} : (tensor<1x1x300x300xf32>, tensor<1x1x1x2xf32>) -> tensor<1x1x1x1xf32>
  return
}

// -----

func.func @claims(%x: tensor<?xf32>, %n: tensor<?xf32, #shapecalc.sizes<"n">>) {
  // expected-error @below {{ms.relu: tensor<3xf32> is declared but only tensor<?xf32> is proven}}
  %0 = "ms.relu"(%x) : (tensor<?xf32>) -> tensor<3xf32>
  // expected-error @below {{a GE graph cannot check the rest}}
  %1 = "ms.relu"(%x) : (tensor<?xf32>) -> tensor<?xf32, #shapecalc.sizes<"n">>
  // expected-error @below {{tensor.cast: tensor<3xf32> is declared}}
  %2 = "tensor.cast"(%x) : (tensor<?xf32>) -> tensor<3xf32>
  %3 = "ms.relu"(%x) : (tensor<?xf32>) -> tensor<3xf32>
  // expected-error @below {{shapecalc.check: tensor<3xf32> is declared}}
  "shapecalc.check"(%3) {shape = #shapecalc.literal<[3]>, dtype = #shapecalc.literal<"float32">} : (tensor<3xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: @new_name
// CHECK: ge.node "NonZero"
func.func @new_name(%x: tensor<4xf32>) {
  %0 = "ms.non_zero"(%x) : (tensor<4xf32>) -> tensor<?x1xi64, #shapecalc.sizes<"found">>
  return
}

// CHECK-LABEL: @known_power
// CHECK: Tensor<float32, [], [0.25]>
func.func @known_power(%x: tensor<4xf32>) {
  %size = arith.constant 16.0 : f64
  %exponent = arith.constant -0.5 : f64
  %scale = math.powf %size, %exponent : f64
  %0 = "ms.mul"(%x, %scale) : (tensor<4xf32>, f64) -> tensor<4xf32>
  return
}

// CHECK-LABEL: @resource
// CHECK: Tensor<int32, [2], [1, 2]>
func.func @resource() -> tensor<2xi32> {
  %0 = arith.constant dense_resource<weights> : tensor<2xi32>
  return %0 : tensor<2xi32>
}

{-# dialect_resources: {builtin: {weights: "0x040000000100000002000000"}} #-}
