"""What the kernels of several families share."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opdialect.runtime.dtypes import dtype_set

Array: TypeAlias = NDArray[Any]
Ints: TypeAlias = tuple[int, ...]

HALVES = dtype_set("float16", "bfloat16")

NATIVE = frozenset(map(np.dtype, "fd"))
"""The floats that the processor computes with."""

LARGE = 2048
"""From this many elements on, faster passes repay the cost of more NumPy calls."""


def check_length(length: float) -> None:
    """For a length near the end of int64, `np.arange` gives an empty array instead of failing."""
    if length > 2**62:
        raise MemoryError(f"no array has {length:.0f} elements")


def widen(array: Array) -> Array:
    """Half-precision floats as float32, in which NumPy sums them accurately and fast."""
    return array.astype(np.float32) if array.dtype in HALVES else array


def as_dtype(array: Array, dtype: np.dtype[Any]) -> Array:
    return array if array.dtype is dtype else array.astype(dtype, copy=False)


@lru_cache(256)
def constant(number: float, dtype: np.dtype[Any], shape: Ints = ()) -> Array:
    """NumPy converts a Python number anew at each call, which doubles the time on small tensors."""
    array = np.full(shape, number or 0, dtype)
    array.setflags(write=False)
    return array


def stretched(array: Array, shape: Ints) -> Array:
    """`np.broadcast_to` takes ten times as long as a small ufunc, even with nothing to do."""
    return array if array.shape == shape else np.broadcast_to(array, shape)


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The subscript that applies `key` to one axis. Its result is an array even at rank 0."""
    if axis < 0:
        return (..., key) + (slice(None),) * ~axis
    return (slice(None),) * axis + (key, ...)
