// RUN: opdialect-opt %s --lower-linalg --verify-each | opdialect-opt | filecheck %s

!rows = tensor<?x4xf32, #shapecalc.sizes<"n">>
!batch = tensor<?x?x4xf32, #shapecalc.sizes<"b", "n">>

// CHECK-NOT: opdef.
// CHECK-NOT: irdl.

// Names are checked on entry, so the sum needs no check. A composite becomes its primitives.
// CHECK-LABEL: func.func @map(%x: tensor<?x4xf32>, %y: tensor<?x4xf32>) -> tensor<?x4xf32>
// CHECK: cf.assert %{{.*}}, "'y' must have shape [n, 4]"
// CHECK-NOT: cf.assert
// CHECK: linalg.generic
// CHECK: arith.addf
// CHECK: linalg.generic
// CHECK: arith.mulf
func.func @map(%x: !rows, %y: !rows) -> !rows {
  %0 = "ms.add"(%x, %y) : (!rows, !rows) -> !rows
  %1 = "ms.square"(%0) : (!rows) -> !rows
  return %1 : !rows
}

// Either size may be a 1 that stretches, so the run chooses the positions.
// CHECK-LABEL: func.func @broadcast
// CHECK: cf.assert %{{.*}}, "add: shapes (?,) and (?,) do not broadcast"
// CHECK: linalg.index 0
// CHECK: arith.select
// CHECK: tensor.extract %x
// CHECK: arith.select
// CHECK: tensor.extract %y
func.func @broadcast(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %0 = "ms.add"(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: func.func @unsigned(%x: tensor<4xi8> {opdialect.dtype = "uint8"})
// CHECK-SAME: -> (tensor<4xi8> {opdialect.dtype = "uint8"})
// CHECK: arith.maxui
func.func @unsigned(%x: tensor<4xui8>) -> tensor<4xui8> {
  %bound = arith.constant 200 : i64
  %0 = "ms.maximum"(%x, %bound) : (tensor<4xui8>, i64) -> tensor<4xui8>
  return %0 : tensor<4xui8>
}

// CHECK-LABEL: func.func @half
// CHECK: iterator_types = ["reduction"]
// CHECK: arith.addf %{{.*}} : f64
// CHECK: arith.truncf %{{.*}} : f32 to f16
func.func @half(%x: tensor<4xf16>) -> tensor<f16> {
  %0 = "ms.sum_ext"(%x) : (tensor<4xf16>) -> tensor<f16>
  return %0 : tensor<f16>
}

// CHECK-LABEL: func.func @products
// CHECK: tensor.collapse_shape %x
// CHECK: linalg.matmul
// CHECK: tensor.expand_shape
// CHECK: linalg.batch_matmul
func.func @products(%x: !batch, %w: tensor<4x4xf32>) -> tensor<*xf32> {
  %0 = "ms.matmul_ext"(%x, %w) : (!batch, tensor<4x4xf32>) -> !batch
  %1 = "ms.batch_mat_mul"(%0, %x) {transpose_b = true} : (!batch, !batch) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// CHECK-LABEL: func.func @convolution
// CHECK: tensor.pad %x low[0, 0, 1, 1] high[0, 0, 0, 0]
// CHECK: linalg.conv_2d_nchw_fchw
// CHECK-SAME: strides = dense<2>
func.func @convolution(%x: tensor<?x3x8x8xf32>, %w: tensor<5x3x3x3xf32>) -> tensor<?x5x4x4xf32> {
  %0 = "ms.conv2d_ext"(%x, %w) {stride = array<i64: 2>, padding = array<i64: 1>}
    : (tensor<?x3x8x8xf32>, tensor<5x3x3x3xf32>) -> tensor<?x5x4x4xf32>
  return %0 : tensor<?x5x4x4xf32>
}

// CHECK-LABEL: func.func @gather
// CHECK: cf.assert %{{.*}}, "index_select: bad 'index': an index is out of range for the size n"
// CHECK: tensor.extract %x
func.func @gather(%x: !rows, %at: tensor<2xi64>) -> tensor<2x4xf32> {
  %0 = "ms.index_select"(%x, %at) {dim = 0} : (!rows, tensor<2xi64>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// CHECK-LABEL: func.func @claim
// CHECK: cf.assert %{{.*}}, "the program declares the shape [2, 4], but got [n, 4]"
func.func @claim(%x: !rows) -> tensor<2x4xf32> {
  %0 = tensor.cast %x : !rows to tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// CHECK-LABEL: func.func @write(%x: tensor<4xf32>) -> (tensor<4xf32> {opdialect.writes = 0 : i64})
// CHECK: math.exp
func.func @write(%x: tensor<4xf32>) {
  %0 = "ms.inplace_exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}
