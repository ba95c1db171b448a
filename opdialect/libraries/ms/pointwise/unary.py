"""Mathematical functions of one tensor, element by element, and changes of dtype."""

import math
from typing import Annotated

from opdialect.api import Constraint, DType, Tensor, TensorOrNumber, require
from opdialect.libraries.ms.base import (
    INPLACE,
    INTERNAL,
    Inexact,
    Numeric,
    Ordered,
    Real,
    Value,
    define,
    ms,
    op,
)
from opdialect.libraries.ms.gradients import safe_divisor, times_slope, wide_result, widened
from opdialect.libraries.ms.pointwise.signatures import floating, same_float, same_real
from opdialect.model.dtypes import ELEMENT_BYTES

_LN_2 = math.log(2)
_LN_10 = math.log(10)
_ERF_SLOPE = 2 / math.sqrt(math.pi)
_ERF_FLAT = 40
"""From here on, exp(-x * x / 2) is zero in every dtype."""

_SINC_SERIES = tuple((-1) ** k * 2 * k / math.factorial(2 * k + 1) for k in range(8, 0, -1))
"""The slope of sin(t) / t, divided by t, as a polynomial in t * t. The highest power is first."""
_SINC_SERIES_END = 0.25


def _same(input: Tensor) -> Tensor:
    return input


def _analytic(input: Tensor) -> Tensor:
    return Tensor(input.shape, floating(input.dtype))


def _real_function(input: Ordered) -> Tensor:
    return Tensor(input.shape, floating(input.dtype))


@ms.operator(has_class=False)
def cast(input: TensorOrNumber, dtype: DType) -> Tensor:
    """A copy with another dtype. Floats round towards zero; a real dtype takes the real part."""
    return Tensor(input.shape, dtype)


@ms.operator(has_class=False)
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """A copy with the dtype of `other`."""
    return Tensor(input.shape, other.dtype)


@ms.operator(differentiable=False, **INTERNAL)
def bitcast(input: Tensor, dtype: DType) -> Tensor:
    """A copy whose bits are read as another dtype of the same width. Any set bit is True."""
    require(
        ELEMENT_BYTES[dtype] == ELEMENT_BYTES[input.dtype],
        f"'dtype' must be as wide as {input.dtype}, got {dtype}",
    )
    return Tensor(input.shape, dtype)


@cast.gradient
@define("clone", _same, "A copy that shares no memory with the input.").gradient
def _(dout: Value) -> Value:
    return dout


@ms.operator
def neg(input: Numeric) -> Tensor:
    """Each element with its sign changed."""
    return input


@neg.gradient
def _(dout: Value) -> Value:
    return -dout


@define("abs", _same, "The magnitude of each element, in the input's dtype.").gradient
def _(input: Value, dout: Value) -> Value:
    return dout * op.sign(input)


@ms.operator(name="round", labels={"gradient_exceptions": ("decimals",)}, **INTERNAL)
def round_(input: Real, decimals: Annotated[int, Constraint(casts=("tensor",))] = 0) -> Tensor:
    """Rounds to `decimals` places, with halves going to the even neighbour."""
    return input


@ms.operator
def sign(input: Ordered) -> Tensor:
    """-1, 0 or 1, as each element is negative, zero or positive."""
    return input


@round_.gradient
@sign.gradient
@define("ceil", same_real, "Rounds up to a whole number.").gradient
@define("floor", same_real, "Rounds down to a whole number.").gradient
@define("trunc", same_real, "Rounds towards zero.").gradient
@define("inplace_floor", same_real, "`floor` in place.", function_name="floor_", **INPLACE).gradient
def _(dout: Value) -> Value:
    return op.zeros_like_ext(dout)


define("frac", same_float, "The signed fractional part.", function_name="frac_ext")


@define("square", _same, "Each element times itself.").gradient
def _(input: Value, dout: Value) -> Value:
    return dout * widened(input) * 2


@ms.operator
def sqrt(x: Tensor) -> Tensor:
    """The square root."""
    return _analytic(x)


@sqrt.gradient
def _(out: Value, dout: Value) -> Value:
    return dout / safe_divisor(dout, out * 2)


@define("rsqrt", _analytic, "One over the square root.").gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    return times_slope(dout, wide_result(op.rsqrt, input, out) * -0.5) / safe_divisor(dout, input)


@define("reciprocal", _analytic, "One over each element.", **INTERNAL).gradient
def _(input: Value, dout: Value) -> Value:
    x = safe_divisor(dout, op.abs(widened(input)))
    return -dout / x / x


@ms.operator(**INPLACE, **INTERNAL)
def inplace_exp(input: Inexact) -> Tensor:
    """`exp` in place."""
    return input


@inplace_exp.gradient
@define("exp", _analytic, "e to the power of each element.").gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    return times_slope(dout, wide_result(op.exp, input, out))


@define("exp2", _analytic, "2 to the power of each element.").gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    return times_slope(dout, wide_result(op.exp2, input, out) * _LN_2)


@define("expm1", _analytic, "exp(x) - 1, accurate near zero.").gradient
def _(input: Value, dout: Value) -> Value:
    # In two factors, since the whole slope may underflow where a huge cotangent brings it back.
    root = op.exp(widened(input) * 0.5)
    return times_slope(times_slope(dout, root), root)


_LOG_LABELS = {"cust_aicpu": "Log", "base": -1.0, "scale": 1.0, "shift": 0.0}


@define("log", _analytic, "The natural logarithm.", labels=_LOG_LABELS).gradient
def _(input: Value, dout: Value) -> Value:
    return dout / safe_divisor(dout, input)


@define("log2", _analytic, "The logarithm to base 2.", function_name="log2_ext").gradient
def _(input: Value, dout: Value) -> Value:
    return widened(dout) / safe_divisor(dout, input) / _LN_2


@define("log10", _analytic, "The logarithm to base 10.", function_name="log10_ext").gradient
def _(input: Value, dout: Value) -> Value:
    return widened(dout) / _LN_10 / safe_divisor(dout, input)


@define("log1p", _analytic, "log(1 + x), accurate near zero.").gradient
def _(input: Value, dout: Value) -> Value:
    return dout / safe_divisor(dout, widened(input) + 1)


@define("sin", _analytic, "The sine of angles in radians.").gradient
def _(input: Value, dout: Value) -> Value:
    return dout * op.cos(widened(input))


@define("cos", _analytic, "The cosine of angles in radians.").gradient
def _(input: Value, dout: Value) -> Value:
    return -dout * op.sin(widened(input))


@define("tan", _analytic, "The tangent of angles in radians.").gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    return dout * (op.square(wide_result(op.tan, input, out)) + 1)


def _sinc_slope_near_zero(x: Value) -> Value:
    angle = x * math.pi
    squared = angle * angle
    series = squared * _SINC_SERIES[0] + _SINC_SERIES[1]
    for coefficient in _SINC_SERIES[2:]:
        series = series * squared + coefficient
    return series * math.pi**2 * x


@define("sinc", _analytic, "sin(pi x) / (pi x), and 1 at zero.").gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    x = widened(input)
    # Whole turns come off exactly, before the product with pi rounds.
    cosine = op.cos((x - op.round(x * 0.5) * 2) * math.pi)
    # The two terms of the closed form cancel near zero.
    is_near = op.less(op.abs(x), _SINC_SERIES_END)
    far = (cosine - wide_result(op.sinc, input, out)) / op.select(is_near, 1, x)
    return dout * op.select(is_near, _sinc_slope_near_zero(op.select(is_near, x, 0)), far)


def _one_less_square(input: Value) -> Value:
    """1 - x * x, without the cancellation near 1 and -1."""
    x = widened(input)
    return (1 - x) * (1 + x)


def _one_plus_square(input: Value) -> tuple[Value, Value]:
    """1 + x * x as `scale * scale * rest`, where neither of the two can overflow."""
    size = op.abs(widened(input))
    scale = op.maximum(size, 1)
    return scale, op.square(op.minimum(size, 1) / scale) + 1


@define("asin_ext", _analytic, "The inverse sine, in radians.").gradient
def _(input: Value, dout: Value) -> Value:
    return dout * op.rsqrt(safe_divisor(dout, _one_less_square(input)))


@define("acos_ext", _analytic, "The inverse cosine, in radians.").gradient
def _(input: Value, dout: Value) -> Value:
    return -dout * op.rsqrt(safe_divisor(dout, _one_less_square(input)))


@define("atan_ext", _analytic, "The inverse tangent, in radians.").gradient
def _(input: Value, dout: Value) -> Value:
    scale, rest = _one_plus_square(input)
    return dout / rest / scale / scale


@define("sinh", _analytic, "The hyperbolic sine.").gradient
def _(input: Value, dout: Value) -> Value:
    return times_slope(dout, op.cosh(widened(input)))


@define("cosh", _analytic, "The hyperbolic cosine.").gradient
def _(input: Value, dout: Value) -> Value:
    return times_slope(dout, op.sinh(widened(input)))


@define("tanh", _analytic, "The hyperbolic tangent.").gradient
@define("inplace_tanh", same_float, "`tanh` in place.", function_name="tanh_", **INPLACE).gradient
def _(input: Value, dout: Value) -> Value:
    # Not `tanh_grad`: a result that has rounded to 1 no longer tells the slope.
    cosh = op.cosh(widened(input))
    return dout / cosh / cosh


@define("asinh_ext", _analytic, "The inverse hyperbolic sine.").gradient
def _(input: Value, dout: Value) -> Value:
    scale, rest = _one_plus_square(input)
    return dout * op.rsqrt(rest) / scale


@define("acosh_ext", _analytic, "The inverse hyperbolic cosine.").gradient
def _(input: Value, dout: Value) -> Value:
    x = widened(input)
    return dout / safe_divisor(dout, op.sqrt(x - 1) * op.sqrt(x + 1))


@define("atanh", _analytic, "The inverse hyperbolic tangent.").gradient
def _(input: Value, dout: Value) -> Value:
    return dout / safe_divisor(dout, _one_less_square(input))


def _times_bell(dout: Value, input: Value) -> Value:
    """`dout * exp(-x * x)`, in two factors as for `expm1`."""
    x = op.clamp_scalar(widened(input), -_ERF_FLAT, _ERF_FLAT)
    root = op.exp(x * x * -0.5)
    return dout * root * root


@define("erf", _real_function, "The error function.").gradient
def _(input: Value, dout: Value) -> Value:
    return _times_bell(dout, input) * _ERF_SLOPE


@define("erfc", _real_function, "1 - erf(x), accurate for large x.").gradient
def _(input: Value, dout: Value) -> Value:
    return _times_bell(dout, input) * -_ERF_SLOPE


@define("erfinv", _real_function, "The inverse of the error function.").gradient
@define("inplace_erfinv", same_float, "`erfinv` in place.", **INPLACE, **INTERNAL).gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    return times_slope(dout, op.exp(op.square(wide_result(op.erfinv, input, out))) / _ERF_SLOPE)


@ms.operator(differentiable=False)
def stop_gradient(input: Tensor) -> Tensor:
    """A copy through which no gradient flows."""
    # MindSpore has it too, but not in its YAML.
    return input
