"""Deviations from the mean and mean squares, for the bodies of statistics and normalisations.

Float64 holds the square of any narrower float. Float64 values whose own squares would overflow or
underflow are first divided by a power of two, their *unit*, which rounds nothing. Narrower values
need none, and have None as their unit. All statistics keep the reduced dimensions.
"""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import greatest, reduced_count
from opdialect.libraries.ms.gradients import in_float64

_LARGEST_PLAIN = 2.0**400
_LARGE_UNIT = 2.0**600


def in_units(x: Value, dims: Ints | None) -> tuple[Value, Value]:
    """`x` in float64 and safe to square, and the unit of each slice."""
    if x.dtype != "float64":
        return in_float64(x), None
    peak = greatest(op.abs(x), dims)
    unit = op.select(peak > _LARGEST_PLAIN, _LARGE_UNIT, op.ones_like_ext(peak))
    unit = op.select(peak < 1 / _LARGEST_PLAIN, 1 / _LARGE_UNIT, unit)
    return x / unit, unit


def times_unit(value: Value, unit: Value) -> Value:
    return value if unit is None else value * unit


def per_unit(value: Value, unit: Value) -> Value:
    return value if unit is None else value / unit


def average(values: Value, dims: Ints | None) -> Value:
    """The mean, but 0 for no elements."""
    return op.sum_ext(values, dims, True) / max(reduced_count(values.shape, dims), 1)


def centred(x: Value, dims: Ints | None) -> tuple[Value, Value, Value]:
    """The deviations in units, their unit, and the mean."""
    values, unit = in_units(x, dims)
    mean = average(values, dims)
    deviations = values - mean
    if unit is None:
        return deviations, unit, mean
    # Beside a large offset, the rounding of the mean is a large part of each deviation.
    rest = average(deviations, dims)
    return deviations - rest, unit, (mean + rest) * unit


def inverse_root(mean_square: Value, eps: float, unit: Value) -> Value:
    """1 / sqrt(mean_square + eps). All are in units but `eps`."""
    if unit is None:
        return op.rsqrt(mean_square + eps)
    margin = eps / unit / unit
    # In units, `eps` may leave the range. That matters only where it is all that counts.
    is_eps_alone = op.isinf(margin) | (mean_square == 0)
    return op.select(is_eps_alone, op.rsqrt(in_float64(eps)) * unit, op.rsqrt(mean_square + margin))
