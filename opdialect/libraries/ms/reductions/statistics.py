"""Variances, vector norms and histograms."""

import math
from typing import Annotated, TypeAlias

from opdialect.api import (
    Constraint,
    FloatTensor,
    IntTensor,
    Tensor,
    data_dependent,
    require,
)
from opdialect.libraries.ms.base import (
    Dims,
    FloatDType,
    IntOrTensor,
    Ints,
    Natural,
    NumberOrTensor,
    Ordered,
    Positive,
    Real,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.bodies import reduced_count
from opdialect.libraries.ms.gradients import is_half, widened
from opdialect.libraries.ms.reductions.ordering import shared_among_ties
from opdialect.libraries.ms.reductions.reduction import unreduced
from opdialect.libraries.ms.rules import reduced_shape, require_shape

Order: TypeAlias = Annotated[float, Constraint(casts=("int", "tensor"))]


def _statistic(input: Tensor, dim: Ints | None, keepdim: bool) -> Tensor:
    return Tensor(reduced_shape(input.shape, dim, keepdim), input.dtype)


def _half_deviations(input: Value, dim: Ints | None) -> Value:
    """Half of each element's distance from the mean. The whole of it may overflow."""
    halves = widened(input) * 0.5
    rough = halves - op.mean_ext(halves, dim, True)
    # Beside a large offset, the rounding of the mean is a large part of each deviation.
    return rough - op.mean_ext(rough, dim, True)


def _per_freedom(input: Value, dim: Ints | None, correction: int, dout: Value) -> Value:
    freedom = max(reduced_count(input.shape, dim) - correction, 0)
    return widened(unreduced(dout, input, dim)) / freedom


def _through_variance(input: Value, dim: Ints | None, correction: int, dout: Value) -> Value:
    return _half_deviations(input, dim) * (_per_freedom(input, dim, correction, dout) * 4)


def _through_std(input: Value, dim: Ints | None, correction: int, out: Value, dout: Value) -> Value:
    std = op.std(widened(input), dim, correction) if is_half(input) else out
    half_scores = _quotient(_half_deviations(input, dim), unreduced(std, input, dim))
    return half_scores * (_per_freedom(input, dim, correction, dout) * 2)


def _quotient(dividend: Value, divisor: Value) -> Value:
    """Zero where the divisor is: the subgradient that a norm takes at its kink."""
    return dividend / op.select(op.equal(divisor, 0), math.inf, divisor)


@ms.operator(has_function=False)
def var(
    input: FloatTensor, dim: Dims | None = None, correction: int = 1, keepdim: bool = False
) -> Tensor:
    """The sum of squared deviations over `dim`, divided by their number less `correction`."""
    return _statistic(input, dim, keepdim)


@var.gradient
def _(input: Value, dim: Ints | None, correction: int, dout: Value) -> Value:
    return _through_variance(input, dim, correction, dout)


@ms.operator(has_function=False)
def std(
    input: FloatTensor, dim: Dims | None = None, correction: int = 1, keepdim: bool = False
) -> Tensor:
    """The square root of `var`."""
    return _statistic(input, dim, keepdim)


@std.gradient
def _(input: Value, dim: Ints | None, correction: int, out: Value, dout: Value) -> Value:
    return _through_std(input, dim, correction, out, dout)


@ms.operator(has_function=False, results=("var", "mean"))
def var_mean(
    input: FloatTensor, dim: Dims | None = None, correction: IntOrTensor = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """The variance and the mean over `dim`."""
    statistic = _statistic(input, dim, keepdim)
    return statistic, statistic


@ms.operator(has_function=False, results=("std", "mean"))
def std_mean(
    input: FloatTensor, dim: Dims | None = None, correction: IntOrTensor = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean over `dim`."""
    statistic = _statistic(input, dim, keepdim)
    return statistic, statistic


def _norm(
    input: Tensor, order: float, dim: Ints | None, keepdim: bool, dtype: str | None
) -> Tensor:
    shape = reduced_shape(input.shape, dim, keepdim)
    if order < 0 or order == math.inf:
        require(
            reduced_count(input.shape, dim) > 0,
            f"'dim' covers no element, and the norm of order {order} needs one",
        )
    return Tensor(shape, dtype or input.dtype)


def _power(base: Value, exponent: float) -> Value:
    """1 where the base is zero, so that a factor of zero beside it gives no NaN."""
    return op.pow_tensor_scalar(op.select(op.equal(base, 0), 1, base), exponent)


def _through_norm(input: Value, order: float, dim: Ints | None, out: Value, dout: Value) -> Value:
    if order == 0:
        return op.zeros_like_ext(input)
    if order == 1:
        return op.sign(input) * unreduced(dout, input, dim)
    if abs(order) == math.inf:
        magnitudes = op.type_as(op.abs(input), out)
        return op.sign(input) * shared_among_ties(magnitudes, dim, out, dout)
    values, cotangent = widened(input), unreduced(dout, input, dim)
    length = unreduced(op.norm(values, order, dim) if is_half(out) else out, input, dim)
    if order == 2:
        return _quotient(values, length) * cotangent
    if 0 < order < 2:
        # These powers are nearer to 1 than their bases, whose ratio may underflow.
        slope = _power(op.abs(values), order - 1) / _power(length, order - 1)
    else:
        ratio = _quotient(op.abs(values), length)
        slope = _power(ratio, order - 1) * op.sign(ratio)
    return op.sign(values) * slope * cotangent


@ms.operator(has_function=False)
def norm(
    input: FloatTensor,
    p: Order = 2.0,
    dim: Dims | None = None,
    keepdim: bool = False,
    dtype: FloatDType | None = None,
) -> Tensor:
    """The `p`-norm over `dim`, or over everything. Order 0 counts what is not zero."""
    return _norm(input, p, dim, keepdim, dtype)


@norm.gradient
def _(input: Value, p: float, dim: Ints | None, out: Value, dout: Value) -> Value:
    return _through_norm(input, p, dim, out, dout)


@ms.operator(has_function=False)
def linalg_vector_norm(
    x: FloatTensor,
    ord: Order = 2,
    dim: Dims | None = None,
    keepdim: bool = False,
    dtype: FloatDType | None = None,
) -> Tensor:
    """The same as `norm`, with the argument names of the array API standard."""
    return _norm(x, ord, dim, keepdim, dtype)


@ms.operator
def histc_ext(
    input: Real,
    bins: Annotated[Positive, Constraint(casts=("tensor",))] = 100,
    min: NumberOrTensor = 0,
    max: NumberOrTensor = 0,
) -> Tensor:
    """Counts elements in equal bins from `min` to `max`; if those are equal, over all elements."""
    require(math.isfinite(max - min), f"'min' {min} and 'max' {max} must be finite")
    require(min <= max, f"'min' {min} must not be above 'max' {max}")
    return Tensor((bins,), input.dtype)


@histc_ext.gradient
def _(input: Value) -> Value:
    return op.zeros_like_ext(input)


@ms.operator
def bincount_ext(
    input: Annotated[IntTensor, Constraint(ranks=(1,))],
    weights: Ordered | None = None,
    minlength: Annotated[Natural, Constraint(casts=("tensor",))] = 0,
) -> Tensor:
    """How often each number from 0 on occurs, or the sum of its weights."""
    if weights is None:
        return Tensor((data_dependent(),), "int64")
    require_shape(weights, input.shape, "weights")
    return Tensor((data_dependent(),), "float32" if weights.dtype == "float32" else "float64")


@bincount_ext.gradient
def _(input: Value, weights: Value, dout: Value) -> tuple[None, Value]:
    return None, None if weights is None else op.index_select(dout, 0, op.cast(input, "int64"))
