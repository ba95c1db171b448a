"""Variances and vector norms."""

import math

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import as_dtype, greatest, reduced_count
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.reductions.moments import centred, in_units, times_unit
from opdialect.libraries.ms.rules import reduced_shape


def _statistic(kept: Value, input: Value, dim: Ints | None, keepdim: bool, dtype: str) -> Value:
    """From a statistic that has all its dimensions."""
    return op.reshape(as_dtype(kept, dtype), reduced_shape(input.shape, dim, keepdim))


def _variance(input: Value, dim: Ints | None, correction: int) -> tuple[Value, Value]:
    """In units, and then the unit."""
    deviations, unit, _ = centred(input, dim)
    freedom = max(reduced_count(input.shape, dim) - correction, 0)
    return op.sum_ext(deviations * deviations, dim, True) / freedom, unit


@op.var.body
def _(input: Value, dim: Ints | None, correction: int, keepdim: bool) -> Value:
    variance, unit = _variance(input, dim, correction)
    return _statistic(
        times_unit(times_unit(variance, unit), unit), input, dim, keepdim, input.dtype
    )


def _root(value: Value) -> Value:
    """The square root, with the subgradient 0 at 0."""
    return op.select(value == 0, 0, op.sqrt(value))


@op.std.body
def _(input: Value, dim: Ints | None, correction: int, keepdim: bool) -> Value:
    variance, unit = _variance(input, dim, correction)
    return _statistic(times_unit(_root(variance), unit), input, dim, keepdim, input.dtype)


@op.var_mean.body
def _(input: Value, dim: Ints | None, correction: int, keepdim: bool) -> tuple[Value, Value]:
    return op.var(input, dim, correction, keepdim), op.mean_ext(input, dim, keepdim)


@op.std_mean.body
def _(input: Value, dim: Ints | None, correction: int, keepdim: bool) -> tuple[Value, Value]:
    return op.std(input, dim, correction, keepdim), op.mean_ext(input, dim, keepdim)


def _norm(input: Value, p: float, dim: Ints | None) -> Value:
    """Keeps the dimensions."""
    if p == 0:
        return op.sum_ext(input != 0, dim, True)
    if p == 2:
        values, unit = in_units(input, dim)
        return times_unit(_root(op.sum_ext(values * values, dim, True)), unit)
    magnitudes, axes = op.abs(in_float64(input)), () if dim is None else dim
    if p == 1:
        return op.sum_ext(magnitudes, dim, True)
    if p == math.inf:
        return op.reduce_max(magnitudes, axes, True)
    if p == -math.inf:
        return op.reduce_min(magnitudes, axes, True)
    if 0 < p < 1:
        # Such powers are nearer to 1 than their bases.
        return op.sum_ext(magnitudes**p, dim, True) ** (1 / p)
    # Relative to the dominant element, no power is above 1, and one of them is 1.
    dominant = greatest(magnitudes, dim) if p > 0 else -greatest(-magnitudes, dim)
    scale = op.select((dominant > 0) & (dominant < math.inf), dominant, 1)
    return op.sum_ext((magnitudes / scale) ** p, dim, True) ** (1 / p) * scale


@op.norm.body
def _(input: Value, p: float, dim: Ints | None, keepdim: bool, dtype: str | None) -> Value:
    return _statistic(_norm(input, p, dim), input, dim, keepdim, dtype or input.dtype)


@op.linalg_vector_norm.body
def _(x: Value, ord: float, dim: Ints | None, keepdim: bool, dtype: str | None) -> Value:
    return op.norm(x, ord, dim, keepdim, dtype)
