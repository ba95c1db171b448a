"""Kernels that make an array from a shape and a few numbers."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.arrays import Array, Ints, check_length, converted
from opdialect.libraries.ms.kernels.numbers import element
from opdialect.model.dtypes import INTEGERS, SCALAR_DTYPES, promote_all
from opdialect.model.scalars import Number, holds, out_of_range, stored
from opdialect.runtime.numpy.dtypes import numpy_dtype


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
    return np.zeros_like(input, dtype)


@kernel
def ones_like_ext(input: Array, dtype: str | None) -> Array:
    return np.ones_like(input, dtype)


@kernel
def new_zeros(input: Array, size: Ints, dtype: str | None) -> Array:
    return np.zeros(size, dtype or input.dtype)


@kernel
def new_ones(input: Array, size: Ints, dtype: str | None) -> Array:
    return _full(size, 1, dtype or input.dtype)


@kernel
def fill_scalar(size: Ints, fill_value: float, dtype: str | None) -> Array:
    value = element("fill_value", fill_value, numpy_dtype(dtype or SCALAR_DTYPES[type(fill_value)]))
    return _full(size, value, value.dtype)


@kernel
def fill_tensor(size: Ints, fill_value: Array, dtype: str | None) -> Array:
    value = converted(fill_value, np.dtype(dtype)) if dtype else fill_value
    return _full(size, value.reshape(()), value.dtype)


@kernel
def tuple_to_tensor(input_tuple: tuple[Number, ...], dtype: str | None) -> Array:
    if dtype is None:
        dtype = promote_all([SCALAR_DTYPES[type(each)] for each in input_tuple] or ["float32"])
    return np.array(
        [stored("input_tuple", each, dtype) for each in input_tuple], numpy_dtype(dtype)
    )


@kernel
def eye(n: int, m: int, dtype: str) -> Array:
    matrix = np.zeros((n, m), dtype)
    matrix[:m].reshape(-1)[:: m + 1] = 1
    return matrix


@kernel
def arange(start: Number, end: Number, step: Number, dtype: str | None) -> Array:
    if dtype in INTEGERS or float not in (type(start), type(end), type(step)):
        return _whole_range(int(start), int(end), int(step), dtype or "int64")
    count = math.ceil((end - start) / step)
    check_length(count)
    # `np.arange` would take its step from the first two elements, once they are rounded.
    points = np.arange(count, dtype=np.float64)
    points *= step
    points += start
    return points.astype(dtype or np.float32, copy=False)


def _whole_range(start: int, end: int, step: int, dtype: str) -> Array:
    count = -((start - end) // step)
    check_length(count)
    if count > 0:
        stored("start", start, dtype)
        if dtype in INTEGERS and not holds(dtype, start + (count - 1) * step):
            raise out_of_range("end", end, dtype)
    # A product may wrap round, but then the sum wraps back.
    points = np.arange(count, dtype=np.uint64)
    if step != 1:
        points *= np.uint64(step % 2**64)
    if start != 0:
        points += np.uint64(start % 2**64)
    return (points if dtype == "uint64" else points.view(np.int64)).astype(dtype, copy=False)


@kernel
def lin_space_ext(start: Number, end: Number, steps: int, dtype: str | None) -> Array:
    check_length(steps)
    if dtype in INTEGERS:
        return _whole_points(start, end, steps, dtype)
    if steps == 1:
        return element("start", start, numpy_dtype(dtype or "float32")).reshape(1)
    # Each half is measured from its own end, so that a small end is not lost beside a large one.
    gaps, half = steps - 1, (steps + 1) // 2
    step = (end - start) / gaps
    if math.isinf(step):
        step = end / gaps - start / gaps
    points = np.arange(steps, dtype=np.float64)
    points[half:] -= gaps
    points[1:-1] *= step
    points[:half] += start
    points[half:] += end
    return points.astype(dtype or np.float32, copy=False)


def _whole_points(start: Number, end: Number, steps: int, dtype: str) -> Array:
    """Each point as an exact fraction, truncated. In floats, 3 could come out as 2.99999."""
    stored("start", start, dtype)
    if steps == 1:
        return np.array([int(start)], dtype)
    stored("end", end, dtype)
    first, step = Fraction(start), (Fraction(end) - Fraction(start)) / (steps - 1)
    denominator = math.lcm(first.denominator, step.denominator)
    fits_int64 = (abs(int(start)) + abs(int(end)) + 2) * denominator < 2**62
    counts = np.arange(steps).astype(np.int64 if fits_int64 else object)
    numerators = counts * int(step * denominator) + int(first * denominator)
    return (np.sign(numerators) * (np.absolute(numerators) // denominator)).astype(dtype)
