// RUN: opdialect-opt %s --infer-shapes --cse --mlir-print-ir-before=cse --mlir-print-ir-after-all --mlir-timing -o %t 2>&1 | filecheck %s
// RUN: opdialect-opt %s --infer-shapes --cse --print-ir-after-change --print-debuginfo -o %t 2>&1 | filecheck %s --check-prefix CHANGE

// CHECK: // -----// IR Dump After InferShapesPass (infer-shapes) //----- //
// CHECK: IR Dump Before {{.*}} (cse)
// CHECK: IR Dump After {{.*}} (cse)
// CHECK: Seconds Share Stage
// CHECK-NEXT: reading
// CHECK-NEXT: infer-shapes
// CHECK-NEXT: cse
// CHECK-NEXT: writing
// CHECK-NEXT: 100.0% total

// CHANGE: (infer-shapes)
// CHANGE: "ms.relu"(%x) : (tensor<2xf32>) -> tensor<2xf32> loc("{{.*}}stages.mlir":18:3)
// CHANGE-NOT: (cse)
func.func @f(%x: tensor<2xf32>) -> tensor<*xf32> {
  %0 = "ms.relu"(%x) : (tensor<2xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
