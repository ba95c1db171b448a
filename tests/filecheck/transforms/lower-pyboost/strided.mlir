// RUN: opdialect-opt %s --split-input-file --verify-diagnostics --lower-pyboost | filecheck %s

irdl.dialect @my {
  irdl.operation @gather {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(table: %0, rows: %1)
  }
}

opdef.operator @my::@gather(table: tensor {strided}, rows: tensor)

// CHECK:      keyword = "table"
// CHECK-NEXT: pyboost.convert
// CHECK-NEXT: keyword = "rows"
// CHECK-NEXT: pyboost.convert
// CHECK-NEXT: pyboost.contiguous

// -----

irdl.dialect @my {
  irdl.operation @wait {
    %0 = irdl.any
    irdl.attributes {"seconds" = %0}
  }
}

// expected-error @below {{'seconds' is no tensor, so it has no strides}}
opdef.operator @my::@wait(seconds: int {strided})
