"""Activation functions. Formulas avoid `np.where`, which is slow on unpredictable signs."""

import math

import numpy as np
from numpy import greater, maximum

from opdialect.runtime.kernels import KERNELS, kernel
from opdialect.runtime.kernels.common import LARGE, Array, as_dtype, constant, widen
from opdialect.runtime.kernels.elementwise import (
    FLOAT32,
    HALF,
    ONE,
    ZERO,
    chosen,
    clamped,
    formula_kernel,
    log1p_of_fraction,
    masked,
)

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
_GELU_LINEAR = math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR
_TWO, _THREE, _SIX = (constant(value, FLOAT32) for value in (2, 3, 6))
_SATURATED = constant(40, FLOAT32)
"""Beyond this, 1 + exp(x) equals exp(x) in float64, and its square still fits in float32."""


@kernel
def relu(input: Array) -> Array:
    if input.dtype is FLOAT32 and input.size < LARGE:
        return maximum(input, ZERO)
    return clamped(input, constant(0, input.dtype), None)


@kernel
def inplace_relu(input: Array) -> Array:
    return clamped(input, constant(0, input.dtype), None, input)


@kernel
def relu_grad(dy: Array, x: Array) -> Array:
    return masked(dy, greater(x, ZERO if x.dtype is FLOAT32 else constant(0, x.dtype)))


def _leaking(values: Array, x: Array, slope: Array | float) -> Array:
    """`values` where x is positive, and `slope * values` elsewhere."""
    return chosen(x > ZERO, values, np.multiply(values, slope, dtype=values.dtype))


@formula_kernel
def leaky_relu_ext(x: Array, slope: float) -> Array:
    return maximum(x, x * slope) if 0 < slope <= 1 else _leaking(x, x, slope)


@formula_kernel
def leaky_relu_grad_ext(dy: Array, x: Array, slope: float, is_result: bool) -> Array:
    return _leaking(dy, x, slope)


def _by_channel(weight: Array, rank: int) -> Array:
    return widen(weight).reshape((-1,) + (1,) * (rank - 2) if rank > 1 else ())


@kernel
def prelu(input: Array, weight: Array) -> Array:
    x = widen(input)
    return as_dtype(_leaking(x, x, _by_channel(weight, x.ndim)), input.dtype)


@kernel
def prelu_grad(dy: Array, input: Array, weight: Array) -> tuple[Array, Array]:
    dy, x = widen(dy), widen(input)
    dx = _leaking(dy, x, _by_channel(weight, x.ndim))
    axes = None if weight.size == 1 else (0, *range(2, x.ndim))
    dw = np.add.reduce(dy * np.minimum(x, constant(0, x.dtype)), axes).reshape(weight.shape)
    return as_dtype(dx, input.dtype), as_dtype(dw, weight.dtype)


@formula_kernel
def elu_ext(x: Array, alpha: float) -> Array:
    result = clamped(x, None, ZERO)
    if x.size < LARGE or x.dtype is not FLOAT32:
        np.expm1(result, result)
    else:
        # As accurate as `expm1`, which NumPy vectorises on fewer processors.
        result = np.tanh(result * HALF) * (np.exp(result) + ONE)
    if alpha != 1:
        result *= alpha
    result += clamped(x, ZERO, None)
    return result


@formula_kernel
def elu_grad_ext(dout: Array, x: Array, alpha: float) -> Array:
    slope = np.exp(clamped(x, None, ZERO))
    slope *= dout
    return slope if alpha == 1 else _leaking(slope, x, alpha)


@formula_kernel
def selu_ext(x: Array) -> Array:
    result = elu_ext(x, _SELU_ALPHA)
    result *= _SELU_SCALE
    return result


@formula_kernel
def selu_grad(dout: Array, out: Array) -> Array:
    is_positive = out > ZERO
    slope = masked(out + _SELU_SCALE * _SELU_ALPHA, ~is_positive)
    slope += np.multiply(is_positive, _SELU_SCALE, dtype=out.dtype)
    slope *= dout
    return slope


def _capped_exp(x: Array) -> Array:
    capped = np.minimum(x, _SATURATED) if x.size < LARGE else clamped(x, None, _SATURATED)
    return np.exp(capped, capped)


@formula_kernel
def sigmoid(x: Array) -> Array:
    result = _capped_exp(x)
    result /= result + ONE
    return result


@formula_kernel
def sigmoid_grad(y: Array, dy: Array) -> Array:
    result = ONE - y
    result *= y
    result *= dy
    return result


@formula_kernel
def tanh_grad(y: Array, dy: Array) -> Array:
    result = ONE - y * y
    result *= dy
    return result


def _gelu_tanh(x: Array, squared: Array) -> Array:
    inner = squared * constant(_GELU_CUBIC, x.dtype)
    inner += constant(_GELU_LINEAR, x.dtype)
    inner *= x
    return np.tanh(inner, inner)


@formula_kernel
def gelu(x: Array) -> Array:
    result = _gelu_tanh(x, x * x)
    result += ONE
    result *= HALF
    result *= x
    return result


@formula_kernel
def gelu_grad(dy: Array, x: Array, y: Array) -> Array:
    squared = x * x
    tanh = _gelu_tanh(x, squared)
    # (1 + tanh) (1 + (1 - tanh) x inner') / 2
    slope = squared
    slope *= constant(3 * _GELU_CUBIC, x.dtype)
    slope += constant(_GELU_LINEAR, x.dtype)
    slope *= x
    slope *= ONE - tanh
    slope += ONE
    tanh += ONE
    slope *= tanh
    slope *= HALF
    slope *= dy
    return slope


def _tail(x: Array) -> Array:
    """exp(-|x|), which cannot overflow."""
    result = np.absolute(x)
    return np.exp(np.negative(result, result), result)


@kernel
def logsigmoid(input: Array) -> tuple[Array, Array]:
    x = widen(input).reshape(input.shape or 1)
    tail = _tail(x)
    result = clamped(x, None, ZERO)
    result -= log1p_of_fraction(tail)
    dtype, shape = input.dtype, input.shape
    return as_dtype(result, dtype).reshape(shape), as_dtype(tail, dtype).reshape(shape)


@formula_kernel
def logsigmoid_grad(dy: Array, x: Array, buffer: Array) -> Array:
    result = sigmoid(-x)
    result *= dy
    return result


@formula_kernel
def silu(x: Array) -> Array:
    result = sigmoid(x)
    result *= x
    return result


@formula_kernel
def silu_grad(dout: Array, x: Array) -> Array:
    gate = sigmoid(x)
    slope = ONE - gate
    slope *= x
    slope += ONE
    slope *= gate
    slope *= dout
    return slope


def _tanh_of_softplus(exponential: Array) -> Array:
    result = exponential + _TWO
    result *= exponential
    result /= result + _TWO
    return result


@formula_kernel
def mish_ext(x: Array) -> Array:
    result = _tanh_of_softplus(_capped_exp(x))
    result *= x
    return result


@formula_kernel
def mish_grad_ext(dout: Array, x: Array) -> Array:
    exponential = _capped_exp(x)
    tanh = _tanh_of_softplus(exponential)
    return dout * (tanh + x * (ONE - tanh * tanh) * exponential / (exponential + ONE))


@formula_kernel
def softplus_ext(x: Array, beta: float, threshold: float) -> Array:
    scaled = x * beta
    result = log1p_of_fraction(_tail(scaled))
    result += clamped(scaled, ZERO, None)
    result /= beta
    np.copyto(result, x, where=scaled > threshold)
    return result


@formula_kernel
def softplus_grad_ext(dout: Array, x: Array, beta: float, threshold: float) -> Array:
    scaled = x * beta
    slope = maximum(sigmoid(scaled), scaled > threshold)
    slope *= dout
    return slope


@kernel
def hardtanh_grad(dout: Array, x: Array, low: float, high: float) -> Array:
    # The bounds are rounded as the forward operator rounds them, since `x` may be its result.
    return masked(dout, (x > np.array(low, x.dtype)) & (x < np.array(high, x.dtype)))


@formula_kernel
def hsigmoid(x: Array) -> Array:
    result = x + _THREE
    clamped(result, ZERO, _SIX, result)
    result /= _SIX
    return result


@formula_kernel
def hsigmoid_grad(dout: Array, x: Array) -> Array:
    return masked(dout / _SIX, np.absolute(x) < _THREE)


@formula_kernel
def hswish(x: Array) -> Array:
    result = hsigmoid(x)
    result *= x
    return result


@formula_kernel
def hswish_grad(dout: Array, x: Array) -> Array:
    slope = masked(x / _THREE + HALF, np.absolute(x) < _THREE)
    slope += x >= _THREE
    slope *= dout
    return slope


@formula_kernel
def hshrink_grad(dout: Array, x: Array, lambd: float) -> Array:
    return masked(dout, ~(np.absolute(x) <= lambd))


KERNELS["softshrink_grad"] = KERNELS["hshrink_grad"]


@formula_kernel
def hshrink(x: Array, lambd: float) -> Array:
    return hshrink_grad(x, x, lambd)


@formula_kernel
def softshrink(x: Array, lambd: float) -> Array:
    band = clamped(x, np.array(-lambd, x.dtype), np.array(lambd, x.dtype))
    return np.subtract(x, band, band)
