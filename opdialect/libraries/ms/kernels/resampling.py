"""Linear maps that act on each spatial dimension by itself, as matrices.

Interpolation, adaptive pooling and the gradients of padding are all such maps.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any, TypeAlias

import numpy as np

from opdialect.libraries.ms.kernels.arrays import Array, check_length, widen

Taps: TypeAlias = tuple[Array, Array]
"""For each result element, a row of the positions that it reads and a row of their weights."""
AxisMap: TypeAlias = tuple[Any, ...]
"""A function that gives taps, then its arguments, of which the first is the size that is read."""


_LONGEST_NARROW_SUM = 16
"""A sparse product adds its terms one by one, which float32 only bears for a few."""


@lru_cache(maxsize=64)
def _matrix(dtype: np.dtype[Any], transposed: bool, axis_map: AxisMap) -> Any:
    """Sparse, so that an infinity stays where it is read, and no sum depends on the other lines."""
    from scipy.sparse import csr_array

    taps, size, *arguments = axis_map
    check_length(max(each for each in (size, *arguments) if isinstance(each, int)))
    positions, weights = np.broadcast_arrays(*taps(size, *arguments))
    used = weights.nonzero()
    entries = (weights[used], (used[0], positions[used]))
    matrix = csr_array(entries, (len(positions), size), np.float64)
    if transposed:
        matrix = matrix.T.tocsr()
    longest_sum = np.diff(matrix.indptr).max(initial=0)
    return matrix if longest_sum > _LONGEST_NARROW_SUM else matrix.astype(dtype)


def _apply(values: Array, axis: int, axis_map: AxisMap, transposed: bool) -> Array:
    before, size, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    outer, inner = prod(before), prod(after)
    matrix = _matrix(values.dtype, transposed, axis_map)
    lines = values.reshape(outer, size, inner).swapaxes(0, 1).reshape(size, outer * inner)
    values = (matrix @ lines).reshape(matrix.shape[0], outer, inner).swapaxes(0, 1)
    return values.reshape(*before, matrix.shape[0], *after)


def resample(array: Array, maps: Sequence[AxisMap], transposed: bool = False) -> Array:
    """Applies a map, or its transpose, to each of the last dimensions."""
    values = widen(array)
    for axis, axis_map in enumerate(maps, array.ndim - len(maps)):
        values = _apply(values, axis, axis_map, transposed)
    return np.ascontiguousarray(values, array.dtype)


def picks(positions: Array) -> Taps:
    """The taps of a map that copies one element to each place."""
    return positions[:, None], np.ones(1)
