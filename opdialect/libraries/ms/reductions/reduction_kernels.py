"""Kernels of sums, products and truth over dimensions."""

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, Kernel, kernel
from opdialect.libraries.ms.kernels.accumulation import wide_mean, without_overflow
from opdialect.libraries.ms.kernels.arrays import (
    EXACT,
    FLOAT64,
    NARROW,
    Array,
    Ints,
    as_dtype,
    converted,
    to_wide,
    widen,
)
from opdialect.libraries.ms.kernels.elementwise import masked
from opdialect.model.dtypes import accumulated
from opdialect.runtime.numpy.sums import wide_dtype, wide_sum

_sum = np.add.reduce
_ACCUMULATED = {dtype: np.dtype(accumulated(dtype.name)) for dtype in EXACT}

_MANTISSAS_PER_BLOCK = 512
"""Each is at least a half, so the product of so many is far from underflow."""


def axes_or_all(input: Array, dims: Ints | None) -> Ints | None:
    """NumPy takes no axis of a scalar, and reduces nothing for ()."""
    return dims if dims and input.ndim else None


def _terms_for(input: Array, dtype: str | None) -> tuple[Array, np.dtype]:
    """The elements to combine, and the result's dtype. A float result alone is rounded to it."""
    if dtype is None:
        return input, _ACCUMULATED.get(input.dtype, input.dtype)
    result = np.dtype(dtype)
    if result == input.dtype:
        return input, result
    return converted(input, result if result in EXACT else wide_dtype(result)), result


@kernel
def sum_ext(input: Array, dim: Ints | None, keepdim: bool, dtype: str | None) -> Array:
    axis = axes_or_all(input, dim)
    if dtype is None and input.dtype in NARROW:
        return np.asarray(wide_sum(input, axis, keepdim), input.dtype)
    terms, result = _terms_for(input, dtype)
    if result in EXACT:
        return _sum(terms, axis, result, keepdims=keepdim)
    return as_dtype(without_overflow(lambda each: wide_sum(each, axis, keepdim), terms), result)


@kernel
def nansum(input: Array, dim: Ints | None, keepdim: bool, dtype: str | None) -> Array:
    return sum_ext(masked(input, input == input), dim, keepdim, dtype)


@kernel
def mean_ext(input: Array, dim: Ints | None, keepdim: bool, dtype: str | None) -> Array:
    terms, result = _terms_for(input, dtype)
    return np.asarray(wide_mean(terms, axes_or_all(input, dim), keepdim), result)


@kernel
def prod_ext(input: Array, dim: int | None, keepdim: bool, dtype: str | None) -> Array:
    factors, result = _terms_for(input, dtype)
    if result in EXACT:
        return np.multiply.reduce(factors, dim, result, keepdims=keepdim)
    try:
        with np.errstate(over="raise", under="raise"):
            product = np.multiply.reduce(factors, dim, wide_dtype(result), keepdims=keepdim)
    except FloatingPointError:
        product = _product_of_any_range(to_wide(factors), dim, keepdim)
    return as_dtype(product, result)


def _product_of_any_range(factors: Array, dim: int | None, keepdim: bool) -> Array:
    """Multiplies mantissas and adds exponents, so that only the last step can leave the range."""
    rows = factors.ravel() if dim is None else np.moveaxis(factors, dim, -1)
    rows, exponents = _mantissas_and_exponents(rows)
    while rows.shape[-1] > 1:
        starts = np.arange(0, rows.shape[-1], _MANTISSAS_PER_BLOCK)
        rows, more = _mantissas_and_exponents(np.multiply.reduceat(rows, starts, -1))
        exponents += more
    # `ldexp` takes 32-bit exponents, and these are past the range already.
    product = _times_power_of_two(rows[..., 0], np.clip(exponents, -9999, 9999).astype(np.int32))
    if not keepdim:
        return product
    return product.reshape((1,) * factors.ndim) if dim is None else np.expand_dims(product, dim)


def _mantissas_and_exponents(rows: Array) -> tuple[Array, Array]:
    """The exponents are summed along each row."""
    exponents = np.frexp(np.abs(rows))[1]
    return _times_power_of_two(rows, -exponents), _sum(exponents, -1, np.int64)


def _times_power_of_two(values: Array, exponents: Array) -> Array:
    if values.dtype == FLOAT64:
        return np.ldexp(values, exponents)
    scaled = np.empty_like(values)
    scaled.real = np.ldexp(np.real(values), exponents)
    scaled.imag = np.ldexp(np.imag(values), exponents)
    return scaled


@kernel
def logsumexp(input: Array, dim: Ints, keepdim: bool) -> Array:
    is_exact, axis = input.dtype in EXACT, axes_or_all(input, dim)
    values = input.astype(FLOAT64) if is_exact else widen(input)
    peak = np.maximum.reduce(values, axis, keepdims=True, initial=-np.inf)
    # An infinite peak would turn itself into NaN.
    peak = np.where(np.isfinite(peak), peak, values.dtype.type(0))
    with np.errstate(over="ignore", divide="ignore"):
        # The peak's own term, 1, stays out of the sum, where it would round the small ones away.
        is_peak, terms = values == peak, np.exp(values - peak)
        terms -= is_peak
        other_peaks = _sum(is_peak, axis, np.int64, keepdims=True) - 1
        total = np.log1p(wide_sum(terms, axis, True) + other_peaks) + peak
    dtype = np.dtype(np.float32) if is_exact else input.dtype
    return as_dtype(total if keepdim else total.squeeze(axis), dtype)


@kernel
def cumsum_ext(input: Array, dim: int, dtype: str | None) -> Array:
    terms, result = input, input.dtype
    if dtype or result.kind == "b":
        terms, result = _terms_for(input, dtype)
    sums = terms.astype(wide_dtype(result) if result in NARROW else result)
    if sums.ndim:
        np.add.accumulate(sums, dim, sums.dtype, sums)
    return as_dtype(sums, result)


def _truth(ufunc: np.ufunc) -> Kernel:
    def reduce(input: Array, axis: Ints | None, keep_dims: bool) -> Array:
        truths = input.astype(bool, copy=False)
        return ufunc.reduce(truths, axes_or_all(input, axis), keepdims=keep_dims)

    return reduce


KERNELS["reduce_all"] = _truth(np.logical_and)
KERNELS["reduce_any"] = _truth(np.logical_or)
