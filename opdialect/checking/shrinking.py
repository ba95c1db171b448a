"""Makes a call as small as it can be while it still shows something."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from opdialect.checking.calls import (
    Call,
    edits,
    extent,
    map_tensors,
    replaced,
    shape_of,
    shapes_in,
    spec,
    tensors_in,
    with_item,
    without_item,
)
from opdialect.checking.search import Search
from opdialect.checking.spelling import is_default
from opdialect.model.spec import TensorSpec

_Shown = TypeVar("_Shown")

_TRIALS = 300
_REPAIR_STEPS = 12
_DTYPE_COSTS = {"float32": 0, "float64": 0.5, "int64": 0.5}
"""The plain dtypes. Any other costs 1."""


def shrink(
    search: Search, call: Call, shown: _Shown, show: Callable[[Call], _Shown | None]
) -> _Shown:
    """What the smallest call shows. `show` gets valid calls, and gives None if it sees nothing."""
    arguments, tried = search.draw.arguments, {repr(call)}

    def cost(call: Call) -> float:
        pairs = zip(arguments, call, strict=True)
        return sum(1 + _cost(value) for argument, value in pairs if not is_default(argument, value))

    def candidates(call: Call) -> Iterator[Call]:
        for at, argument in enumerate(arguments):
            if not argument.required or argument.optional:
                yield with_item(call, at, None if argument.required else argument.default)
        yield from _together(call)
        for at, value in enumerate(call):
            yield from (with_item(call, at, each) for each in edits(value, _simpler))

    pending = candidates(call)
    while len(tried) < _TRIALS and (candidate := next(pending, None)) is not None:
        candidate, verdict = search.repair(candidate, _REPAIR_STEPS)
        is_smaller = verdict.refusal is None and cost(candidate) < cost(call)
        if is_smaller and repr(candidate) not in tried:
            tried.add(repr(candidate))
            is_affordable = search.is_affordable(candidate, verdict, is_needed=True)
            if is_affordable and (smaller := show(candidate)) is not None:
                call, shown, pending = candidate, smaller, candidates(candidate)
    return shown


def _cost(value: Any) -> float:
    if type(value) is TensorSpec:
        shape = shape_of(value)
        dtype_cost = _DTYPE_COSTS.get(str(value.dtype), 1)
        return extent(shape) + len(shape) + 2 * shape.count(0) + dtype_cost
    if type(value) is tuple:
        return sum(1 + _cost(member) for member in value)
    if type(value) is int:
        return abs(value) / 4 + (value < 0) / 8
    return type(value) is float and value not in (0, 1)


def _together(call: Call) -> Iterator[Call]:
    """Changes to all tensors at once, which keep the ties between them."""
    shapes = shapes_in(call)
    rank = max(map(len, shapes), default=0)
    for axis in range(-rank, rank):
        yield map_tensors(call, partial(_without_axis, axis))
    for size in sorted({size for shape in shapes for size in shape}, reverse=True):
        yield from (replaced(call, size, smaller) for smaller in _simpler(size))
    for dtype in dict.fromkeys(tensor.dtype for tensor in tensors_in(call)):
        yield from (replaced(call, dtype, plain) for plain in _DTYPE_COSTS)


def _without_axis(axis: int, tensor: TensorSpec) -> TensorSpec:
    shape = shape_of(tensor)
    is_there = -len(shape) <= axis < len(shape)
    return spec(without_item(shape, axis % len(shape)), tensor.dtype) if is_there else tensor


def _simpler(part: Any) -> Iterator[Any]:
    if type(part) is tuple:
        yield from (without_item(part, at) for at in range(len(part)))
    elif type(part) is int:
        options = dict.fromkeys((1, 0, 2, -1, part // 2, part - 1, part + 1))
        yield from (each for each in options if abs(each) < abs(part) or each == 1 > part)
    elif type(part) is float and part != 1:
        yield 1.0
