"""Accurate sums, which every kernel that adds many terms shares.

Narrower floats add up in float64. That leaves rounding errors far below their own precision, so a
sum does not depend on the layout of its terms, and no partial sum overflows. Float64 has nothing
wider, and adds up in a cascade, whose error grows with the logarithm of the count.
"""

import numpy as np

from opdialect.runtime.dtypes import dtype_set
from opdialect.runtime.kernels.common import Array, Ints, along, as_dtype

FLOAT64 = np.dtype(np.float64)
COMPLEX128 = np.dtype(np.complex128)

NARROW_FLOATS = dtype_set("float16", "bfloat16", "float32")

_sum = np.add.reduce

_FAN_IN = 16
"""How many terms one level of the cascade adds in a row."""

_LONGEST_PAIRWISE = 8192
"""NumPy adds this many neighbours in memory pairwise, which is a cascade already."""

_SHORT_ROW = 64
_ONES = [np.ones(length) for length in range(_SHORT_ROW + 1)]


def wide_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype in which terms of `dtype` add up."""
    if dtype.kind in "biu":
        return np.dtype(np.int64)
    return COMPLEX128 if dtype.kind == "c" else FLOAT64


def accurate_sum(terms: Array, axis: int | Ints | None = None, keepdims: bool = False) -> Array:
    """`np.sum` of floats or complex numbers, rounded once to their dtype."""
    return as_dtype(wide_sum(terms, axis, keepdims), terms.dtype)


def wide_sum(terms: Array, axis: int | Ints | None = None, keepdims: bool = False) -> Array:
    """`np.sum` in the `wide_dtype`, for a kernel that computes on with it before it rounds."""
    dtype = terms.dtype
    if dtype in NARROW_FLOATS:
        if terms.ndim == 2 and terms.size > 0:
            # A product with ones starts sooner than a reduction, which starts anew for each row.
            rows, columns = terms.shape
            if columns <= _SHORT_ROW and axis in (1, -1, (1,), (-1,)):
                sums = terms.astype(FLOAT64).dot(_ONES[columns])
                return sums[:, None] if keepdims else sums
            if rows <= _SHORT_ROW and columns <= _SHORT_ROW and axis in (0, (0,)):
                sums = _ONES[rows].dot(terms.astype(FLOAT64))
                return sums[None] if keepdims else sums
        return _sum(terms, axis, FLOAT64, None, keepdims)
    if terms.size > _FAN_IN and dtype in (FLOAT64, COMPLEX128):
        return _cascade(terms, axis, keepdims)
    return _sum(terms, axis, wide_dtype(dtype), None, keepdims)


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


def wide_sums_at(places: Array, terms: Array, size: int) -> Array:
    """A vector of `size` sums in the `wide_dtype`: each term is added at its place.

    `places` has the shape of `terms`, and runs from 0 to below `size`.
    """
    sums = np.zeros(size, wide_dtype(terms.dtype))
    np.add.at(sums, places.ravel(), as_dtype(terms, sums.dtype).ravel())
    return sums
