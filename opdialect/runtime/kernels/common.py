"""What the kernels of several families share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opdialect.runtime.dtypes import dtype_set

Array: TypeAlias = NDArray[Any]
Ints: TypeAlias = tuple[int, ...]

HALVES = dtype_set("float16", "bfloat16")


def widen(array: Array) -> Array:
    """Half-precision floats as float32, in which NumPy sums them accurately and fast."""
    return array.astype(np.float32) if array.dtype in HALVES else array


def as_dtype(array: Array, dtype: np.dtype[Any]) -> Array:
    return array if array.dtype is dtype else array.astype(dtype, copy=False)


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The subscript that applies `key` to one axis. Its result is an array even at rank 0."""
    if axis < 0:
        return (..., key) + (slice(None),) * ~axis
    return (slice(None),) * axis + (key, ...)
