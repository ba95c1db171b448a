"""Kernels that join, repeat, shift or blank out parts of arrays."""

from collections.abc import Sequence
from functools import lru_cache
from inspect import unwrap

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.arrays import Array, Ints, along, to_wide
from opdialect.libraries.ms.kernels.elementwise import masked
from opdialect.model.dtypes import promote_all
from opdialect.model.errors import OperatorError

_BACKWARDS = slice(None, None, -1)

_concatenate = unwrap(np.concatenate)
"""Without the search for `__array_function__`, which no plain array needs."""


@kernel
def concat(tensors: Sequence[Array], axis: int) -> Array:
    try:
        return _concatenate(tensors, axis, casting="no")
    except TypeError:
        dtype = promote_all([tensor.dtype.name for tensor in tensors])
        return np.concatenate([tensor.astype(dtype, copy=False) for tensor in tensors], axis)


@kernel
def stack_ext(tensors: Sequence[Array], dim: int) -> Array:
    new_axis = along(dim, None)
    return concat([tensor[new_axis] for tensor in tensors], dim)


@kernel
def tile(input: Array, dims: Ints) -> Array:
    # Repeating along a new axis before each dimension moves whole blocks, the smallest first.
    tiled = source = input.reshape((1,) * (len(dims) - input.ndim) + input.shape)
    shape = list(tiled.shape)
    for axis in range(-1, -len(dims) - 1, -1):
        if dims[axis] != 1:
            shape[axis] *= dims[axis]
            tiled = tiled[along(axis - 1, None)].repeat(dims[axis], axis - 1).reshape(shape)
    return tiled.copy() if tiled is source else tiled


@kernel
def repeat_interleave_int(input: Array, repeats: int, dim: int | None, _: int | None) -> Array:
    return input.repeat(repeats, dim)


def _total(repeats: Array) -> int:
    """Summed in floats, where no count can wrap around."""
    if repeats.size and (least := repeats.min()) < 0:
        raise OperatorError(f"'repeats' must not be negative, got {least}")
    return int(np.add.reduce(repeats, None, np.float64))


@kernel
def repeat_interleave_tensor(
    input: Array, repeats: Array, dim: int | None, output_size: int | None
) -> Array:
    length = _total(repeats)
    if repeats.size == 1:
        length *= input.size if dim is None else input.shape[dim]
    if output_size not in (None, length):
        raise OperatorError(f"'output_size' must be {length}, got {output_size}")
    return input.repeat(repeats, dim)


@kernel
def repeat_interleave_grad(input: Array, repeats: Array, dim: int) -> Array:
    length, total = input.shape[dim], _total(repeats)
    if repeats.size == 1:
        count = length // total if total else 1
        repeats, total = repeats.repeat(count), total * count
    if total != length:
        raise OperatorError(f"'repeats' do not add up to the {length} slices of 'input'")
    shape = list(input.shape)
    shape[dim] = len(repeats)
    sums = np.zeros(shape, input.dtype)
    (kept,) = repeats.nonzero()
    if len(kept):
        starts = (repeats.cumsum() - repeats)[kept]
        sums[along(dim, kept)] = np.add.reduceat(to_wide(input), starts, dim)
    return sums


@kernel
def reverse_v2(input: Array, axis: Ints) -> Array:
    for dim in axis:
        input = input[along(dim, _BACKWARDS)]
    return input.copy()


def _rotated(input: Array, shift: int, axis: int) -> Array:
    cut = -shift % max(input.shape[axis], 1)
    parts = input[along(axis, slice(cut, None))], input[along(axis, slice(cut))]
    return np.concatenate(parts, axis)


@kernel
def roll(input: Array, shift: Ints, axis: Ints | None) -> Array:
    if not axis:
        return _rotated(input.ravel(), shift[0], 0).reshape(input.shape)
    for places, dim in zip(shift, axis, strict=True):
        input = _rotated(input, places, dim)
    return input


def _half(rows: int, columns: int, diagonal: int, side: np.ufunc) -> Array:
    first = -min(max(diagonal, -rows), columns)
    offsets = np.arange(first, first + columns, dtype=np.int32)
    return side(offsets, np.arange(rows, dtype=np.int32)[:, None])


_small_half = lru_cache(64)(_half)


def _triangle(input: Array, diagonal: int, side: np.ufunc) -> Array:
    rows, columns = input.shape[-2:]
    half = _small_half if rows * columns <= 4096 else _half
    return masked(input, half(rows, columns, diagonal, side))


@kernel
def tril_ext(input: Array, diagonal: int) -> Array:
    return _triangle(input, diagonal, np.less_equal)


@kernel
def triu(input: Array, diagonal: int) -> Array:
    return _triangle(input, diagonal, np.greater_equal)
