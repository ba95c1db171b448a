"""Linear maps that act on each spatial dimension by itself, as matrices.

Interpolation, adaptive pooling and the gradients of padding are all such maps.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, TypeAlias

import numpy as np

from opdialect.runtime.kernels.common import Array, Ints, check_length, widen

Taps: TypeAlias = tuple[Array, Array]
"""For each result element, a row of the positions that it reads and a row of their weights."""
AxisMap: TypeAlias = tuple[Any, ...]
"""A function that gives taps, then its arguments, of which the first is the size that is read."""


_DENSE_SIZE = 256
"""Up to this size, BLAS on a dense matrix outruns a sparse product."""


def _entries(taps: Callable[..., Taps], size: int, *arguments: Any) -> tuple[Any, Ints]:
    """The nonzero weights with their rows and columns, and the shape of the matrix."""
    check_length(max(each for each in (size, *arguments) if isinstance(each, int)))
    positions, weights = np.broadcast_arrays(*taps(size, *arguments))
    used = weights.nonzero()
    return (weights[used], (used[0], positions[used])), (len(positions), size)


@lru_cache(maxsize=64)
def _dense(dtype: np.dtype[Any], transposed: bool, axis_map: AxisMap) -> Array | None:
    (weights, places), shape = _entries(*axis_map)
    if max(shape) > _DENSE_SIZE:
        return None
    matrix = np.zeros(shape)
    np.add.at(matrix, places, weights)
    return (matrix.T if transposed else matrix).astype(dtype)


@lru_cache(maxsize=64)
def _sparse(dtype: np.dtype[Any], transposed: bool, axis_map: AxisMap) -> Any:
    from scipy.sparse import csr_array

    matrix = csr_array(*_entries(*axis_map), dtype)
    return matrix.T.tocsr() if transposed else matrix


def _apply(values: Array, axis: int, axis_map: AxisMap, transposed: bool, finite: bool) -> Array:
    before, size, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    outer, inner = prod(before), prod(after)
    # The zeros of a dense matrix would spread one infinity or NaN over its whole line.
    matrix = _dense(values.dtype, transposed, axis_map) if finite else None
    if matrix is None:
        matrix = _sparse(values.dtype, transposed, axis_map)
        lines = values.reshape(outer, size, inner).swapaxes(0, 1).reshape(size, outer * inner)
        values = (matrix @ lines).reshape(matrix.shape[0], outer, inner).swapaxes(0, 1)
    elif inner == 1:
        values = np.matmul(values.reshape(outer, size), matrix.T)
    else:
        values = np.matmul(matrix, values.reshape(outer, size, inner))
    return values.reshape(*before, matrix.shape[0], *after)


def resample(array: Array, maps: Sequence[AxisMap], transposed: bool = False) -> Array:
    """Applies a map, or its transpose, to each of the last dimensions."""
    values = widen(array)
    finite = np.count_nonzero(np.isfinite(values)) == values.size
    for axis, axis_map in enumerate(maps, array.ndim - len(maps)):
        values = _apply(values, axis, axis_map, transposed, finite)
    return np.ascontiguousarray(values, array.dtype)


def picks(positions: Array) -> Taps:
    """The taps of a map that copies one element to each place."""
    return positions[:, None], np.ones(1)
