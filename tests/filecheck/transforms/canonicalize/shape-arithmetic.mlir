// RUN: opdialect-opt %s --infer-shapes --canonicalize --verify-each | filecheck %s

!ints = !shapecalc.list<i64>
!x = tensor<?x4xf32, #shapecalc.sizes<"n">>
!any = tensor<*xf32>
!vector = tensor<*xi64>

shapecalc.functor @sizes(x: shape) {
^bb0(%x: !ints):
  shapecalc.yield(%x)
}

// An operand that decides a shape becomes a list, which is read from the function's argument.
// CHECK-LABEL: func.func @for_an_operator
// CHECK-NEXT: %doubled = shapecalc.calc {[dim(%x, 0) * 2, 8]}
// CHECK-NEXT: "ms.zeros"(%doubled)
// CHECK-NEXT: func.return
func.func @for_an_operator(%x: !x) -> !any {
  %y = "ms.relu"(%x) : (!x) -> !any
  %sizes = shapecalc.calc @sizes(%y) : !ints
  %shape = shapecalc.to_tensor(%sizes) : !vector
  %doubled = "ms.add"(%shape, %shape) : (!vector, !vector) -> !vector
  %0 = "ms.zeros"(%doubled) {dynamic_args = ["size"]} : (!vector) -> !any
  return %0 : !any
}

// CHECK-LABEL: func.func @as_a_tensor
// CHECK-NOT: "ms.
// CHECK: shapecalc.to_tensor({{.*}}) : tensor<i64>
// CHECK-NEXT: %width = arith.constant dense<4> : tensor<i64>
// CHECK-NEXT: func.return
func.func @as_a_tensor(%x: tensor<?x4xf32>) -> (!vector, !vector) {
  %sizes = shapecalc.calc @sizes(%x) : !ints
  %shape = shapecalc.to_tensor(%sizes) : !vector
  %count = "ms.prod_ext"(%shape) : (!vector) -> !vector
  %width = "ms.select_ext"(%shape) {dim = 0, index = 1} : (!vector) -> !vector
  return %count, %width : !vector, !vector
}

// The 4 is only declared, so its check stays.
// CHECK-LABEL: func.func @from_a_claim
// CHECK-NEXT: %head = "ms.slice_ext"
// CHECK-NEXT: shapecalc.check(%head) [shape = [4], dtype = "float32"]
// CHECK: arith.constant dense<-4>
func.func @from_a_claim(%x: tensor<?xf32>) -> !vector {
  %head = "ms.slice_ext"(%x) {dim = 0, start = 0, end = 4, step = 1} : (tensor<?xf32>) -> tensor<4xf32>
  %sizes = shapecalc.calc @sizes(%head) : !ints
  %shape = shapecalc.to_tensor(%sizes) : !vector
  %0 = "ms.neg"(%shape) : (!vector) -> !vector
  return %0 : !vector
}

// CHECK-LABEL: func.func @with_data
// CHECK: "ms.add"
func.func @with_data(%x: !x, %extra: tensor<2xi64>) -> !vector {
  %sizes = shapecalc.calc @sizes(%x) : !ints
  %shape = shapecalc.to_tensor(%sizes) : !vector
  %0 = "ms.add"(%shape, %extra) : (!vector, tensor<2xi64>) -> !vector
  return %0 : !vector
}

// CHECK-LABEL: func.func @written
// CHECK: "ms.inplace_copy"
// CHECK-NEXT: "ms.neg"
func.func @written(%x: !x, %other: tensor<2xi64>) -> !vector {
  %sizes = shapecalc.calc @sizes(%x) : !ints
  %shape = shapecalc.to_tensor(%sizes) : !vector
  %doubled = "ms.add"(%shape, %shape) : (!vector, !vector) -> !vector
  %copied = "ms.inplace_copy"(%doubled, %other) : (!vector, tensor<2xi64>) -> !vector
  %0 = "ms.neg"(%doubled) : (!vector) -> !vector
  return %0 : !vector
}
