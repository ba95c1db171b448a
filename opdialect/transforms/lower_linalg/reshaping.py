"""Tensors with the same elements in other places: reshapes, transposes, slices and padding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from xdsl.dialects import builtin, tensor
from xdsl.ir import Attribute, Block

from opdialect.transforms.lower_linalg.conversions import convert
from opdialect.transforms.lower_linalg.emitter import ELEMENTS, INDEX, i64_attribute, segment_sizes
from opdialect.transforms.lower_linalg.scalars import (
    Int,
    Number,
    Scalar,
    clamp,
    formula_of,
    maximum,
    minimum,
    product,
    ssa,
)
from opdialect.transforms.lower_linalg.tensors import (
    Access,
    Shape,
    Tensor,
    dynamic_sizes,
    empty,
    filled,
    generic,
    pointwise,
    static_sizes,
    tensor_type,
    whole,
)


def replaced(items: Sequence[Any], at: int, *new: Any) -> tuple[Any, ...]:
    return (*items[:at], *new, *items[at + 1 :])


def reshaped(source: Tensor, shape: Shape) -> Tensor:
    """Collapses groups of dimensions and expands them again, which engines can see through."""
    emit = source.emit
    if source.shape == shape:
        return source
    if 0 in shape or 0 in source.shape:
        return empty(emit, shape, source.dtype)
    if source.filler is not None:
        return filled(emit, shape, source.dtype, source.filler)
    if not shape or not source.shape:
        # xDSL's verifier refuses to collapse to rank 0, and to expand from it.
        only = Access(source.with_shape((1,) * source.rank), (None,) * source.rank)
        target = whole(empty(emit, shape, source.dtype))
        result = generic(len(shape), [only], target, lambda element, _: element)
    else:
        before, after = zip(*_matching_groups(source.shape, shape), strict=True)
        result = _expanded(_collapsed(source, before), shape, after)
    return replace(result, elements=source.elements)


def flattened(source: Tensor) -> Tensor:
    return reshaped(source, (source.size,))


def _matching_groups(old: Shape, new: Shape) -> Iterator[tuple[range, range]]:
    """Runs of dimensions, as short as can be, whose sizes are known to have equal products."""
    first, second = 0, 0
    while (lengths := _shortest_match(old[first:-1], new[second:-1])) is not None:
        yield range(first, first + lengths[0]), range(second, second + lengths[1])
        first, second = first + lengths[0], second + lengths[1]
    yield range(first, len(old)), range(second, len(new))


def _shortest_match(old: Shape, new: Shape) -> tuple[int, int] | None:
    lengths: dict[Any, int] = {}
    for length, total in enumerate(_running_products(new), 1):
        lengths.setdefault(total, length)
    for length, total in enumerate(_running_products(old), 1):
        if total in lengths:
            return length, lengths[total]
    return None


def _running_products(shape: Shape) -> Iterator[Any]:
    total = 1
    for size in shape:
        total = total * formula_of(size)
        yield total


def _collapsed(source: Tensor, groups: Sequence[range]) -> Tensor:
    if len(groups) == source.rank:
        return source
    shape = tuple([product(source.shape[axis] for axis in group) for group in groups])
    (value,) = source.emit.add(
        tensor.CollapseShapeOp,
        [source.value],
        [tensor_type(shape, source.dtype)],
        reassociation=_reassociation(*groups),
    )
    return Tensor(source.emit, value, shape, source.dtype)


def _expanded(source: Tensor, shape: Shape, groups: Sequence[range]) -> Tensor:
    source = source.with_shape(tuple([product(shape[axis] for axis in each) for each in groups]))
    if len(shape) == source.rank:
        return source
    (value,) = source.emit.add(
        tensor.ExpandShapeOp,
        [source.value, *dynamic_sizes(shape)],
        [tensor_type(shape, source.dtype)],
        reassociation=_reassociation(*groups),
        static_output_shape=_static(shape),
    )
    return Tensor(source.emit, value, shape, source.dtype)


@cache
def _reassociation(*groups: range) -> Attribute:
    return builtin.ArrayAttr(builtin.ArrayAttr(map(i64_attribute, group)) for group in groups)


def _static(sizes: Sequence[Int]) -> Attribute:
    return builtin.DenseArrayBase.from_list(builtin.i64, static_sizes(sizes))


def transposed(source: Tensor, order: Sequence[int]) -> Tensor:
    """Dimension `i` of the result is dimension `order[i]` of `source`."""
    shape = tuple([source.shape[axis] for axis in order])
    moved = [axis for axis in order if source.shape[axis] != 1]
    if moved == sorted(moved) or source.filler is not None:
        return reshaped(source, shape)
    access = Access(source, tuple([order.index(axis) for axis in range(source.rank)]))
    target = empty(source.emit, shape, source.dtype)
    return generic(source.rank, [access], whole(target), lambda element, _: element)


def sliced(
    source: Tensor, starts: Sequence[Int], shape: Shape, steps: Sequence[Int] = ()
) -> Tensor:
    """The slice must lie inside `source`."""
    emit, steps = source.emit, steps or (1,) * source.rank
    if shape == source.shape:
        return source
    if 0 in shape or 0 in source.shape:
        return empty(emit, shape, source.dtype)
    if source.filler is not None:
        return filled(emit, shape, source.dtype, source.filler)
    # Along a size of 1 any step will do, and a huge one would overflow.
    steps = [1 if size == 1 else step for size, step in zip(shape, steps, strict=True)]
    computed = [*map(dynamic_sizes, (starts, shape, steps))]
    (value,) = emit.add(
        tensor.ExtractSliceOp,
        [source.value, *(value for group in computed for value in group)],
        [tensor_type(shape, source.dtype)],
        static_offsets=_static(starts),
        static_sizes=_static(shape),
        static_strides=_static(steps),
        operandSegmentSizes=segment_sizes(1, *map(len, computed)),
    )
    return Tensor(emit, value, shape, source.dtype)


def narrowed(source: Tensor, axis: int, start: Int, length: Int, step: Int = 1) -> Tensor:
    starts = replaced((0,) * source.rank, axis, start)
    steps = replaced((1,) * source.rank, axis, step)
    return sliced(source, starts, replaced(source.shape, axis, length), steps)


def framed(source: Tensor, before: Sequence[Int], shape: Shape, filler: Number) -> Tensor:
    """`source`, moved by `before` inside a tensor of `shape`. What sticks out is cut off."""
    starts, kept, lows = [], [], []
    for size, shift, total in zip(source.shape, before, shape, strict=True):
        starts.append(clamp(-shift, 0, size))
        lows.append(clamp(shift, 0, total))
        kept.append(minimum(size - starts[-1], maximum(total - lows[-1], 0)))
    return _padded(sliced(source, starts, tuple(kept)), lows, shape, filler)


def _padded(source: Tensor, lows: Sequence[Int], shape: Shape, filler: Number) -> Tensor:
    emit, dtype = source.emit, source.dtype
    if shape == source.shape:
        return source
    if 0 in shape or 0 in source.shape:
        return filled(emit, shape, dtype, filler)
    sizes = [*zip(shape, source.shape, lows, strict=True)]
    highs = [total - size - low for total, size, low in sizes]
    if isinstance(filler, Scalar) and filler.dtype != dtype:
        filler = pointwise(emit, (), dtype, [], lambda number=filler: number)[()]
    with emit.inside(Block(arg_types=[ELEMENTS[INDEX]] * source.rank)) as block:
        emit.add(tensor.YieldOp, [ssa(emit, convert(filler, dtype), dtype)])
    computed = dynamic_sizes(lows), dynamic_sizes(highs)
    (value,) = emit.add(
        tensor.PadOp,
        [source.value, *computed[0], *computed[1]],
        [tensor_type(shape, dtype)],
        [block],
        static_low=_static(lows),
        static_high=_static(highs),
        operandSegmentSizes=segment_sizes(1, *map(len, computed)),
    )
    return Tensor(emit, value, shape, dtype)
