"""Arithmetic with a factor, with a number or in place, and in log space."""

import math

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import as_dtype, is_nan, rounded_like, scaled
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.pointwise.signatures import floating
from opdialect.model.dtypes import INTEGERS

_LN_2 = math.log(2)


@op.add_ext.body
def _(input: Value, other: Value, alpha: float) -> Value:
    return input + other if alpha == 1 else rounded_like(input + scaled(other, alpha), input)


@op.sub_ext.body
def _(input: Value, other: Value, alpha: float) -> Value:
    return input - other if alpha == 1 else rounded_like(input - scaled(other, alpha), input)


@op.inplace_add_ext.body
def _(input: Value, other: Value, alpha: float) -> Value:
    return op.add_ext(input, other, alpha)


@op.inplace_sub_ext.body
def _(input: Value, other: Value, alpha: float) -> Value:
    return op.sub_ext(input, other, alpha)


def _wrapped(number: float, integers: Value) -> Value:
    """In the dtype of `integers`, which need not hold it, since their sums wrap round."""
    return scaled(op.new_ones(integers, ()), number)


@op.inplace_adds_ext.body
def _(input: Value, other: float, alpha: float) -> Value:
    if input.dtype in INTEGERS:
        return op.add_ext(input, _wrapped(other, input), alpha)
    return op.add_ext(input, other, alpha)


@op.inplace_sub_scalar.body
def _(input: Value, other: float, alpha: float) -> Value:
    if input.dtype in INTEGERS:
        return op.sub_ext(input, _wrapped(other, input), alpha)
    return op.sub_ext(input, other, alpha)


@op.muls.body
@op.inplace_mul.body
@op.inplace_muls.body
def _(input: Value, other: Value) -> Value:
    return input * other


@op.pow_tensor_scalar.body
def _(input: Value, exponent: float) -> Value:
    if input.dtype in ("float32", "float64"):
        if exponent == 2:
            return input * input
        if exponent == 3:
            return input * input * input
        if exponent == 0.5:
            return op.sqrt(input)
    return input**exponent


@op.pow_scalar_tensor.body
def _(input: float, exponent: Value) -> Value:
    return input**exponent


@op.logaddexp.body
def _(input: Value, other: Value) -> Value:
    x, y = widened(input), widened(other)
    # The difference of equal infinities would be NaN.
    excess = op.select(x == y, _LN_2, op.log1p(op.exp(-op.abs(x - y))))
    return rounded_like(op.maximum(x, y) + excess, input)


def _xlogy(x: Value, y: Value, dtype: str) -> Value:
    """Each of the two is a tensor or a number."""
    x, y = in_float64(x), in_float64(y)
    product = op.select((x == 0) & ~is_nan(y), 0, x * op.log(y))
    return as_dtype(product, floating(dtype))


@op.xlogy.body
@op.xlogy_scalar_other.body
def _(input: Value, other: Value) -> Value:
    return _xlogy(input, other, input.dtype)


@op.xlogy_scalar_self.body
def _(input: float, other: Value) -> Value:
    return _xlogy(input, other, other.dtype)
