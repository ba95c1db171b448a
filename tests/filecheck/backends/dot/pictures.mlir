// RUN: opdialect-opt %s -t dot | filecheck %s
// RUN: opdialect-opt %S/../../../../docs/examples/rms_norm.py --lower-pyboost -t dot | filecheck %s --check-prefix STUB

// CHECK: label="@f"
// CHECK-NEXT: [[X:n[0-9]+]] [label="x",
// CHECK-NEXT: [[RESHAPE:n[0-9]+]] [label="ms.reshape",
// CHECK-NEXT: [[SUM:n[0-9]+]] [label="ms.sum_ext\ndim = [1]",
// CHECK-NEXT: [label="result 0",
// CHECK: [[X]] -> [[RESHAPE]] [label=" float32[n, 6]"]
// CHECK-NEXT: [[RESHAPE]] -> [[SUM]] [label=" float32[n, 2, 3]"]
func.func @f(%x: tensor<?x6xf32, #shapecalc.sizes<"n">>) -> tensor<*xf32> {
  %shape = shapecalc.calc {[dim(%x, 0), 2, 3]}
  %0 = "ms.reshape"(%x, %shape) {dynamic_args = ["shape"]} : (tensor<?x6xf32, #shapecalc.sizes<"n">>, !shapecalc.list<i64>) -> tensor<?x2x3xf32, #shapecalc.sizes<"n">>
  %1 = "ms.sum_ext"(%0) {dim = [1]} : (tensor<?x2x3xf32, #shapecalc.sizes<"n">>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// CHECK: label="@a&amp;\"b\\"
func.func @"a&\"b\\"() {
  return
}

// STUB: label="my.rms_norm"
// STUB: label="pyboost.convert\nkind = \"tensor\""
// STUB: label="pyboost.check\ndtypes = [floats]"
// STUB: label="pyboost.dispatch
