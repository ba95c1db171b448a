"""Views, from `reshape`, `transpose`, `broadcast_to` and `slice_ext`."""

import math

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import along
from opdialect.libraries.ms.layout.pieces import chunks_of, grid_axis, pieces_of_size
from opdialect.libraries.ms.rules import with_new_axis, without


@op.copy.body
def _(input: Value) -> Value:
    return op.clone(input)


@op.expand_as.body
def _(input: Value, other: Value) -> Value:
    return op.broadcast_to(input, other.shape)


@op.view_as.body
def _(input: Value, other: Value) -> Value:
    return op.reshape(input, other.shape)


@op.flatten_ext.body
def _(input: Value, start_dim: int, end_dim: int) -> Value:
    shape, rank = input.shape, max(input.ndim, 1)
    start, stop = start_dim % rank, end_dim % rank + 1
    merged = math.prod(shape[start:stop])
    return op.reshape(op.clone(input), (*shape[:start], merged, *shape[stop:]))


@op.squeeze.body
def _(input: Value, axis: Ints) -> Value:
    axes = [dim % max(input.ndim, 1) for dim in axis]
    kept = [n for at, n in enumerate(input.shape) if (axes and at not in axes) or n != 1]
    return op.reshape(input, kept)


@op.expand_dims.body
def _(input_x: Value, axis: int) -> Value:
    return op.reshape(input_x, with_new_axis(input_x.shape, axis % (input_x.ndim + 1), 1))


@op.transpose_ext.body
def _(input: Value, dim0: int, dim1: int) -> Value:
    order = list(range(input.ndim))
    if input.ndim:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return op.transpose(input, order)


@op.t_ext.body
def _(input: Value) -> Value:
    return input.T


@op.narrow.body
def _(input: Value, dim: int, start: int, length: int) -> Value:
    first = start + input.shape[dim] if start < 0 else start
    return op.slice_ext(input, dim, first, first + length, 1)


@op.slice.body
def _(input: Value, begin: Ints, size: Ints) -> Value:
    block = input
    for axis, start in enumerate(begin):
        end = input.shape[axis] if size[axis] == -1 else start + size[axis]
        block = op.slice_ext(block, axis, start, end, 1)
    return block


@op.select_ext.body
def _(input: Value, dim: int, index: int) -> Value:
    return op.reshape(op.narrow(input, dim, index, 1), without(input.shape, dim % input.ndim))


@op.unstack_ext.body
def _(input: Value, dim: int) -> list[Value]:
    return [op.select_ext(input, dim, index) for index in range(input.shape[dim])]


@op.split_with_size.body
def _(input: Value, split_size: Ints, dim: int) -> list[Value]:
    edges = [0]
    for size in split_size:
        edges.append(edges[-1] + size)
    return [op.slice_ext(input, dim, edges[at], edges[at + 1], 1) for at in range(len(split_size))]


@op.split.body
def _(input_x: Value, axis: int, output_num: int) -> list[Value]:
    return op.split_with_size(input_x, [input_x.shape[axis] // output_num] * output_num, axis)


@op.split_tensor.body
def _(input: Value, split_size: int, dim: int) -> list[Value]:
    return op.split_with_size(input, pieces_of_size(input.shape[dim], split_size), dim)


@op.chunk.body
def _(input: Value, chunks: int, dim: int) -> list[Value]:
    return op.split_with_size(input, chunks_of(input.shape[dim], chunks), dim)


@op.meshgrid.body
def _(inputs: Value, indexing: str) -> list[Value]:
    rank = len(inputs)
    shape = [inputs[grid_axis(axis, indexing)].size for axis in range(rank)]
    return [
        op.broadcast_to(along(vector, grid_axis(at, indexing), rank), shape)
        for at, vector in enumerate(inputs)
    ]
