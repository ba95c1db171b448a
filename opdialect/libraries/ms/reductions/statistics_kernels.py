"""Kernels of variances, vector norms and histograms."""

import math
from functools import partial

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.arrays import FLOAT64, Array, Ints, as_dtype, to_wide, widen
from opdialect.libraries.ms.kernels.moments import (
    Centred,
    centre,
    in_units,
    in_working_dtype,
    sum_of_squares,
)
from opdialect.libraries.ms.reductions.reduction_kernels import axes_or_all
from opdialect.model.errors import OperatorError
from opdialect.runtime.numpy.sums import wide_sum, wide_sums_at


def _result(kept: Array, axis: Ints | None, keepdim: bool, dtype: np.dtype) -> Array:
    """From a float64 statistic that has all its dimensions."""
    return as_dtype(kept if keepdim else kept.squeeze(axis), dtype)


def _spread(input: Array, dim: Ints | None, correction: int, keepdim: bool, is_root: bool) -> Array:
    """The variance, or with `is_root` the standard deviation."""
    axis = axes_or_all(input, dim)

    def moments(dtype: np.dtype) -> tuple[Centred, Array]:
        centred = centre(input, axis, dtype)
        return centred, sum_of_squares(centred.deviations, axis)

    (_, unit, _, terms), squares = in_working_dtype(moments, input, axis)
    variance = squares / float(max(terms - correction, 0))
    spread = np.sqrt(variance) * unit if is_root else variance * unit * unit
    return _result(spread, axis, keepdim, input.dtype)


@kernel
def var(input: Array, dim: Ints | None, correction: int, keepdim: bool) -> Array:
    return _spread(input, dim, correction, keepdim, is_root=False)


@kernel
def std(input: Array, dim: Ints | None, correction: int, keepdim: bool) -> Array:
    return _spread(input, dim, correction, keepdim, is_root=True)


def _length(input: Array, axis: Ints | None, dtype: np.dtype) -> Array:
    values, unit = in_units(input, axis, dtype)
    return np.sqrt(sum_of_squares(values, axis)) * unit


def _norm(input: Array, p: float, axis: Ints | None) -> Array:
    """Keeps the dimensions."""
    if p == 2:
        return in_working_dtype(partial(_length, input, axis), input, axis)
    if p == 0:
        return np.add.reduce(input != 0, axis, np.int64, keepdims=True)
    magnitudes = np.abs(widen(input))
    if p == 1:
        return wide_sum(magnitudes, axis, True)
    if 0 < p < 1:
        # Such powers are nearer to 1 than their bases.
        return wide_sum(to_wide(magnitudes) ** p, axis, True) ** (1 / p)
    extreme, start = (np.maximum, 0) if p > 0 else (np.minimum, np.inf)
    dominant = extreme.reduce(magnitudes, axis, keepdims=True, initial=start)
    if math.isinf(p):
        return dominant
    # Relative to the dominant element, no power is above 1, and one of them is 1.
    # The root then shrinks their rounding errors, unless the order is a fraction.
    bases = magnitudes if abs(p) >= 1 else to_wide(magnitudes)
    scale = np.where((dominant > 0) & (dominant < np.inf), dominant, 1).astype(bases.dtype)
    with np.errstate(over="ignore", divide="ignore"):
        return wide_sum((bases / scale) ** p, axis, True) ** (1 / p) * scale


@kernel
def norm(input: Array, p: float, dim: Ints | None, keepdim: bool, dtype: str | None) -> Array:
    axis = axes_or_all(input, dim)
    return _result(_norm(input, p, axis), axis, keepdim, np.dtype(dtype or input.dtype))


def _offsets_within(values: Array, low: float, high: float) -> Array:
    """How far above `low` each value from `low` to `high` is, in float64."""
    if values.dtype == FLOAT64:
        return values[(values >= low) & (values <= high)] - low
    # Integers subtract first, since float64 cannot tell large neighbours apart.
    limits = np.iinfo(values.dtype)
    first, last = max(math.ceil(low), limits.min), min(math.floor(high), limits.max)
    if first > last:
        return np.zeros(0)
    start, end = np.array([first, last], values.dtype)
    offsets = values[(values >= start) & (values <= end)] - start
    return offsets.view(f"u{values.itemsize}").astype(FLOAT64) + float(first - low)


@kernel
def histc_ext(input: Array, bins: int, low: float, high: float) -> Array:
    values = to_wide(input).ravel()
    if low == high and values.size:
        low, high = values.min().item(), values.max().item()
        if not math.isfinite(high - low):
            raise OperatorError(f"'input' runs from {low} to {high}, which bins cannot cover")
    offsets, width = _offsets_within(values, low, high), float(high - low)
    if not width:
        # Equal elements get a range of 1 to either side.
        offsets, width = offsets + 1, 2.0
    if math.isinf(width * bins):
        offsets, width = offsets / 2.0**64, width / 2.0**64
    offsets *= bins
    offsets /= width
    places = np.minimum(offsets.astype(np.intp), bins - 1)
    counts = np.bincount(places, None, bins)
    if input.dtype.kind in "iu" and (most := counts.max()) > np.iinfo(input.dtype).max:
        raise OperatorError(
            f"a count of {most} does not fit {input.dtype}; cast 'input' to a wider dtype"
        )
    return counts.astype(input.dtype)


def _sums_of_integers(places: Array, terms: Array, size: int) -> Array:
    """Exact, then rounded to float64. High and low 32 bits add up apart, so neither overflows."""
    high, low = np.divmod(terms.astype(f"{terms.dtype.kind}8"), 2**32)
    carry, low = np.divmod(wide_sums_at(places, low, size), 2**32)
    return (wide_sums_at(places, high, size) + carry) * 2.0**32 + low


@kernel
def bincount_ext(input: Array, weights: Array | None, minlength: int) -> Array:
    numbers = input.astype(np.intp, copy=False)
    if numbers.size and (least := numbers.min()) < 0:
        raise OperatorError(f"'input' must not be negative, got {least}")
    if weights is None:
        return np.bincount(numbers, None, minlength)
    if weights.dtype.kind in "iu" and weights.itemsize > 2:
        return _sums_of_integers(numbers, weights, max(minlength, int(numbers.max(initial=-1)) + 1))
    sums = np.bincount(numbers, weights.astype(np.float64, copy=False), minlength)
    return sums.astype(np.float32 if weights.dtype == np.float32 else np.float64, copy=False)
