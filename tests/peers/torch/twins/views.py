"""Twins of the operators that rearrange or cut a tensor."""

import math
from typing import Any

import torch

from . import Draw, Shape, Twin

Call = tuple[Any, ...]


def with_axis(draw: Draw, min_rank: int = 1) -> tuple[Any, int]:
    input = draw.floats(draw.shape(min_rank))
    return input, draw.axis(input.ndim)


def some_axes(draw: Draw, rank: int) -> Shape:
    """At least one, where there is one."""
    if draw.side:
        return (-1,)
    axes = draw.random.permutation(rank)[: draw.integer(1, max(rank, 1))]
    return tuple(int(axis) - rank * draw.flag() for axis in axes)


def _broadcast(draw: Draw) -> Call:
    shape = draw.shape()
    own = shape[-1:] if draw.side else draw.narrowed(shape)
    kept = [axis >= -len(own) and own[axis] == shape[axis] for axis in range(-len(shape), 0)]
    sizes = [
        draw.choice(size, -1) if keep else size for size, keep in zip(shape, kept, strict=True)
    ]
    return draw.floats(own), tuple(sizes)


def _expansion(draw: Draw) -> Call:
    other = draw.floats()
    return draw.floats(other.shape[-1:] if draw.side else draw.narrowed(other.shape)), other


def _reshape(draw: Draw) -> Call:
    input = draw.floats()
    first, rest = math.prod(input.shape[:1]), input.shape[1:]
    return input, draw.choice((input.size,), (*rest, first), (-1, first), (1, -1))


def _view_as(draw: Draw) -> Call:
    input = draw.floats()
    return input, draw.floats(input.shape[::-1])


def _flatten(draw: Draw) -> Call:
    input = draw.floats()
    first, last = sorted(draw.integer(0, max(input.ndim - 1, 0)) for _ in range(2))
    return input, *draw.choice((0, -1), (first, last), (first, -1))


def _squeeze(draw: Draw) -> Call:
    input = draw.floats((1, *draw.shape()))
    return input, draw.choice((), some_axes(draw, input.ndim))


def _expand_dims(draw: Draw) -> Call:
    input = draw.floats()
    return input, draw.axis(input.ndim + 1)


def _transpose(draw: Draw) -> Call:
    input = draw.floats()
    order = draw.choice(range(input.ndim)[::-1], draw.random.permutation(input.ndim).tolist())
    return input, tuple(axis - input.ndim * draw.flag() for axis in order)


def _swap(draw: Draw) -> Call:
    input, dim = with_axis(draw, 0)
    return input, draw.choice(0, draw.axis(input.ndim)), dim


def _as_strided(draw: Draw) -> Call:
    size, offset = draw.shape(), draw.choice(0, 1, 3)
    stride = tuple(draw.integer(0, 3) for _ in size)
    reach = offset + sum((n - 1) * step for n, step in zip(size, stride, strict=True))
    return draw.floats((2, reach // 2 + 1)), size, stride, offset


def _slice(draw: Draw) -> Call:
    input = draw.floats()
    begin = tuple(draw.integer(0, size // 2) for size in input.shape)
    room = [size - start for size, start in zip(input.shape, begin, strict=True)]
    return input, begin, tuple(draw.choice(draw.integer(1, left), -1, 0) for left in room)


def _block(input: Any, begin: Shape, size: Shape) -> Any:
    for dim, (start, length) in enumerate(zip(begin, size, strict=True)):
        input = input.narrow(dim, start, input.shape[dim] - start if length == -1 else length)
    return input[...]


def _slice_ext(draw: Draw) -> Call:
    bounds = draw.choice((1, -1), (draw.integer(-6, 2), draw.integer(-2, 6)))
    return *with_axis(draw), *bounds, draw.choice(1, 2, 3)


def _strided_slice(draw: Draw) -> Call:
    input = draw.floats(draw.shape(1))
    slices = [_slice_ext(draw)[2:] for _ in range(draw.integer(1, input.ndim))]
    return input, *zip(*slices, strict=True)


def _narrow(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    size = input.shape[dim]
    start = draw.integer(0, size - 1)
    return input, dim, start - size * draw.flag(), draw.integer(0, size - start)


def _select(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    return input, dim, draw.axis(input.shape[dim])


def _split(draw: Draw) -> Call:
    input, axis = with_axis(draw)
    return input, axis, draw.choice(*[n for n in (2, 3, 1) if input.shape[axis] % n == 0])


def _split_tensor(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    return input, draw.choice(input.shape[dim] // 2 + 1, 1, 3), dim


def _split_with_size(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    first = draw.integer(0, input.shape[dim])
    return input, (first, input.shape[dim] - first), dim


def _chunk(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    return input, draw.choice(2, 1, 3, 5), dim


def _meshgrid(draw: Draw) -> Call:
    vectors = [draw.floats((draw.size(512),)) for _ in range(draw.choice(2, 3))]
    return vectors, draw.choice("xy", "ij")


TWINS = {
    "contiguous": Twin(lambda draw: (draw.floats(),), torch.Tensor.contiguous),
    "copy": Twin(lambda draw: (draw.floats(),), torch.clone),
    "stop_gradient": Twin(lambda draw: (draw.floats(),), torch.detach),
    "broadcast_to": Twin(_broadcast, torch.broadcast_to),
    "expand_as": Twin(_expansion, torch.Tensor.expand_as),
    "reshape": Twin(_reshape, torch.reshape),
    "view_as": Twin(_view_as, torch.Tensor.reshape_as),
    "flatten_ext": Twin(_flatten, lambda x, first, last: x.flatten(first, last).clone()),
    "squeeze": Twin(_squeeze, lambda x, axis: x.squeeze(axis) if axis else x.squeeze()),
    "expand_dims": Twin(_expand_dims, torch.unsqueeze),
    "transpose": Twin(_transpose, torch.permute),
    "transpose_ext": Twin(_swap, torch.transpose),
    "t_ext": Twin(lambda draw: (draw.floats(draw.shape(0, 2)),), lambda x: x.t().clone()),
    "as_strided": Twin(_as_strided, torch.as_strided),
    "slice": Twin(_slice, _block),
    "slice_ext": Twin(_slice_ext, torch.ops.aten.slice.Tensor),
    "inner_strided_slice": Twin(_strided_slice, lambda x, *ends: x[tuple(map(slice, *ends))]),
    "narrow": Twin(_narrow, torch.narrow),
    "select_ext": Twin(_select, torch.select),
    "split": Twin(_split, lambda x, axis, count: x.tensor_split(count, axis)),
    "split_tensor": Twin(_split_tensor, torch.split),
    "split_with_size": Twin(_split_with_size, torch.split_with_sizes),
    "chunk": Twin(_chunk, torch.chunk),
    "unstack_ext": Twin(with_axis, torch.unbind),
    "meshgrid": Twin(_meshgrid, lambda vectors, order: torch.meshgrid(vectors, indexing=order)),
}
