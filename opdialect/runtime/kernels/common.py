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

_LONGEST_PRODUCT = 4096
"""Beyond this many terms, only NumPy's pairwise sums stay accurate."""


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


def sums_along(array: Array, axis: int | Ints | None) -> Array:
    """Keeps the summed dimensions. Along the last, a product with ones takes half the time."""
    if type(axis) is tuple and len(axis) == 1:
        (axis,) = axis
    shape, dtype = array.shape, array.dtype
    length = shape[-1] if shape and axis in (-1, len(shape) - 1) else 0
    if 0 < length <= _LONGEST_PRODUCT and dtype in NATIVE:
        ones = constant(1, dtype, (length, 1))
        if len(shape) < 3:
            return array.dot(ones)
        if array.flags.c_contiguous:
            return array.reshape(-1, length).dot(ones).reshape(*shape[:-1], 1)
    return np.add.reduce(array, axis, keepdims=True)


def stretched(array: Array, shape: Ints) -> Array:
    """`np.broadcast_to` takes ten times as long as a small ufunc, even with nothing to do."""
    return array if array.shape == shape else np.broadcast_to(array, shape)


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The subscript that applies `key` to one axis. Its result is an array even at rank 0."""
    if axis < 0:
        return (..., key) + (slice(None),) * ~axis
    return (slice(None),) * axis + (key, ...)
