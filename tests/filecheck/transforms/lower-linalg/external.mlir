// RUN: not opdialect-opt %s --lower-linalg 2>&1 | filecheck %s --check-prefix=ERROR
// RUN: opdialect-opt %s -p 'lower-linalg{allow-external=true external=softmax}' | filecheck %s

irdl.dialect @my {
  irdl.operation @kernel {
    %0 = irdl.any
    %1 = irdl.any
    %2 = irdl.any
    irdl.operands(x: %0)
    irdl.attributes {"times" = %1}
    irdl.results(y: %2)
  }
}
opdef.operator @my::@kernel(x: tensor, times: int = 1) -> (y: tensor)

// ERROR: external.mlir:27:{{.*}} error: cannot lower 'my.kernel', 'ms.uniform_ext' to linalg
// ERROR: external.mlir:27:{{.*}} note: 'my.kernel': it has no body and no lowering
// ERROR: external.mlir:28:{{.*}} note: 'my.kernel': it has no body and no lowering
// ERROR: external.mlir:29:{{.*}} note: 'ms.uniform_ext': it has no body and no lowering
// ERROR: note: lower-linalg{allow-external=true} leaves such operators as external functions

// CHECK-LABEL: func.func @main
// CHECK: func.call @my_kernel(%x)
// CHECK: func.call @my_kernel_1(

func.func @main(%x: tensor<?xf32>, %seed: tensor<i64>) -> tensor<?xf32> {
  %0 = "my.kernel"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = "my.kernel"(%0) {times = 2} : (tensor<?xf32>) -> tensor<?xf32>
  %2 = "ms.rand_like_ext"(%1, %seed, %seed) : (tensor<?xf32>, tensor<i64>, tensor<i64>) -> tensor<?xf32>
  %3 = "ms.softmax"(%2) : (tensor<?xf32>) -> tensor<?xf32>
  return %3 : tensor<?xf32>
}

// CHECK: func.call @ms_uniform_ext(
// CHECK: func.call @ms_softmax(
// CHECK: cf.assert %{{.*}}, "softmax: its external function gives another shape than its rule"
// CHECK: func.func private @my_kernel(tensor<?xf32>) -> tensor<?xf32>
// CHECK-SAME: opdialect.operator = "my.kernel", opdialect.arguments = {times = 1 : i64}
// CHECK: func.func private @my_kernel_1(
// CHECK-SAME: {times = 2 : i64}
