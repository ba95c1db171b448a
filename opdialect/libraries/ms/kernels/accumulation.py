"""Accurate sums, which every kernel that adds many terms shares.

Narrower floats add up in float64. That leaves rounding errors far below their own precision, so a
sum does not depend on the layout of its terms, and no partial sum overflows. Float64 has nothing
wider, and adds up in a cascade, whose error grows with the logarithm of the count.
"""

from collections.abc import Callable

import numpy as np

from opdialect.libraries.ms.kernels.common import Array, Ints, along, as_dtype
from opdialect.libraries.ms.kernels.numbers import wrapping
from opdialect.runtime.dtypes import dtype_set

FLOAT64 = np.dtype(np.float64)
COMPLEX128 = np.dtype(np.complex128)

NARROW_FLOATS = dtype_set("float16", "bfloat16", "float32")

NARROW = dtype_set("float16", "bfloat16", "float32", "complex64")
"""The dtypes that have a wider one to accumulate in."""

_sum = np.add.reduce

_FAN_IN = 16
"""How many terms one level of the cascade adds in a row."""

_LONGEST_PAIRWISE = 8192
"""NumPy adds this many neighbours in memory pairwise, which is a cascade already."""

_HEADROOM = 2.0**64
"""More than any count of terms."""

SHORT_PRODUCT = 512
"""BLAS adds up to this many products accurately enough."""

_SHORT_ROW = 64
_ONES = [np.ones(length) for length in range(_SHORT_ROW + 1)]


def wide_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype in which terms of `dtype` add up."""
    if dtype.kind in "biu":
        return np.dtype(np.int64)
    return COMPLEX128 if dtype.kind == "c" else FLOAT64


def to_wide(array: Array) -> Array:
    """Floats as float64, and complex numbers as complex128. Integers stay as they are."""
    return array.astype(wide_dtype(array.dtype)) if array.dtype in NARROW else array


def scaled(array: Array, factor: float) -> Array:
    """`array * factor`, made wide first. Integers wrap round, and so may the factor."""
    if array.dtype.kind in "biu":
        return array * wrapping(int(factor), array.dtype)
    return to_wide(array) * float(factor)


def accurate_sum(terms: Array, axis: int | Ints | None = None, keepdims: bool = False) -> Array:
    """`np.sum` of floats or complex numbers, rounded once to their dtype."""
    return as_dtype(wide_sum(terms, axis, keepdims), terms.dtype)


def wide_sum(terms: Array, axis: int | Ints | None = None, keepdims: bool = False) -> Array:
    """`np.sum` in the `wide_dtype`, for a kernel that computes on with it before it rounds."""
    dtype = terms.dtype
    if dtype in NARROW_FLOATS:
        # A product with ones starts sooner than a reduction, which starts anew for each row.
        if axis is None:
            if not keepdims and terms.size <= _SHORT_ROW:
                return terms.astype(FLOAT64).ravel().dot(_ONES[terms.size])
        elif terms.ndim == 2:
            rows, columns = terms.shape
            if columns <= _SHORT_ROW and axis in ((1,), (-1,), 1, -1):
                sums = terms.astype(FLOAT64).dot(_ONES[columns])
                return sums[:, None] if keepdims else sums
            if rows <= _SHORT_ROW and columns <= _SHORT_ROW and axis in ((0,), 0):
                sums = _ONES[rows].dot(terms.astype(FLOAT64))
                return sums[None] if keepdims else sums
        return _sum(terms, axis, FLOAT64, keepdims=keepdims)
    if terms.size > _FAN_IN and dtype in (FLOAT64, COMPLEX128):
        return _cascade(terms, axis, keepdims)
    return _sum(terms, axis, wide_dtype(dtype), keepdims=keepdims)


def _cascade(terms: Array, axis: int | Ints | None, keepdims: bool) -> Array:
    if axis is None:
        total = _cascade_along(terms.ravel("K"), 0)
        return total.reshape((1,) * terms.ndim if keepdims else ())
    axes = axis if isinstance(axis, tuple) else (axis,)
    if not axes:
        return terms.copy()
    for each in sorted(each % terms.ndim for each in axes):
        terms = _cascade_along(terms, each)
    return terms if keepdims else terms.squeeze(axes)


def _cascade_along(terms: Array, axis: int) -> Array:
    """Keeps the axis. Each level cuts it into `_FAN_IN` slabs, and adds those up."""
    is_pairwise = axis == terms.ndim - 1 and terms.flags.c_contiguous
    while terms.shape[axis] > (_LONGEST_PAIRWISE if is_pairwise else 2 * _FAN_IN):
        thickness, left_over = divmod(terms.shape[axis], _FAN_IN)
        shape = (*terms.shape[:axis], _FAN_IN, thickness, *terms.shape[axis + 1 :])
        sums = _sum(terms[along(axis, slice(left_over, None))].reshape(shape), axis)
        if left_over:
            rest = terms[along(axis, slice(left_over))]
            sums[along(axis, slice(1))] += _sum(rest, axis, keepdims=True)
        terms = sums
    return _sum(terms, axis, keepdims=True)


def wide_sum_of_products(left: Array, right: Array, axis: Ints | None) -> Array:
    """For float64 arrays of one shape. Keeps the summed dimensions."""
    sums_rows = left.ndim and (axis is None or -1 in axis or left.ndim - 1 in axis)
    if not (sums_rows and _FAN_IN <= left.shape[-1] <= _LONGEST_PAIRWISE):
        return wide_sum(left * right, axis, True)
    # BLAS never stores the products.
    sums = np.matmul(left[..., None, :], right[..., None])[..., 0]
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


def wide_sums_at(places: Array, terms: Array, size: int) -> Array:
    """A vector of `size` sums in the `wide_dtype`: each term is added at its place.

    `places` has the shape of `terms`, and runs from 0 to below `size`.
    """
    sums = np.zeros(size, wide_dtype(terms.dtype))
    np.add.at(sums, places.ravel(), as_dtype(terms, sums.dtype).ravel())
    return sums
