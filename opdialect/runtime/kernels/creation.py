"""Kernels that make an array from a shape and a few numbers."""

from typing import Any

import numpy as np

from opdialect.core.dtypes import INTEGERS, SCALAR_DTYPES
from opdialect.runtime.kernels import kernel
from opdialect.runtime.kernels.common import Array, Ints, check_length
from opdialect.runtime.kernels.elementwise import converted, scalar


def _full(shape: Ints, value: Any, dtype: Any) -> Array:
    array = np.empty(shape, dtype)
    array[...] = value
    return array


@kernel
def zeros(size: Ints, dtype: str | None) -> Array:
    return np.zeros(size, dtype or np.float32)


@kernel
def ones(shape: Ints, dtype: str | None) -> Array:
    return _full(shape, 1, dtype or np.float32)


@kernel
def zeros_like_ext(input: Array, dtype: str | None) -> Array:
    return np.zeros(input.shape, dtype or input.dtype)


@kernel
def ones_like_ext(input: Array, dtype: str | None) -> Array:
    return _full(input.shape, 1, dtype or input.dtype)


@kernel
def new_zeros(input: Array, size: Ints, dtype: str | None) -> Array:
    return np.zeros(size, dtype or input.dtype)


@kernel
def new_ones(input: Array, size: Ints, dtype: str | None) -> Array:
    return _full(size, 1, dtype or input.dtype)


@kernel
def fill_scalar(size: Ints, fill_value: float, dtype: str | None) -> Array:
    value = scalar(fill_value, np.dtype(dtype or SCALAR_DTYPES[type(fill_value)]))
    return _full(size, value, value.dtype)


@kernel
def full_like(input: Array, fill_value: float, dtype: str | None) -> Array:
    return fill_scalar(input.shape, fill_value, dtype)


@kernel
def fill_tensor(size: Ints, fill_value: Array, dtype: str | None) -> Array:
    value = converted(fill_value, np.dtype(dtype)) if dtype else fill_value
    return _full(size, value.reshape(()), value.dtype)


@kernel
def eye(n: int, m: int, dtype: str) -> Array:
    matrix = np.zeros((n, m), dtype)
    matrix[:m].reshape(-1)[:: m + 1] = 1
    return matrix


@kernel
def arange(start: float, end: float, step: float, dtype: str | None) -> Array:
    check_length((end - start) / step)
    if dtype in INTEGERS or float not in (type(start), type(end), type(step)):
        whole = np.arange(int(start), int(end), int(step), dtype=np.int64)
        return whole.astype(dtype, copy=False) if dtype else whole
    return np.arange(start, end, step, dtype=np.float64).astype(dtype or np.float32, copy=False)


@kernel
def lin_space_ext(start: float, end: float, steps: int, dtype: str | None) -> Array:
    check_length(steps)
    points = np.arange(steps, dtype=np.float64)
    if steps > 1:
        points *= (end - start) / (steps - 1)
        points += start
        points[-1] = end
    points[0] = start
    return points.astype(dtype or np.float32, copy=False)


@kernel
def one_hot_ext(
    tensor: Array, num_classes: int, on_value: Array, off_value: Array, axis: int
) -> Array:
    if num_classes == -1:
        num_classes = max(int(tensor.max()) + 1, 0)
    rows = _full((tensor.size, num_classes), off_value, off_value.dtype)
    classes = tensor.ravel()
    (known,) = ((classes >= 0) & (classes < num_classes)).nonzero()
    rows[known, classes[known]] = on_value
    hot = rows.reshape((*tensor.shape, num_classes))
    return hot if axis == -1 else np.moveaxis(hot, -1, axis)
