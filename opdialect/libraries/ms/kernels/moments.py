"""Deviations from the mean and sums of squares, in float64, for statistics and normalisations.

Float64 holds the square of any narrower float. Float64 values whose own squares would overflow or
underflow are first divided by a power of two, their *unit*, which rounds nothing.
"""

from typing import NamedTuple

import numpy as np

from opdialect.libraries.ms.kernels.accumulation import wide_sum_of_products
from opdialect.libraries.ms.kernels.arrays import FLOAT64, Array, Ints
from opdialect.runtime.sums import wide_sum

_LARGEST_PLAIN = 2.0**400
_LARGE_UNIT = 2.0**600


def in_units(input: Array, axis: Ints | None) -> tuple[Array, Array | float]:
    """A float64 copy that is safe to square, and the unit of each slice along `axis`."""
    values = input.astype(FLOAT64)
    if input.dtype != FLOAT64:
        return values, 1.0
    greatest = np.maximum.reduce(input, axis, keepdims=True, initial=0)
    peak = np.maximum(greatest, -np.minimum.reduce(input, axis, keepdims=True, initial=0))
    is_huge, is_tiny = peak > _LARGEST_PLAIN, peak < 1 / _LARGEST_PLAIN
    if not np.count_nonzero(is_huge | is_tiny):
        return values, 1.0
    unit = np.where(is_huge, _LARGE_UNIT, np.where(is_tiny, 1 / _LARGE_UNIT, 1.0))
    values /= unit
    return values, unit


class Centred(NamedTuple):
    deviations: Array
    """A new array, in units."""
    unit: Array | float
    mean: Array
    """With the dimensions kept. That of no elements is 0."""
    terms: int
    """How many elements each mean covers."""


def centre(input: Array, axis: Ints | None) -> Centred:
    deviations, unit = in_units(input, axis)
    total = wide_sum(deviations, axis, True)
    terms = input.size // (total.size or 1)
    mean = total / (terms or 1)
    deviations -= mean
    if input.dtype == FLOAT64:
        # Beside a large offset, the rounding of the mean is a large part of each deviation.
        deviations -= wide_sum(deviations, axis, True) / (terms or 1)
        mean = mean * unit
    return Centred(deviations, unit, mean, terms)


def sum_of_squares(values: Array, axis: Ints | None) -> Array:
    """Keeps the summed dimensions."""
    return wide_sum_of_products(values, values, axis)
