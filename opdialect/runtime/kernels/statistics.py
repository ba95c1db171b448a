"""Kernels of variances, vector norms and histograms."""

import math

import numpy as np

from opdialect.core.errors import OperatorError
from opdialect.runtime.kernels import KERNELS, kernel
from opdialect.runtime.kernels.common import Array, Ints, as_dtype, constant, sums_along, widen
from opdialect.runtime.kernels.reduction import axes_or_all, sums_over


def _moments(input: Array, dim: Ints | None, correction: int, keepdim: bool) -> tuple[Array, Array]:
    """The variance and the mean, in float32 at least."""
    values, axis = widen(input), axes_or_all(input, dim)
    total, dtype = sums_along(values, axis), values.dtype
    count = input.size // (total.size or 1)
    mean = total / constant(count, dtype)
    deviations = values - mean
    deviations *= deviations
    variance = sums_over(deviations, axis, keepdim) / constant(max(count - correction, 0), dtype)
    return variance, mean.reshape(variance.shape)


@kernel
def var(input: Array, dim: Ints | None, correction: int, keepdim: bool) -> Array:
    return as_dtype(_moments(input, dim, correction, keepdim)[0], input.dtype)


@kernel
def std(input: Array, dim: Ints | None, correction: int, keepdim: bool) -> Array:
    return as_dtype(np.sqrt(_moments(input, dim, correction, keepdim)[0]), input.dtype)


@kernel
def var_mean(input: Array, dim: Ints | None, correction: int, keepdim: bool) -> tuple[Array, Array]:
    variance, mean = _moments(input, dim, correction, keepdim)
    return as_dtype(variance, input.dtype), as_dtype(mean, input.dtype)


@kernel
def std_mean(input: Array, dim: Ints | None, correction: int, keepdim: bool) -> tuple[Array, Array]:
    variance, mean = _moments(input, dim, correction, keepdim)
    return as_dtype(np.sqrt(variance), input.dtype), as_dtype(mean, input.dtype)


def _norm(values: Array, p: float, axis: Ints | None, keepdim: bool) -> Array:
    if p == 2:
        return np.sqrt(sums_over(values * values, axis, keepdim))
    if p == 0:
        return np.add.reduce(values != 0, axis, np.int64, keepdims=keepdim)
    magnitudes = np.abs(values)
    if p == 1:
        return sums_over(magnitudes, axis, keepdim)
    if math.isinf(p):
        return (np.maximum if p > 0 else np.minimum).reduce(magnitudes, axis, keepdims=keepdim)
    return sums_over(magnitudes**p, axis, keepdim) ** (1 / p)


@kernel
def norm(input: Array, p: float, dim: Ints | None, keepdim: bool, dtype: str | None) -> Array:
    if dtype:
        input = input.astype(dtype, copy=False)
    return as_dtype(_norm(widen(input), p, axes_or_all(input, dim), keepdim), input.dtype)


KERNELS["linalg_vector_norm"] = norm


@kernel
def histc_ext(input: Array, bins: int, low: float, high: float) -> Array:
    values = input.astype(np.float64).ravel()
    if low == high and values.size:
        low, high = values.min(), values.max()
        if not math.isfinite(high - low):
            raise OperatorError(f"'input' runs from {low} to {high}, which bins cannot cover")
    else:
        values = values[(values >= low) & (values <= high)]
    # Equal elements get a range of 1 to either side.
    values -= low
    values += low == high
    values *= bins
    values /= high - low or 2
    return np.bincount(np.minimum(values.astype(np.intp), bins - 1), None, bins).astype(input.dtype)


@kernel
def bincount_ext(input: Array, weights: Array | None, minlength: int) -> Array:
    numbers = input.astype(np.intp, copy=False)
    if numbers.size and (least := numbers.min()) < 0:
        raise OperatorError(f"'input' must not be negative, got {least}")
    if weights is None:
        return np.bincount(numbers, None, minlength)
    sums = np.bincount(numbers, weights.astype(np.float64, copy=False), minlength)
    return sums.astype(np.float32 if weights.dtype == np.float32 else np.float64, copy=False)
