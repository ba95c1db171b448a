"""Deviations from the mean and sums of squares, for statistics and normalisations.

Float64 holds the square of any narrower float. Float64 values whose own squares would overflow or
underflow are first divided by a power of two, their *unit*, which rounds nothing.
"""

from collections.abc import Callable
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np

from opdialect.libraries.ms.kernels.accumulation import wide_sum_of_products
from opdialect.libraries.ms.kernels.arrays import FLOAT32, FLOAT64, Array, Ints, as_dtype
from opdialect.runtime.numpy.sums import wide_sum

_Result = TypeVar("_Result")

_LARGEST_PLAIN = 2.0**400
_LARGE_UNIT = 2.0**600

_LONG_AXIS = 256
"""Statistics of so many terms are about twice as fast in float32."""


def in_working_dtype(
    compute: Callable[[np.dtype], _Result], x: Array, axis: Ints | None
) -> _Result:
    """Calls `compute` with the dtype in which to work on the statistics of `x` along `axis`.

    That is float64, except for long axes of float32 on which no step leaves the range.
    """
    if x.dtype is FLOAT32 and x.size >= _LONG_AXIS and _terms(x, axis) >= _LONG_AXIS:
        try:
            with np.errstate(over="raise", under="raise"):
                return compute(FLOAT32)
        except FloatingPointError:
            pass
    return compute(FLOAT64)


def _terms(x: Array, axis: Ints | None) -> int:
    return x.size if axis is None else prod([x.shape[each] for each in axis])


def in_units(input: Array, axis: Ints | None, dtype: np.dtype) -> tuple[Array, Array | float]:
    """`input` in `dtype` and safe to square, and the unit of each slice along `axis`."""
    if input.dtype != FLOAT64:
        return as_dtype(input, dtype), 1.0
    greatest = np.maximum.reduce(input, axis, keepdims=True, initial=0)
    peak = np.maximum(greatest, -np.minimum.reduce(input, axis, keepdims=True, initial=0))
    is_huge, is_tiny = peak > _LARGEST_PLAIN, peak < 1 / _LARGEST_PLAIN
    if not np.count_nonzero(is_huge | is_tiny):
        return input, 1.0
    unit = np.where(is_huge, _LARGE_UNIT, np.where(is_tiny, 1 / _LARGE_UNIT, 1.0))
    return input / unit, unit


class Centred(NamedTuple):
    deviations: Array
    """A new array, in units."""
    unit: Array | float
    mean: Array
    """In float64, with the dimensions kept. That of no elements is 0."""
    terms: int
    """How many elements each mean covers."""


def centre(input: Array, axis: Ints | None, dtype: np.dtype) -> Centred:
    values, unit = in_units(input, axis, dtype)
    total = wide_sum(values, axis, True)
    terms = input.size // (total.size or 1)
    mean = as_dtype(total / (terms or 1), dtype)
    deviations = values - mean
    if input.dtype == dtype:
        # Beside a large offset, the rounding of the mean is a large part of each deviation.
        rest = wide_sum(deviations, axis, True) / (terms or 1)
        deviations -= as_dtype(rest, dtype)
        mean = (mean + rest) * unit
    return Centred(deviations, unit, mean, terms)


def sum_of_squares(values: Array, axis: Ints | None) -> Array:
    """In float64. Keeps the summed dimensions."""
    return wide_sum_of_products(values, values, axis)
