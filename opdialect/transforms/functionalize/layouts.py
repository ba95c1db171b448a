"""How a tensor's elements lie in memory, which decides whether a reshape of it is a view."""

from collections.abc import Sequence
from enum import Enum
from math import prod
from typing import TypeGuard

from opdialect.model.spec import Shape

Ints = tuple[int, ...]


class Order(Enum):
    ROW_MAJOR = "row-major, without gaps"
    UNKNOWN = "only a run tells"


Layout = Order | Ints
"""A tensor of static shape that is not row-major has its strides, in elements."""


def is_static(shape: Shape) -> TypeGuard[Ints]:
    return shape is not None and all(isinstance(size, int) for size in shape)


def strides_of(layout: Layout, shape: Shape) -> Ints | None:
    if isinstance(layout, tuple):
        return layout
    if layout is Order.ROW_MAJOR and is_static(shape):
        return tuple([prod(shape[axis + 1 :]) for axis in range(len(shape))])
    return None


def strided(strides: Sequence[int], shape: Shape) -> Layout:
    if not is_static(shape):
        return Order.UNKNOWN
    runs = _runs(strides, shape)
    is_row_major = 0 in shape or not runs or runs == [(prod(shape), 1)]
    return Order.ROW_MAJOR if is_row_major else tuple(strides)


def reshaped_strides(strides: Ints, old: Ints, new: Ints) -> Ints | None:
    """None if no strides reach the elements in their new shape, so that NumPy copies them."""
    runs, found = _runs(strides, old), []
    size, stride = 1, 1
    for wanted in reversed(new):
        if size == 1 and runs:
            size, stride = runs.pop()
        if size % wanted:
            return None
        found.append(stride)
        size, stride = size // wanted, stride * wanted
    return tuple(found[::-1])


def _runs(strides: Sequence[int], shape: Ints) -> list[tuple[int, int]]:
    """The size and stride of each group of axes that one stride steps through."""
    runs: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides, strict=True):
        if size == 1:
            continue
        if runs and runs[-1][1] == size * stride:
            size *= runs.pop()[0]
        runs.append((size, stride))
    return runs


def runs_by_rows(layout: Layout) -> bool:
    """Whether its axes lie in memory in their own order, with or without gaps."""
    if isinstance(layout, Order):
        return layout is Order.ROW_MAJOR
    steps = [stride for stride in layout if stride]
    return steps == sorted(steps, reverse=True)


def may_overlap(strides: Sequence[int], shape: Sequence[int]) -> bool:
    """Whether two elements may lie at one place."""
    reach = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * (size - 1)
    return False
