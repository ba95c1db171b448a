"""Activation functions. Formulas avoid `np.where`, which is slow on unpredictable signs."""

import math

import numpy as np
from numpy import greater, maximum

from opdialect.libraries.ms.kernels import KERNELS, Kernel, kernel
from opdialect.libraries.ms.kernels.arrays import (
    FLOAT32,
    LARGE,
    Array,
    as_dtype,
    constant,
    to_wide,
    widen,
)
from opdialect.libraries.ms.kernels.elementwise import (
    HALF,
    ONE,
    ZERO,
    chosen,
    clamped,
    formula,
    formula_kernel,
    masked,
)
from opdialect.libraries.ms.kernels.numbers import element, ready_to_compare, ready_to_scale
from opdialect.libraries.ms.pointwise.activation_constants import (
    CLOSED,
    GELU_CLOSED,
    GELU_CUBIC,
    GELU_LINEAR,
    GELU_OPEN,
    SATURATED,
    SELU_ALPHA,
    SELU_SCALE,
)
from opdialect.runtime.numpy.sums import wide_sum

_GELU_CLOSED, _GELU_OPEN, _CLOSED, _SATURATED = (
    constant(value, FLOAT32) for value in (GELU_CLOSED, GELU_OPEN, CLOSED, SATURATED)
)
_TWO, _THREE, _SIX = (constant(value, FLOAT32) for value in (2, 3, 6))
_FADED = 2.0**-110
"""A smaller slope may have lost digits in float32."""


def _fading_slope(function: Kernel) -> Kernel:
    """`@formula_kernel` for a gradient `function(dout, x, ...)` whose slope dies away.

    A huge cotangent may bring back a slope that underflows in float32, so those elements are
    computed again in float64.
    """

    def gradient(dout: Array, x: Array, *others: Array | float) -> Array:
        try:
            with np.errstate(under="raise"):
                return function(dout, x, *others)
        except FloatingPointError:
            result = function(dout, x, *others)
        is_lost = np.absolute(result) < np.absolute(dout) * _FADED
        result[is_lost] = function(to_wide(dout[is_lost]), to_wide(x[is_lost]), *others)
        return result

    KERNELS[function.__name__] = formula(gradient)
    return function


@kernel
def relu(input: Array) -> Array:
    if input.dtype is FLOAT32 and input.size < LARGE:
        return maximum(ZERO, input)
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
    x = ready_to_scale(x, slope)
    return maximum(x, x * slope) if 0 < slope <= 1 else _leaking(x, x, slope)


@formula_kernel
def leaky_relu_grad_ext(dy: Array, x: Array, slope: float, is_result: bool) -> Array:
    return _leaking(ready_to_scale(dy, slope), x, slope)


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
    shares = np.multiply(dy, clamped(x, None, ZERO), dtype=np.float64)
    dw = wide_sum(shares, axes).reshape(weight.shape)
    return as_dtype(dx, input.dtype), as_dtype(dw, weight.dtype)


@formula_kernel
def elu_ext(x: Array, alpha: float) -> Array:
    result = clamped(ready_to_scale(x, alpha), None, ZERO)
    np.expm1(result, result)
    if not math.isfinite(alpha):
        np.multiply(result, alpha, result, where=x <= ZERO)
    elif alpha != 1:
        result *= alpha
    result += clamped(x, ZERO, None)
    return result


@_fading_slope
def elu_grad_ext(dout: Array, x: Array, alpha: float) -> Array:
    slope = np.exp(clamped(ready_to_scale(x, alpha), None, ZERO))
    slope *= dout
    return slope if alpha == 1 else _leaking(slope, x, alpha)


@formula_kernel
def selu_grad(dout: Array, out: Array) -> Array:
    is_positive = out > ZERO
    slope = masked(out + SELU_SCALE * SELU_ALPHA, ~is_positive)
    slope += np.multiply(is_positive, SELU_SCALE, dtype=out.dtype)
    slope *= dout
    return slope


def _floored(x: Array) -> Array:
    """For a product with a gate, which is 0 at minus infinity and would give NaN there."""
    return clamped(x, _CLOSED, None)


def _capped_exp(x: Array) -> Array:
    capped = clamped(x, None, _SATURATED)
    return np.exp(capped, capped)


@formula_kernel
def sigmoid(x: Array) -> Array:
    result = _capped_exp(x)
    result /= result + ONE
    return result


@formula_kernel
def sigmoid_grad(y: Array, dy: Array) -> Array:
    result = dy * y
    result *= ONE - y
    return result


@formula_kernel
def tanh_grad(y: Array, dy: Array) -> Array:
    result = ONE - y
    result *= dy
    result *= ONE + y
    return result


def _gelu_odds(x: Array) -> Array:
    """exp(2u). The gate (1 + tanh(u)) / 2 cancels for negative x, but equals sigmoid(2u)."""
    exponent = x * x
    exponent *= constant(GELU_CUBIC, x.dtype)
    exponent += constant(GELU_LINEAR, x.dtype)
    exponent *= x
    return np.exp(exponent, exponent)


@formula_kernel
def gelu(x: Array) -> Array:
    result = _gelu_odds(clamped(x, _GELU_CLOSED, _GELU_OPEN))
    result /= result + ONE
    result *= _floored(x)
    return result


def _gated_slope(odds: Array, steepness: Array) -> Array:
    """The slope of x * sigmoid(g(x)), from exp(g(x)) and x * g'(x). It overwrites both."""
    total = odds + ONE
    steepness /= total
    steepness += ONE
    odds /= total
    odds *= steepness
    return odds


@_fading_slope
def gelu_grad(dy: Array, x: Array, y: Array) -> Array:
    x = clamped(x, _GELU_CLOSED, _GELU_OPEN)
    steepness = x * x
    steepness *= constant(3 * GELU_CUBIC, x.dtype)
    steepness += constant(GELU_LINEAR, x.dtype)
    steepness *= x
    slope = _gated_slope(_gelu_odds(x), steepness)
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
    result -= np.log1p(tail)
    dtype, shape = input.dtype, input.shape
    return as_dtype(result, dtype).reshape(shape), as_dtype(tail, dtype).reshape(shape)


@_fading_slope
def logsigmoid_grad(dy: Array, x: Array, buffer: Array) -> Array:
    result = sigmoid(-x)
    result *= dy
    return result


@formula_kernel
def silu(x: Array) -> Array:
    result = sigmoid(x)
    result *= _floored(x)
    return result


@_fading_slope
def silu_grad(dout: Array, x: Array) -> Array:
    capped = clamped(x, _CLOSED, _SATURATED)
    slope = _gated_slope(np.exp(capped), capped)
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
    result *= _floored(x)
    return result


@_fading_slope
def mish_grad_ext(dout: Array, x: Array) -> Array:
    capped = clamped(x, _CLOSED, _SATURATED)
    exponential = np.exp(capped)
    # tanh(softplus(x)) is 1 - 2 / denominator. Written so, its own slope does not cancel.
    total = exponential + ONE
    denominator = total * total + ONE
    gate_slope = exponential / denominator * (total / denominator) * 4
    return dout * (_tanh_of_softplus(exponential) + gate_slope * capped)


def _softplus_exponent(x: Array, beta: float, threshold: float) -> tuple[Array, Array]:
    """beta * x, and where that is above the threshold. An overflow does no harm to either use."""
    if beta == 1:
        return x, ready_to_compare(x, threshold) > threshold
    with np.errstate(over="ignore"):
        scaled = ready_to_scale(x, beta) * beta
    return scaled, ready_to_compare(scaled, threshold) > threshold


@formula_kernel
def softplus_ext(x: Array, beta: float, threshold: float) -> Array:
    scaled, is_linear = _softplus_exponent(x, beta, threshold)
    result = np.log1p(_tail(scaled))
    result /= beta
    result += clamped(x, None, ZERO) if beta < 0 else clamped(x, ZERO, None)
    np.copyto(result, x, where=is_linear)
    return result


@_fading_slope
def softplus_grad_ext(dout: Array, x: Array, beta: float, threshold: float) -> Array:
    scaled, is_linear = _softplus_exponent(x, beta, threshold)
    slope = maximum(sigmoid(scaled), is_linear)
    slope *= dout
    return slope


@kernel
def hardtanh_grad(dout: Array, x: Array, low: float, high: float) -> Array:
    # The bounds are rounded as the forward operator rounds them, since `x` may be its result.
    is_inside = (x > element("min_val", low, x.dtype)) & (x < element("max_val", high, x.dtype))
    return masked(dout, is_inside)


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
    result *= _floored(x)
    return result


@formula_kernel
def hswish_grad(dout: Array, x: Array) -> Array:
    slope = masked(x / _THREE + HALF, np.absolute(x) < _THREE)
    slope += x >= _THREE
    slope *= dout
    return slope


@formula_kernel
def hshrink_grad(dout: Array, x: Array, lambd: float) -> Array:
    return masked(dout, ~(ready_to_compare(np.absolute(x), lambd) <= lambd))


@formula_kernel
def hshrink(x: Array, lambd: float) -> Array:
    return hshrink_grad(x, x, lambd)


@formula_kernel
def softshrink(x: Array, lambd: float) -> Array:
    x = ready_to_compare(x, lambd)
    band = clamped(x, np.array(-lambd, x.dtype), np.array(lambd, x.dtype))
    return np.subtract(x, band, band)
