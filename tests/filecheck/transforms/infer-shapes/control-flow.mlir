// RUN: opdialect-opt %s --infer-shapes --verify-each | opdialect-opt --infer-shapes --verify-each | filecheck %s

!any = tensor<*xf32>

// CHECK-LABEL: func.func private @called_once(%x: tensor<2x3xf32>) -> tensor<2x3xf32>
func.func private @called_once(%x: !any) -> !any {
  %0 = "ms.relu"(%x) : (!any) -> !any
  return %0 : !any
}

// CHECK-LABEL: func.func private @doubled(%x: tensor<?x3xf32>) -> tensor<?x3xf32>
func.func private @doubled(%x: !any) -> !any {
  %0 = "ms.concat"(%x, %x) : (!any, !any) -> !any
  return %0 : !any
}

// Anyone may call a public function.
// CHECK-LABEL: func.func @open(%x: tensor<*xf32>) -> tensor<*xf32>
func.func @open(%x: !any) -> !any {
  return %x : !any
}

// Each call still gets the result of its own arguments.
// CHECK-LABEL: func.func @calls(%a: tensor<2x3xf32>) -> (tensor<4x3xf32>, tensor<8x3xf32>)
func.func @calls(%a: tensor<2x3xf32>) -> (!any, !any) {
  %0 = tensor.cast %a : tensor<2x3xf32> to !any
  // CHECK-NEXT: func.call @called_once(%a)
  %1 = func.call @called_once(%0) : (!any) -> !any
  %2 = func.call @doubled(%1) : (!any) -> !any
  %3 = func.call @doubled(%2) : (!any) -> !any
  %4 = func.call @open(%3) : (!any) -> !any
  %5 = func.call @found(%a) : (tensor<2x3xf32>) -> tensor<*xi64>
  return %2, %4 : !any, !any
}

// CHECK-LABEL: func.func private @recursive(%x: tensor<*xf32>, %c: i1) -> tensor<*xf32>
func.func private @recursive(%x: !any, %c: i1) -> !any {
  %0 = scf.if %c -> (!any) {
    %1 = "ms.expand_dims"(%x) {axis = 0} : (!any) -> !any
    %2 = func.call @recursive(%1, %c) : (!any, i1) -> !any
    scf.yield %2 : !any
  } else {
    scf.yield %x : !any
  }
  return %0 : !any
}

// A name that a function brings in stands for another size in each call.
// CHECK-LABEL: func.func private @found
// CHECK-SAME: -> tensor<?x2xi64>
func.func private @found(%x: tensor<2x3xf32>) -> tensor<*xi64> {
  %0 = "ms.non_zero"(%x) : (tensor<2x3xf32>) -> tensor<?x2xi64, #shapecalc.sizes<"count">>
  %1 = "ms.neg"(%0) : (tensor<?x2xi64, #shapecalc.sizes<"count">>) -> tensor<*xi64>
  return %1 : tensor<*xi64>
}

// CHECK-LABEL: func.func @regions
// CHECK-SAME: -> (tensor<?x3xf32>, tensor<2x3xf32>, tensor<2x?xf32>, tensor<?x3xf32>, tensor<*xf32>)
func.func @regions(%a: tensor<2x3xf32>, %c: i1, %n: index) -> (!any, !any, !any, !any, !any) {
  %x = tensor.cast %a : tensor<2x3xf32> to !any
  %0 = scf.if %c -> (!any) {
    %longer = "ms.concat"(%x, %x) : (!any, !any) -> !any
    scf.yield %longer : !any
  } else {
    scf.yield %x : !any
  }
  %1:2 = scf.for %i = %n to %n step %n iter_args(%same = %x, %growing = %x) -> (!any, !any) {
    %next = "ms.tanh"(%same) : (!any) -> !any
    %wider = "ms.concat"(%growing, %next) {axis = 1} : (!any, !any) -> !any
    scf.yield %next, %wider : !any, !any
  }
  %2 = scf.while (%before = %x) : (!any) -> !any {
    scf.condition(%c) %before : !any
  } do {
  ^bb0(%after: !any):
    %longer = "ms.concat"(%after, %x) : (!any, !any) -> !any
    scf.yield %longer : !any
  }
  %3 = func.call @recursive(%x, %c) : (!any, i1) -> !any
  return %0, %1#0, %1#1, %2, %3 : !any, !any, !any, !any, !any
}
