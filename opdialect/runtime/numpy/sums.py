"""Accurate sums, for kernels and for the gradients that the tape adds up.

Narrower floats add up in float64, except that a long float32 axis is first cut into short blocks,
which add up in float32 at several times the speed. Float64 has nothing wider, and adds up in a
cascade. Either way, the error hardly grows with the number of terms.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

Axes = int | tuple[int, ...] | None

_FLOAT32, _FLOAT64, _COMPLEX128 = map(np.dtype, ("float32", "float64", "complex128"))

_sum: Callable[..., ndarray] = np.add.reduce

_FAN_IN = 16
"""How many terms one level of a cascade adds in a row."""

LONGEST_PAIRWISE = 8192
"""NumPy adds this many neighbours in memory pairwise, which is a cascade already."""

_BLOCK = 256
"""BLAS spreads this many neighbours over its vector registers, so that few are added in a row."""
_BLOCK_OF_ONES = np.ones((_BLOCK, 1), _FLOAT32)


def wide_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype in which terms of `dtype` add up."""
    if dtype.kind in "biu":
        return np.dtype(np.int64)
    return _COMPLEX128 if dtype.kind == "c" else _FLOAT64


def wide_sum(terms: ndarray, axis: Axes = None, keepdims: bool = False) -> ndarray:
    """`np.sum` in the `wide_dtype`, for a caller that computes on with it before it rounds."""
    dtype = terms.dtype
    if dtype is _FLOAT32:
        fewer = _in_float32_blocks(terms, axis) if terms.size >= _BLOCK else terms
        return _sum(fewer, axis, _FLOAT64, None, keepdims)
    if terms.size > _FAN_IN and dtype in (_FLOAT64, _COMPLEX128):
        return _cascade(terms, axis, keepdims)
    return _sum(terms, axis, wide_dtype(dtype), keepdims=keepdims)


def wide_sums_at(places: ndarray, terms: ndarray, size: int) -> ndarray:
    """A vector of `size` sums in the `wide_dtype`: each term is added at its place.

    `places` has the shape of `terms`, and runs from 0 to below `size`.
    """
    sums = np.zeros(size, wide_dtype(terms.dtype))
    np.add.at(sums, places.ravel(), terms.astype(sums.dtype, copy=False).ravel())
    return sums


def _listed(axis: Axes, rank: int) -> list[int]:
    if axis is None:
        return list(range(rank))
    return sorted([each % rank for each in (axis if isinstance(axis, tuple) else (axis,))])


def _in_float32_blocks(terms: ndarray, axis: Axes) -> ndarray:
    """Fewer terms with the same sums, if some axis is long and no block overflows."""
    long_axes = [each for each in _listed(axis, terms.ndim) if terms.shape[each] >= _BLOCK]
    if not long_axes:
        return terms
    try:
        with np.errstate(over="raise"):
            if long_axes[-1] == terms.ndim - 1 and terms.strides[-1] == terms.itemsize:
                return _sums_of_neighbours(terms)
            return _sums_of_slabs(terms, long_axes[-1])
    except FloatingPointError:
        return terms


def _sums_of_neighbours(terms: ndarray) -> ndarray:
    """Adds up each block of the last axis, and what is left over."""
    count, left_over = divmod(terms.shape[-1], _BLOCK)
    # One product for each block. In a product with a matrix, a row's place would change its sum.
    blocks = terms[..., left_over:].reshape(*terms.shape[:-1], count, 1, _BLOCK)
    sums = np.matmul(blocks, _BLOCK_OF_ONES)[..., 0, 0]
    if left_over:
        sums[..., 0] += _sum(terms[..., :left_over], -1)
    return sums


def _sums_of_slabs(terms: ndarray, axis: int) -> ndarray:
    """Cuts the axis into `_FAN_IN` slabs, and adds those up. What is left over joins the first."""
    before = (slice(None),) * axis
    thickness, left_over = divmod(terms.shape[axis], _FAN_IN)
    shape = (*terms.shape[:axis], _FAN_IN, thickness, *terms.shape[axis + 1 :])
    sums = _sum(terms[(*before, slice(left_over, None))].reshape(shape), axis)
    if left_over:
        sums[(*before, slice(1))] += _sum(terms[(*before, slice(left_over))], axis, keepdims=True)
    return sums


def _cascade(terms: ndarray, axis: Axes, keepdims: bool) -> ndarray:
    if axis is None:
        total = _cascade_along(terms.ravel("K"), 0)
        return total.reshape((1,) * terms.ndim if keepdims else ())
    axes = _listed(axis, terms.ndim)
    if not axes:
        return terms.copy()
    for each in axes:
        terms = _cascade_along(terms, each)
    return terms if keepdims else terms.squeeze(tuple(axes))


def _cascade_along(terms: ndarray, axis: int) -> ndarray:
    """Keeps the axis."""
    is_pairwise = axis == terms.ndim - 1 and terms.flags.c_contiguous
    while terms.shape[axis] > (LONGEST_PAIRWISE if is_pairwise else 2 * _FAN_IN):
        terms = _sums_of_slabs(terms, axis)
    return _sum(terms, axis, keepdims=True)
