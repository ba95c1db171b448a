"""Kernels of sums, products and truth over dimensions."""

from typing import Any

import numpy as np

from opdialect.core.dtypes import DTYPES, accumulated
from opdialect.runtime.dtypes import DTYPE_NAMES
from opdialect.runtime.kernels import KERNELS, Kernel, kernel
from opdialect.runtime.kernels.common import (
    HALVES,
    LARGE,
    NATIVE,
    Array,
    Ints,
    along,
    as_dtype,
    constant,
    sums_along,
    widen,
)
from opdialect.runtime.kernels.elementwise import converted, masked

_sum = np.add.reduce
_ACCUMULATED = {name: accumulated(name) for name in DTYPES}
_FEW = 64
_ONES = {
    np.dtype(name): [np.ones(size, name) for size in range(_FEW + 1)]
    for name in ("int64", "float32", "float64")
}
"""Vectors by dtype and size. These dtypes are their own accumulators."""


def axes_or_all(input: Array, dims: Ints | None) -> Ints | None:
    """NumPy takes no axis of a scalar, and reduces nothing for ()."""
    return dims if dims and input.ndim else None


def sums_over(input: Array, axis: Ints | None, keepdim: bool) -> Array:
    if keepdim:
        return sums_along(input, axis)
    if axis is None or input.size < LARGE:
        return _sum(input, axis)
    return sums_along(input, axis).squeeze(axis)


def _total(ufunc: np.ufunc, input: Array, axis: Any, keepdim: bool, dtype: str | None) -> Array:
    if dtype:
        input = converted(input, np.dtype(dtype))
    if input.dtype in HALVES:
        return ufunc.reduce(widen(input), axis, keepdims=keepdim).astype(input.dtype)
    dtype = dtype or _ACCUMULATED[DTYPE_NAMES[input.dtype]]
    return ufunc.reduce(input, axis, dtype, keepdims=keepdim)


@kernel
def sum_ext(input: Array, dim: Ints | None, keepdim: bool, dtype: str | None) -> Array:
    axis = dim if dim and input.ndim else None
    if dtype or (ones := _ONES.get(input.dtype)) is None:
        return _total(np.add, input, axis, keepdim, dtype)
    if not keepdim and 0 < (size := input.size) <= _FEW:
        # A product with ones starts in half the time that a reduction needs.
        if axis is None:
            return input.ravel().dot(ones[size])
        if input.ndim == 2 and len(axis) == 1:
            rows = len(input)
            return input.dot(ones[size // rows]) if axis[0] % 2 else ones[rows].dot(input)
    return sums_over(input, axis, keepdim)


@kernel
def nansum(input: Array, dim: Ints | None, keepdim: bool, dtype: str | None) -> Array:
    return sum_ext(masked(input, input == input), dim, keepdim, dtype)


@kernel
def mean_ext(input: Array, dim: Ints | None, keepdim: bool, dtype: str | None) -> Array:
    if dtype:
        input = converted(input, np.dtype(dtype))
    if input.dtype in HALVES:
        return mean_ext(widen(input), dim, keepdim, None).astype(input.dtype)
    total = sum_ext(input, dim, keepdim, None)
    return total / constant(input.size // (total.size or 1), input.dtype)


@kernel
def prod_ext(input: Array, dim: int | None, keepdim: bool, dtype: str | None) -> Array:
    if input.size >= LARGE and input.dtype in NATIVE and not dtype:
        # NumPy multiplies along a row one element at a time, but whole rows in vectors.
        axis = -1 if dim is None else dim
        while (size := input.shape[axis]) > _FEW and size % 2 == 0:
            half = size // 2
            input = input[along(axis, slice(half))] * input[along(axis, slice(half, None))]
    return _total(np.multiply, input, dim, keepdim, dtype)


@kernel
def logsumexp(input: Array, dim: Ints, keepdim: bool) -> Array:
    dtype = input.dtype if input.dtype.kind not in "biu" else np.dtype(np.float32)
    values, axis = widen(as_dtype(input, dtype)), axes_or_all(input, dim)
    peak = np.maximum.reduce(values, axis, keepdims=True, initial=-np.inf)
    # An infinite peak would turn itself into NaN.
    peak = np.where(np.isfinite(peak), peak, values.dtype.type(0))
    total = np.log(sums_along(np.exp(values - peak), axis)) + peak
    return as_dtype(total if keepdim else total.squeeze(axis), dtype)


@kernel
def cumsum_ext(input: Array, dim: int, dtype: str | None) -> Array:
    if dtype or input.dtype.kind == "b":
        input = converted(input, np.dtype(dtype or np.int64))
    if not input.ndim:
        return input.copy()
    terms = widen(input)
    return as_dtype(np.add.accumulate(terms, dim, terms.dtype), input.dtype)


@kernel
def count_nonzero(input: Array, dim: Ints | None) -> Array:
    if axis := axes_or_all(input, dim):
        return _sum(input.astype(bool, copy=False), axis, np.int64)
    return np.array(np.count_nonzero(input), np.int64)


def _truth(ufunc: np.ufunc) -> Kernel:
    def reduce(input: Array, axis: Ints | None, keep_dims: bool) -> Array:
        truths = input.astype(bool, copy=False)
        return ufunc.reduce(truths, axes_or_all(input, axis), keepdims=keep_dims)

    return reduce


KERNELS["reduce_all"] = _truth(np.logical_and)
KERNELS["reduce_any"] = _truth(np.logical_or)
