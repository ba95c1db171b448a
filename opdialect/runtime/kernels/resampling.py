"""Linear maps that act on each spatial dimension by itself, as sparse matrices.

Interpolation, adaptive pooling and the gradients of padding are all such maps.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, TypeAlias

import numpy as np

from opdialect.runtime.kernels.common import Array, widen

Taps: TypeAlias = tuple[Array, Array]
"""For each result element, a row of the positions that it reads and a row of their weights."""
AxisMap: TypeAlias = tuple[Any, ...]
"""A function that gives taps, then its arguments, of which the first is the size that is read."""


@lru_cache(maxsize=256)
def _matrix(
    dtype: np.dtype[Any], transposed: bool, taps: Callable[..., Taps], size: int, *arguments: Any
) -> Any:
    from scipy.sparse import csr_array

    positions, weights = np.broadcast_arrays(*taps(size, *arguments))
    # A tap of weight 0 would turn an infinity beside it into NaN.
    rows, columns = used = weights.nonzero()
    entries = weights[used].astype(dtype), (rows, positions[rows, columns])
    matrix = csr_array(entries, shape=(len(positions), size))
    return matrix.T.tocsr() if transposed else matrix


def resample(array: Array, maps: Sequence[AxisMap], transposed: bool = False) -> Array:
    """Applies a map, or its transpose, to each of the last dimensions."""
    rank, lead = len(maps), array.shape[: -len(maps)]
    # With the planes last, each tap is one long pass over contiguous memory.
    values = (
        widen(array).reshape(prod(lead), *array.shape[-rank:]).transpose(*range(1, rank + 1), 0)
    )
    for axis, axis_map in enumerate(maps):
        matrix = _matrix(values.dtype, transposed, *axis_map)
        size, *others = (front := values.swapaxes(0, axis)).shape
        values = matrix @ front.reshape(size, prod(others))
        values = values.reshape(len(values), *others).swapaxes(0, axis)
    planes = np.ascontiguousarray(values.transpose(rank, *range(rank)), array.dtype)
    return planes.reshape(lead + planes.shape[1:])


def picks(positions: Array) -> Taps:
    """The taps of a map that copies one element to each place."""
    return positions[:, None], np.ones(1)
