// RUN: opdialect-opt %s --lower-pyboost -t python | filecheck %s

func.func @blend(%x: tensor<?x4xf32, #shapecalc.sizes<"n">>) -> tensor<*xf32> {
  %half = arith.constant 0.5 : f32
  %0 = "ms.add_ext"(%x, %half) {alpha = 2} : (tensor<?x4xf32, #shapecalc.sizes<"n">>, f32) -> tensor<*xf32>
  %1 = "ms.max"(%0) : (tensor<*xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// CHECK-NOT:   xdsl
// CHECK:       def add_ext(input: ndarray | float, other: ndarray | float, alpha: float = 1) -> ndarray:
// CHECK:         input, other = arrays.promote(('input', 'other'), (input, other))
// CHECK:         arrays.broadcast_pair(input.shape, other.shape, " (from 'input', 'other')")
// CHECK:         out = kernel(input, other, alpha)
// CHECK:         raise error.within('add_ext') from None
// CHECK:       def max(input: ndarray) -> ndarray:
// CHECK:       functional = SimpleNamespace(add=add_ext)
// CHECK:       def blend(x: ndarray) -> ndarray:
// CHECK:         x = programs.tensor('x', x, 'float32', ('n', 4), sizes)
// CHECK:         v0 = add_ext(x, 0.5, alpha=2)
// CHECK-NEXT:    v0 = max(v0)
// CHECK-NEXT:    return v0
