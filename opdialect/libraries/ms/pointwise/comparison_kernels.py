"""Comparisons, tests of single elements, and logic on truth values and bits."""

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.arrays import EXACT, Array, widen
from opdialect.libraries.ms.kernels.numbers import WithNumber, pair_kernel, through_float64

for _name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal"):
    pair_kernel(_name, getattr(np, _name))

_SAME_NAME = "isfinite isinf logical_and logical_or logical_xor logical_not bitwise_not"
KERNELS.update({name: getattr(np, name) for name in _SAME_NAME.split()})

for _name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
    KERNELS[f"{_name}_tensor"] = getattr(np, _name)
    KERNELS[f"{_name}_scalar"] = WithNumber(f"{_name}_scalar", "other", getattr(np, _name)).second


@kernel
def equal_ext(input: Array, other: Array) -> Array:
    return np.array([input.shape == other.shape and (widen(input) == widen(other)).all()])


@kernel
def isclose(input: Array, other: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    if input.dtype in EXACT:
        # The gap between two integers always fits uint64, where it is exact.
        greater, lesser = np.maximum(input, other), np.minimum(input, other)
        gap = np.subtract(greater, lesser, dtype=np.uint64, casting="unsafe")
        return (gap <= atol + rtol * np.absolute(other.astype(float))) | (gap == 0)

    def are_close(x: Array, y: Array) -> Array:
        gap = np.absolute(x - y)
        close = ((gap <= atol + rtol * np.absolute(y)) & np.isfinite(gap)) | (x == y)
        return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close

    # In a narrower dtype the tolerances would round or vanish, and the gap could overflow.
    with np.errstate(invalid="ignore", over="ignore"):
        return through_float64(are_close, input, other, np.dtype(bool))
