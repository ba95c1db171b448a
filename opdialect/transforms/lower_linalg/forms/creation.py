"""Tensors from numbers alone."""

from collections.abc import Sequence
from fractions import Fraction
from math import lcm

from opdialect.model.dtypes import INTEGERS
from opdialect.transforms.lower_linalg.calculations import is_computed, sample_of
from opdialect.transforms.lower_linalg.conversions import as_scalar, convert, require_storable
from opdialect.transforms.lower_linalg.elementary import is_inf
from opdialect.transforms.lower_linalg.emitter import CannotLower
from opdialect.transforms.lower_linalg.forms.maps import stored
from opdialect.transforms.lower_linalg.scalars import Int, Number, Scalar, equal, select
from opdialect.transforms.lower_linalg.tensors import Tensor, from_elements, tabulate
from opdialect.transforms.lower_linalg.uses import Use, lowers


@lowers("fill_scalar", computed=("fill_value",))
def _fill(use: Use, fill_value: Number) -> Tensor:
    return stored(use.emit, "fill_value", fill_value, use.shape, use.dtype)


@lowers("tuple_to_tensor", computed=("input_tuple",))
def _listed(use: Use, input_tuple: Sequence[Number]) -> Tensor:
    for number in input_tuple:
        require_storable(use.emit, "input_tuple", number, use.dtype)
    return from_elements(use.emit, use.shape, use.dtype, input_tuple)


@lowers("arange", computed=("start", "end", "step"))
def _arange(use: Use, start: Number, end: Number, step: Number) -> Tensor:
    has_float = any(isinstance(sample_of(each), float) for each in (start, end, step))
    dtype = "float64" if has_float and use.dtype not in INTEGERS else "int64"

    def point(at: Scalar) -> Number:
        return convert(at, dtype) * convert(step, dtype) + convert(start, dtype)

    return tabulate(use.emit, use.shape, use.dtype, point)


@lowers("lin_space_ext", computed=("start", "end", "steps"))
def _evenly_spaced(use: Use, start: Number, end: Number, steps: Int) -> Tensor:
    if use.dtype in INTEGERS:
        return _whole_points(use, start, end, steps)

    def point(at: Scalar) -> Number:
        first, last, gaps = (as_scalar(use.emit, x, "float64") for x in (start, end, steps - 1))
        step = (last - first) / gaps
        step = select(is_inf(step), last / gaps - first / gaps, step)
        # Each half is measured from its own end, so that a small end is not lost beside a large.
        is_early = at < (steps + 1) // 2
        count, origin = select(is_early, at, at - (steps - 1)), select(is_early, first, last)
        return select(equal(count, 0), origin, convert(count, "float64") * step + origin)

    return tabulate(use.emit, use.shape, use.dtype, point)


def _whole_points(use: Use, start: Number, end: Number, steps: Int) -> Tensor:
    """Each point is an exact fraction, truncated. In floats, 3 could come out as 2.99999."""
    if isinstance(start, Scalar) or isinstance(end, Scalar) or is_computed(steps):
        raise CannotLower("only a run tells its points, which must be exact integers")
    assert isinstance(steps, int)
    first, step = Fraction(start), (Fraction(end) - Fraction(start)) / max(steps - 1, 1)
    denominator = lcm(first.denominator, step.denominator)
    if (abs(int(start)) + abs(int(end)) + 2) * denominator >= 2**62:
        points = [int(first + at * step) for at in range(steps)]
        return from_elements(use.emit, use.shape, use.dtype, points)

    def point(at: Scalar) -> Number:
        numerator = convert(at, "int64") * int(step * denominator) + int(first * denominator)
        magnitude = abs(numerator) // denominator
        return select(numerator < 0, -magnitude, magnitude)

    return tabulate(use.emit, use.shape, use.dtype, point)
