// RUN: opdialect-opt %s --print-op-generic | opdialect-opt | filecheck %s
// RUN: opdialect-opt %s -t irdl | filecheck %s --check-prefix IRDL
// RUN: opdialect-opt %s -t json | filecheck %s --check-prefix JSON

irdl.dialect @my {
  irdl.operation @clip {
    %x = irdl.any
    %y = irdl.any
    irdl.operands(x: %x)
    irdl.results(y: %y)
  }
}
opdef.operator @my::@clip(
  x: tensor {dtypes = ["float32"], ranks = [1, 2], written},
  lo: float? = none,
  hi: float? = inf {minimum = 0.0},
  "pad 2d": list<int> = 0,
  note: string = "a\22, b\\ é\n"
) -> (y: tensor {inplace = "x"}) attributes {name = "Clip", devices = [["GPU", none]], labels = [["k", 1.0e-05]]}

// CHECK:      opdef.operator @my::@clip(
// CHECK-NEXT:   x: tensor {dtypes = ["float32"], ranks = [1, 2], written},
// CHECK-NEXT:   lo: float? = none,
// CHECK-NEXT:   hi: float? = inf {minimum = 0.0},
// CHECK-NEXT:   "pad 2d": list<int> = 0,
// CHECK-NEXT:   note: string = "a\22, b\\ \C3\A9\0A"
// CHECK-NEXT{LITERAL}: ) -> (y: tensor {inplace = "x"}) attributes {name = "Clip", devices = [["GPU", none]], labels = [["k", 1.0e-05]]}

// Absent, zero and None stay distinct.
func.func @f(%x: tensor<2xf32>) {
  // CHECK: "my.clip"
  // CHECK-NOT: lo =
  // CHECK-SAME: -> tensor<2xf32>
  %0 = "my.clip"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  // CHECK-NEXT: "my.clip"(%x) {lo = 0.000000e+00 : f64, hi = none
  %1 = "my.clip"(%x) {lo = 0.0, hi = none} : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// IRDL: irdl.operation @clip
// IRDL-NOT: opdef
// IRDL-NOT: func.func

// JSON: "name": "Clip"
// JSON-SAME: {"name": "lo", "type": "float?", "required": false, "default": null}
// JSON-SAME: "default": "inf"
// JSON-SAME: "default": "a\", b\\ \u00e9\n"
