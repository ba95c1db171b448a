"""Sorting and searching. Both work on all positions at once, as `linalg` needs."""

from collections.abc import Callable, Sequence
from typing import Any

from opdialect.transforms.lower_linalg.conversions import convert, widened
from opdialect.transforms.lower_linalg.emitter import INDEX, Emitter
from opdialect.transforms.lower_linalg.forms.positions import checked_positions
from opdialect.transforms.lower_linalg.loops import loop_while, refined
from opdialect.transforms.lower_linalg.reshaping import replaced
from opdialect.transforms.lower_linalg.scalars import (
    Int,
    Number,
    Scalar,
    Truth,
    equal,
    is_nan,
    minimum,
    negated,
    select,
)
from opdialect.transforms.lower_linalg.tensors import (
    Shape,
    Tensor,
    filled,
    mapped,
    tabulate,
    turns,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers

Position = Sequence[Int]


def precedes(left: Scalar, right: Scalar) -> Any:
    """The order of sorting, in which NaN comes last."""
    left, right = widened(left), widened(right)
    return (left < right) | (is_nan(right) & negated(is_nan(left)))


def stable_order(
    emit: Emitter, shape: Shape, axis: int, is_before: Callable[[Position, Position], Truth]
) -> Tensor:
    """The positions along `axis` in sorted order, by a bitonic network.

    All its comparisons put the lesser first, so a length need not be a power of two: what is past
    the end counts as greatest, and stays there.
    """
    length = shape[axis]
    unsorted = tabulate(emit, shape, "int64", lambda *position: position[axis])
    if 0 in shape or length == 1:
        return unsorted

    def exchange(width: Scalar, gap: Scalar, order: Callable[..., Scalar]) -> list[Any]:
        """Each run of `width` is merged by a mirrored exchange, and then by ever nearer ones."""

        def winner(*position: Scalar) -> Number:
            own, at = order(position), position[axis]
            partner = at ^ mask
            other = order(replaced(position, axis, select(partner < length, partner, at)))
            ours, theirs = (replaced(position, axis, convert(x, INDEX)) for x in (own, other))
            is_lesser = is_before(ours, theirs) | (negated(is_before(theirs, ours)) & (own < other))
            return select(equal(is_lesser, at < partner), own, other)

        mask, is_merged = select(equal(gap * 2, width), width - 1, gap), equal(gap, 1)
        next_sizes = select(is_merged, width * 2, width), select(is_merged, width, gap >> 1)
        return [*next_sizes, tabulate(emit, shape, "int64", winner)]

    return refined(emit, unsorted, [2, 1], lambda width, _: width < length * 2, exchange)


def first_where(emit: Emitter, length: Int, holds: Callable[[Scalar], Truth]) -> Any:
    """By bisection, the first position from which on `holds` is true, or else `length`."""

    def halve(low: Scalar, high: Scalar) -> list[Any]:
        middle = (low + high) >> 1
        is_past = holds(middle)
        return [select(is_past, low, middle + 1), select(is_past, middle, high)]

    return loop_while(emit, [0, length], lambda low, high: low < high, halve)[0]


@lowers("argsort")
def _argsort(use: Use, input: Tensor, dim: int, descending: bool) -> Tensor:
    def is_before(first: Position, second: Position) -> Truth:
        left, right = input[first], input[second]
        return precedes(right, left) if descending else precedes(left, right)

    if not input.rank:
        return filled(use.emit, (), "int64", 0)
    return stable_order(use.emit, input.shape, dim % input.rank, is_before)


@lowers("searchsorted")
def _search(
    use: Use, sorted_sequence: Tensor, values: Tensor, sorter: Tensor | None, right: bool
) -> Tensor:
    rows, length = sorted_sequence, sorted_sequence.shape[-1]
    dtype = _comparable(rows.dtype, values.dtype)
    place = sorter and checked_positions(sorter, length, "sorter")

    def position_of(value: Scalar) -> Number:
        row = turns(use.emit, rows.rank - 1)

        def is_past(at: Scalar) -> Truth:
            at = minimum(at, length - 1)
            found = rows[(*row, place(sorter[(*row, at)]) if sorter and place else at)]
            element, wanted = convert(found, dtype), convert(value, dtype)
            return precedes(wanted, element) if right else negated(precedes(element, wanted))

        return first_where(use.emit, length, is_past)

    return mapped(values, use.dtype, position_of)


def _comparable(left: str, right: str) -> str:
    """As NumPy compares them, where a narrow float does not win over a wide integer."""
    if left == right:
        return left
    are_exact = "float" not in left + right and "uint64" not in (left, right)
    return "int64" if are_exact else "float64"
