"""Primitives that only move elements."""

from collections.abc import Sequence

from xdsl.dialects import tensor

from opdialect.transforms.lower_linalg.conversions import require_storable
from opdialect.transforms.lower_linalg.emitter import i64_attribute
from opdialect.transforms.lower_linalg.reshaping import (
    flattened,
    framed,
    narrowed,
    replaced,
    reshaped,
    transposed,
)
from opdialect.transforms.lower_linalg.scalars import Int, Number, clamp, select
from opdialect.transforms.lower_linalg.tensors import (
    Tensor,
    as_dtype,
    empty,
    stretched,
    tabulate,
    tensor_type,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers


@lowers("reshape")
def _reshape(use: Use, input: Tensor) -> Tensor:
    return reshaped(input, use.shape)


@lowers("broadcast_to")
def _broadcast(use: Use, input: Tensor) -> Tensor:
    return stretched(input, use.shape)


@lowers("transpose")
def _transpose(use: Use, input: Tensor, input_perm: Sequence[int]) -> Tensor:
    return transposed(input, [axis % input.rank for axis in input_perm])


@lowers("slice_ext", computed=("start", "step"))
def _slice(use: Use, input: Tensor, dim: int, start: Int, step: Int) -> Tensor:
    axis = dim % input.rank
    length = input.shape[axis]
    first = clamp(select(start < 0, start + length, start), 0, length)
    return narrowed(input, axis, first, use.shape[axis], step)


@lowers("as_strided", computed=("stride", "storage_offset"))
def _strided(use: Use, input: Tensor, stride: Sequence[Int], storage_offset: Int) -> Tensor:
    def element(*position: Int) -> Number:
        steps = (at * step for at, step in zip(position, stride, strict=True))
        return elements[sum(steps, storage_offset)]

    elements = flattened(input)
    return tabulate(use.emit, use.shape, use.dtype, element)


def flipped(source: Tensor, axes: Sequence[int]) -> Tensor:
    def element(*position: Int) -> Number:
        places = enumerate(position)
        return source[[source.shape[axis] - 1 - at if axis in axes else at for axis, at in places]]

    return tabulate(source.emit, source.shape, source.dtype, element) if axes else source


@lowers("reverse_v2")
def _reverse(use: Use, input: Tensor, axis: Sequence[int]) -> Tensor:
    return flipped(input, [each % input.rank for each in axis])


@lowers("constant_pad_nd", computed=("padding", "value"))
def _pad(use: Use, input: Tensor, padding: Sequence[Int], value: Number) -> Tensor:
    require_storable(use.emit, "value", value, use.dtype)
    before = (0,) * (input.rank - len(padding) // 2) + tuple(padding[::2][::-1])
    return framed(input, before, use.shape, value)


@lowers("concat")
def _concat(use: Use, tensors: Sequence[Tensor], axis: int) -> Tensor:
    axis, shape = axis % len(use.shape), use.shape
    parts = [
        as_dtype(part.with_shape(replaced(shape, axis, part.shape[axis])), use.dtype)
        for part in tensors
        if part.shape[axis] != 0
    ]
    if not parts or 0 in shape:
        return empty(use.emit, shape, use.dtype)
    if len(parts) == 1:
        return parts[0]
    shape = replaced(shape, axis, sum(part.shape[axis] for part in parts))
    values, type = [part.value for part in parts], tensor_type(shape, use.dtype)
    (value,) = use.emit.add(tensor.ConcatOp, values, [type], dim=i64_attribute(axis))
    return Tensor(use.emit, value, shape, use.dtype)
