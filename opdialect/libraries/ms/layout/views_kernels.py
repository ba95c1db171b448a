"""Kernels that rearrange or cut an array without moving its elements."""

from collections.abc import Iterable
from math import prod

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.arrays import Array, Ints, along, shape_along
from opdialect.libraries.ms.layout.pieces import chunks_of, grid_axis, pieces_of_size

KERNELS["copy"] = np.ndarray.copy
KERNELS["reshape"] = np.ndarray.reshape
KERNELS["transpose"] = np.ndarray.transpose


@kernel
def contiguous(input: Array) -> Array:
    return input[...] if input.flags.c_contiguous else input.copy()


def _expanded(input: Array, shape: Ints) -> Array:
    """`np.broadcast_to`, read-only like it, without its iterator where that can be avoided."""
    if shape == input.shape:
        return input[...]
    if not (input.flags.c_contiguous and input.size):
        return np.broadcast_to(input, shape)
    strides = [0] * len(shape)
    for axis, size in enumerate(input.shape, -input.ndim):
        if size != 1:
            strides[axis] = input.strides[axis]
    view = np.ndarray(shape, input.dtype, input, 0, strides)
    view.setflags(write=False)
    return view


@kernel
def broadcast_to(input: Array, shape: Ints) -> Array:
    if -1 in shape:
        numbered = enumerate(shape, -len(shape))
        shape = tuple([input.shape[axis] if size == -1 else size for axis, size in numbered])
    return _expanded(input, shape)


@kernel
def expand_as(input: Array, other: Array) -> Array:
    return _expanded(input, other.shape)


@kernel
def view_as(input: Array, other: Array) -> Array:
    return input.reshape(other.shape)


@kernel
def flatten_ext(input: Array, start_dim: int, end_dim: int) -> Array:
    if not input.ndim or (start_dim == 0 and end_dim == -1):
        return input.flatten()
    shape, stop = input.shape, end_dim % input.ndim + 1
    return input.copy().reshape((*shape[:start_dim], prod(shape[start_dim:stop]), *shape[stop:]))


@kernel
def squeeze(input: Array, axis: Ints) -> Array:
    if not (axis and input.ndim):
        return input.squeeze()
    return input.squeeze(tuple([at for at in axis if input.shape[at] == 1]))


@kernel
def expand_dims(input_x: Array, axis: int) -> Array:
    return input_x[along(axis, None)]


@kernel
def transpose_ext(input: Array, dim0: int, dim1: int) -> Array:
    return input.swapaxes(dim0, dim1) if input.ndim else input[...]


@kernel
def t_ext(input: Array) -> Array:
    return input.T.copy("K")


@kernel
def as_strided(input: Array, size: Ints, stride: Ints, storage_offset: int) -> Array:
    if 0 in size:
        return np.empty(size, input.dtype)
    width = input.itemsize
    strides = [step * width if n > 1 else 0 for n, step in zip(size, stride, strict=True)]
    return np.ndarray(size, input.dtype, input.ravel(), storage_offset * width, strides)


@kernel
def slice_(input: Array, begin: Ints, size: Ints) -> Array:
    bounds = zip(begin, size, strict=True)
    return input[*[slice(start, None if n == -1 else start + n) for start, n in bounds], ...]


@kernel
def slice_ext(input: Array, dim: int, start: int, end: int, step: int) -> Array:
    return input[along(dim, slice(start, end, step))]


@kernel
def narrow(input: Array, dim: int, start: int, length: int) -> Array:
    if start < 0:
        start += input.shape[dim]
    return input[along(dim, slice(start, start + length))]


@kernel
def select_ext(input: Array, dim: int, index: int) -> Array:
    return input[along(dim, index)]


@kernel
def split_with_size(input: Array, split_size: Iterable[int], dim: int) -> list[Array]:
    leading = (slice(None),) * (dim % input.ndim)
    pieces, start = [], 0
    for size in split_size:
        pieces.append(input[(*leading, slice(start, start + size))])
        start += size
    return pieces


@kernel
def split(input_x: Array, axis: int, output_num: int) -> list[Array]:
    return split_with_size(input_x, [input_x.shape[axis] // output_num] * output_num, axis)


@kernel
def split_tensor(input: Array, split_size: int, dim: int) -> list[Array]:
    return split_with_size(input, pieces_of_size(input.shape[dim], split_size), dim)


@kernel
def chunk(input: Array, chunks: int, dim: int) -> list[Array]:
    return split_with_size(input, chunks_of(input.shape[dim], chunks), dim)


@kernel
def unstack_ext(input: Array, dim: int) -> list[Array]:
    leading = (slice(None),) * (dim % input.ndim)
    return [input[(*leading, at, ...)] for at in range(input.shape[dim])]


@kernel
def meshgrid(inputs: tuple[Array, ...], indexing: str) -> list[Array]:
    axes = [grid_axis(at, indexing) for at in range(len(inputs))]
    shape = tuple([inputs[axis].size for axis in axes])
    return [
        _expanded(vector.reshape(shape_along(axis, vector.size, len(axes))), shape)
        for vector, axis in zip(inputs, axes, strict=True)
    ]
