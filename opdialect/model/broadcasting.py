"""Undoes broadcasting: the axes over which a gradient is summed to fit its argument."""

import operator
from collections.abc import Callable, Sequence

from opdialect.model.errors import OperatorError


class UndecidedAxes(Exception):
    """Only a run tells whether some axis was broadcast."""


def broadcast_axes(
    given: Sequence[object],
    shape: Sequence[object],
    argument: str = "an argument",
    are_equal: Callable[[object, object], bool | None] = operator.eq,
) -> tuple[int, ...]:
    """The axes of a gradient of shape `given` that `shape` lacks, or has with size 1.

    For symbolic sizes, `are_equal` gives None where it cannot tell.
    """
    added = len(given) - len(shape)
    if added < 0:
        raise _misfit(given, shape, argument)
    axes, is_decided = list(range(added)), True
    for axis, size in enumerate(shape, start=added):
        if is_same := are_equal(given[axis], size):
            continue
        is_one = are_equal(size, 1)
        if is_one:
            axes.append(axis)
        elif is_one is False and is_same is False:
            raise _misfit(given, shape, argument)
        elif is_one is None and given[axis] != 1:
            is_decided = False
    if not is_decided:
        raise UndecidedAxes
    return tuple(axes)


def _misfit(given: Sequence[object], shape: Sequence[object], argument: str) -> OperatorError:
    return OperatorError(f"its rule gives the shape {given} for {argument} of shape {shape}")
