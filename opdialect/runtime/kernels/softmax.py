"""Softmax, its logarithm, and gated linear units."""

import numpy as np

from opdialect.core.pointwise import softmax_dim
from opdialect.runtime.kernels import KERNELS, kernel
from opdialect.runtime.kernels.activation import sigmoid, silu, silu_grad
from opdialect.runtime.kernels.common import LARGE, Array, Ints, as_dtype, sums_along
from opdialect.runtime.kernels.elementwise import ONE, formula_kernel

_SAFE_EXPONENT = 80
"""Within this of zero, float32 holds an exponential in full precision, and a sum of a few too."""


def _shifted(x: Array, axis: int | Ints) -> Array:
    """`x` less its maximum, so that no exponential overflows."""
    return x - np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)


@formula_kernel
def softmax(x: Array, axis: int | Ints) -> Array:
    if x.size < LARGE and np.vdot(x, x) < _SAFE_EXPONENT**2:
        result = np.exp(x)
    else:
        result = _shifted(x, axis)
        np.exp(result, result)
    result /= sums_along(result, axis)
    return result


@formula_kernel
def softmax_backward(dout: Array, out: Array, dim: int) -> Array:
    result = dout * out
    np.subtract(dout, sums_along(result, dim), result)
    result *= out
    return result


@formula_kernel
def log_softmax(x: Array, axis: int) -> Array:
    result = _shifted(x, axis)
    if result.size:
        result -= np.log(sums_along(np.exp(result), axis))
    return result


@kernel
def log_softmax_ext(input: Array, dim: int | None, dtype: str | None) -> Array:
    x = input if dtype is None else as_dtype(input, np.dtype(dtype))
    return KERNELS["log_softmax"](x, softmax_dim(dim, x.ndim))


@formula_kernel
def log_softmax_grad(out: Array, dout: Array, axis: int) -> Array:
    result = np.exp(out)
    result *= sums_along(dout, axis)
    return np.subtract(dout, result, result)


def _halves(x: Array, axis: int) -> tuple[Array, Array]:
    before, middle = (slice(None),) * (axis % x.ndim), x.shape[axis] // 2
    return x[(*before, slice(middle))], x[(*before, slice(middle, None))]


@formula_kernel
def glu(x: Array, axis: int) -> Array:
    value, gate = _halves(x, axis)
    result = sigmoid(gate)
    result *= value
    return result


@formula_kernel
def glu_grad(dout: Array, x: Array, axis: int) -> Array:
    value, gate = _halves(x, axis)
    opening = sigmoid(gate)
    dvalue = dout * opening
    return np.concatenate((dvalue, dvalue * value * (ONE - opening)), axis)


@formula_kernel
def swiglu(x: Array, dim: int) -> Array:
    gate, value = _halves(x, dim)
    result = silu(gate)
    result *= value
    return result


@formula_kernel
def swiglu_grad(dout: Array, x: Array, dim: int) -> Array:
    gate, value = _halves(x, dim)
    return np.concatenate((silu_grad(dout * value, gate), dout * silu(gate)), dim)
