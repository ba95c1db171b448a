"""Filling, limiting and blending, from `select`."""

import math

from opdialect.api import promote
from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import as_dtype, is_exact, is_nan, rounded_like
from opdialect.libraries.ms.gradients import in_float64
from opdialect.model.dtypes import FLOATS
from opdialect.model.scalars import FLOAT_FORMATS

_LARGEST = {dtype: FLOAT_FORMATS[dtype].largest for dtype in FLOATS}


@op.select_v2.body
def _(condition: Value, input: Value, other: Value) -> Value:
    dtype = promote(input.dtype, other.dtype)
    return op.select(condition, op.cast(input, dtype), op.cast(other, dtype))


@op.masked_fill.body
def _(input_x: Value, mask: Value, value: Value) -> Value:
    return op.select(mask, op.cast(value, input_x.dtype), input_x)


@op.inplace_masked_fill_tensor.body
@op.inplace_masked_fill_scalar.body
def _(input: Value, mask: Value, value: Value) -> Value:
    return op.masked_fill(input, mask, value)


@op.inplace_fill_tensor.body
@op.inplace_fill_scalar.body
def _(input: Value, value: Value) -> Value:
    return op.inplace_copy(input, op.cast(value, input.dtype))


@op.inplace_zero.body
def _(input: Value) -> Value:
    return op.inplace_fill_scalar(input, 0)


def _clamped(x: Value, low: Value, high: Value) -> Value:
    """An element that equals a bound is itself the result, with its sign and its gradient."""
    if low is not None:
        x = op.select(x >= low, x, op.maximum(x, low))
    if high is not None:
        x = op.select(x <= high, x, op.minimum(x, high))
    return x


@op.clamp_scalar.body
def _(input: Value, min: float | None, max: float | None) -> Value:
    dtype = input.dtype
    for bound in (min, max):
        if bound is not None:
            dtype = promote(dtype, bound)
    return _clamped(as_dtype(input, dtype), min, max)


@op.clamp_tensor.body
def _(input: Value, min: Value, max: Value) -> Value:
    return _clamped(input, min, max)


@op.inplace_clamp_scalar.body
def _(input: Value, min: float | None, max: float | None) -> Value:
    return op.clamp_scalar(input, min, max)


@op.inplace_clamp_tensor.body
def _(input: Value, min: Value, max: Value) -> Value:
    return op.clamp_tensor(input, min, max)


@op.nan_to_num.body
def _(input: Value, nan: float | None, posinf: float | None, neginf: float | None) -> Value:
    if is_exact(input):
        return input
    largest = _LARGEST[input.dtype]
    result = op.select(is_nan(input), 0.0 if nan is None else nan, input)
    result = op.select(input == math.inf, largest if posinf is None else posinf, result)
    return op.select(input == -math.inf, -largest if neginf is None else neginf, result)


@op.lerp.body
@op.lerp_scalar.body
def _(input: Value, end: Value, weight: Value) -> Value:
    first, last, share = in_float64(input), in_float64(end), in_float64(weight)
    # Going from the nearer end gives both ends exactly.
    is_near_first = share < 0.5
    origin, step = op.select(is_near_first, first, last), op.select(is_near_first, share, share - 1)
    blend = (last - first) * step + origin
    if input.dtype != "float64":
        return rounded_like(blend, input)
    # Where a step overflows, the values are so large that halving them loses nothing.
    half = (last * 0.5 - first * 0.5) * step + origin * 0.5
    return op.select(op.isfinite(blend), blend, half * 2)
