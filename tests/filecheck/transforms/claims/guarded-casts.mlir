// RUN: opdialect-opt %s | xdsl-opt -p licm,control-flow-hoist | filecheck %s
// RUN: opdialect-opt %s --licm --control-flow-hoist | filecheck %s

!any = tensor<?xf32>
!four = tensor<4xf32>

// A cast that claims nothing may go anywhere.
// CHECK-LABEL: @loop
// CHECK-NEXT: %[[WIDE:.*]] = tensor.cast %y
// CHECK-NEXT: scf.for
// CHECK-NEXT: %[[CLAIMED:.*]] = shapecalc.checked_cast(%x) : tensor<4xf32>
// CHECK-NEXT: "ms.add"(%[[CLAIMED]], %[[WIDE]])
func.func @loop(%x: !any, %y: !four, %n: index) -> !four {
  %last = scf.for %i = %n to %n step %n iter_args(%sum = %y) -> (!four) {
    %claimed = tensor.cast %x : !any to !four
    %wide = tensor.cast %y : !four to !any
    %next = "ms.add"(%claimed, %wide) : (!four, !any) -> !four
    scf.yield %next : !four
  }
  return %last : !four
}

// CHECK-LABEL: @branch
// CHECK-NEXT: scf.if
// CHECK-NEXT: %[[CLAIMED:.*]] = shapecalc.checked_cast(%x) : tensor<4xf32>
// CHECK-NEXT: scf.yield %[[CLAIMED]] :
func.func @branch(%x: !any, %y: !four, %c: i1) -> !four {
  %chosen = scf.if %c -> (!four) {
    %claimed = tensor.cast %x : !any to !four
    scf.yield %claimed : !four
  } else {
    scf.yield %y : !four
  }
  return %chosen : !four
}

// CHECK-LABEL: @unguarded
// CHECK-NEXT: tensor.cast %x
func.func @unguarded(%x: !any) -> !four {
  %claimed = tensor.cast %x : !any to !four
  return %claimed : !four
}
