"""Sums, means and matrix products that stay accurate and within range, on `runtime.numpy.sums`."""

from collections.abc import Callable

import numpy as np

from opdialect.libraries.ms.kernels.arrays import FLOAT64, NARROW, Array, Ints, as_dtype, to_wide
from opdialect.runtime.numpy.sums import LONGEST_PAIRWISE, wide_sum

_HEADROOM = 2.0**64
"""More than any count of terms."""

SHORT_PRODUCT = 512
"""BLAS adds up to this many products accurately enough."""

_LONGEST_FLOAT32_DOT = 1024
"""BLAS spreads a row over its vector registers, but adds in a row within each."""

_SHORTEST_DOT = 16
"""Shorter rows do not repay a call of BLAS each."""


def wide_sum_of_products(left: Array, right: Array, axis: Ints | None) -> Array:
    """For two float32 or two float64 arrays of one shape. Keeps the summed dimensions."""
    sums_rows = left.ndim and (axis is None or -1 in axis or left.ndim - 1 in axis)
    longest = LONGEST_PAIRWISE if left.dtype == FLOAT64 else _LONGEST_FLOAT32_DOT
    if not (sums_rows and _SHORTEST_DOT <= left.shape[-1] <= longest):
        return wide_sum(left * right, axis, True)
    # BLAS never stores the products.
    sums = to_wide(np.matmul(left[..., None, :], right[..., None])[..., 0])
    return sums if axis and len(axis) == 1 else wide_sum(sums, axis, True)


def wide_mean(terms: Array, axis: Ints | None, keepdims: bool) -> Array:
    """`np.mean` in the `wide_dtype`."""
    if terms.dtype in NARROW:
        return _mean(terms, axis, keepdims)
    return without_overflow(lambda scaled: _mean(scaled, axis, keepdims), terms)


def _mean(terms: Array, axis: Ints | None, keepdims: bool) -> Array:
    total = wide_sum(terms, axis, keepdims)
    return total / float(terms.size // (total.size or 1))


def without_overflow(linear_map: Callable[[Array], Array], terms: Array) -> Array:
    """Applies a map whose results may fit the `wide_dtype` where its partial sums do not."""
    if terms.dtype in NARROW:
        return linear_map(terms)
    try:
        with np.errstate(over="raise"):
            return linear_map(terms)
    except FloatingPointError:
        with np.errstate(over="ignore", invalid="ignore"):
            plain = linear_map(terms)
        return np.where(np.isfinite(plain), plain, linear_map(terms / _HEADROOM) * _HEADROOM)


def accurate_matmul(left: Array, right: Array) -> Array:
    """`np.matmul` in a dtype that BLAS has. A long inner dimension is summed in blocks.

    BLAS does that itself for large results, but adds in a row for a vector or a thin matrix.
    """
    inner = left.shape[-1]
    if inner <= SHORT_PRODUCT or left.dtype.kind not in "fc":
        return np.matmul(left, right)
    if right.ndim == 1:
        return accurate_matmul(left, right[:, None])[..., 0]
    if left.ndim == 1:
        return accurate_matmul(left[None], right)[..., 0, :]
    left, right = _for_blas(left), _for_blas(right)
    # So the blocks' results together have no more elements than one row of `left`.
    block = max(SHORT_PRODUCT // 2, left.shape[-2] * right.shape[-1])
    count = inner // block
    if count < 2:
        return np.matmul(left, right)
    end = count * block
    lefts = left[..., :end].reshape(*left.shape[:-1], count, block).swapaxes(-2, -3)
    rights = right[..., :end, :].reshape(*right.shape[:-2], count, block, right.shape[-1])
    total = wide_sum(np.matmul(lefts, rights), -3)
    if end < inner:
        total += np.matmul(left[..., end:], right[..., end:, :])
    return as_dtype(total, left.dtype)


def _for_blas(matrices: Array) -> Array:
    """NumPy multiplies other layouts by a plain loop, which is slow and adds in a row."""
    is_dense = min(matrices.strides[-2:]) == matrices.itemsize
    return matrices if is_dense else np.ascontiguousarray(matrices)
