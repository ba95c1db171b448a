// RUN: opdialect-opt %s --infer-shapes --verify-each | filecheck %s

!any = tensor<*xf32>

// CHECK-LABEL: func.func @needless
// CHECK-NEXT: %[[SIN:.*]] = "ms.sin"(%a) : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: func.return %[[SIN]] : tensor<2xf32>
func.func @needless(%a: tensor<2xf32>) -> !any {
  %wide = tensor.cast %a : tensor<2xf32> to !any
  %sin = "ms.sin"(%wide) : (!any) -> !any
  return %sin : !any
}

// CHECK-LABEL: func.func @yields
// CHECK-NEXT: %[[CHOSEN:.*]] = scf.if %c -> (tensor<?x3xf32>)
// CHECK-NEXT: %[[LONGER:.*]] = "ms.concat"(%a, %a) {{.*}} -> tensor<4x3xf32>
// CHECK-NEXT: %[[THEN:.*]] = tensor.cast %[[LONGER]] : tensor<4x3xf32> to tensor<?x3xf32>
// CHECK-NEXT: scf.yield %[[THEN]] :
// CHECK-NEXT: } else {
// CHECK-NEXT: %[[ELSE:.*]] = tensor.cast %a : tensor<2x3xf32> to tensor<?x3xf32>
// CHECK-NEXT: scf.yield %[[ELSE]] :
// CHECK: func.return %[[CHOSEN]] : tensor<?x3xf32>
func.func @yields(%a: tensor<2x3xf32>, %c: i1) -> !any {
  %x = tensor.cast %a : tensor<2x3xf32> to !any
  %chosen = scf.if %c -> (!any) {
    %longer = "ms.concat"(%x, %x) : (!any, !any) -> !any
    scf.yield %longer : !any
  } else {
    scf.yield %x : !any
  }
  return %chosen : !any
}

// A guarded claim keeps what its operand is known to be.
// CHECK-LABEL: func.func @guarded
// CHECK: %[[CLAIMED:.*]] = shapecalc.checked_cast(%{{.*}}) : tensor<4x3xf32>
// CHECK-NEXT: "ms.cos"(%[[CLAIMED]]) : (tensor<4x3xf32>) -> tensor<4x3xf32>
func.func @guarded(%a: tensor<?x3xf32>, %c: i1) {
  %sin = "ms.sin"(%a) : (tensor<?x3xf32>) -> !any
  scf.if %c {
    %claimed = tensor.cast %sin : !any to tensor<4x?xf32>
    %cos = "ms.cos"(%claimed) : (tensor<4x?xf32>) -> !any
  }
  return
}
