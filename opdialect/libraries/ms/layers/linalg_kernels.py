"""Kernels of matrix products and linear algebra."""

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.accumulation import SHORT_PRODUCT, accurate_matmul
from opdialect.libraries.ms.kernels.arrays import EXACT, HALVES, Array, as_dtype, to_wide, widen
from opdialect.libraries.ms.kernels.numbers import scaled
from opdialect.model.errors import OperatorError
from opdialect.runtime.numpy.sums import wide_sum

_MILD_FACTOR = 2**16


@kernel
def matmul_ext(left: Array, right: Array) -> Array:
    if left.itemsize == 2 and left.dtype in HALVES:
        return matmul_ext(widen(left), widen(right)).astype(left.dtype)
    # `dot` starts sooner, but clears its result first, which shows on large ones.
    if left.ndim < 3 and right.ndim < 3 and left.size + right.size <= SHORT_PRODUCT:
        return left.dot(right)
    return accurate_matmul(left, right)


@kernel
def batch_mat_mul(x: Array, y: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return matmul_ext(
        x.swapaxes(-1, -2) if transpose_a else x, y.swapaxes(-1, -2) if transpose_b else y
    )


@kernel
def outer(input: Array, vec2: Array) -> Array:
    return input[:, None] * vec2


@kernel
def dense(input: Array, weight: Array, bias: Array | None) -> Array:
    if input.dtype in HALVES:
        return dense(widen(input), widen(weight), bias).astype(input.dtype)
    output = matmul_ext(input, weight.T)
    if bias is not None:
        output += widen(bias)
    return output


def _accumulate(input: Array, left: Array, right: Array, beta: float, alpha: float) -> Array:
    # With an extreme `alpha` the result may fit where the product alone does not.
    working = widen if 1 / _MILD_FACTOR < abs(alpha) < _MILD_FACTOR else to_wide
    total = matmul_ext(working(left), working(right))
    if alpha != 1:
        total = scaled(total, alpha)
    if beta == 1:
        total += widen(input)
    elif beta != 0:
        total = total + scaled(input, beta)
    return as_dtype(total, input.dtype)


KERNELS.update(dict.fromkeys(("addmm", "addmv", "baddbmm"), _accumulate))


@kernel
def cross(input: Array, other: Array, dim: int) -> Array:
    axis = dim if dim >= -input.ndim else input.shape.index(3)
    left, right = to_wide(input).swapaxes(0, axis), to_wide(other).swapaxes(0, axis)
    output = np.empty(input.shape, input.dtype)
    components = output.swapaxes(0, axis)
    for at, first, second in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        ahead = left[first, ...] * right[second, ...]
        np.subtract(ahead, left[second, ...] * right[first, ...], out=components[at, ...])
    return output


@kernel
def trace_ext(input: Array) -> Array:
    total = wide_sum(input.diagonal())
    return total if input.dtype in EXACT else as_dtype(total, input.dtype)


@kernel
def matrix_inverse_ext(input: Array) -> Array:
    try:
        return as_dtype(np.linalg.inv(widen(input)), input.dtype)
    except np.linalg.LinAlgError:
        raise OperatorError("'input' holds a singular matrix") from None
