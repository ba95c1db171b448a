"""Comparisons, tests of single elements, and logic on truth values and bits."""

import numpy as np

from opdialect.runtime.kernels import KERNELS, kernel
from opdialect.runtime.kernels.common import Array, widen
from opdialect.runtime.kernels.elementwise import EXACT, with_number

_SAME_NAME = (
    "equal not_equal greater greater_equal less less_equal isfinite isinf "
    "logical_and logical_or logical_xor logical_not bitwise_not"
)
KERNELS.update({name: getattr(np, name) for name in _SAME_NAME.split()})

for _name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
    KERNELS[f"{_name}_tensor"] = getattr(np, _name)
    KERNELS[f"{_name}_scalar"] = with_number(getattr(np, _name))


@kernel
def equal_ext(input: Array, other: Array) -> Array:
    return np.array([input.shape == other.shape and (widen(input) == widen(other)).all()])


@kernel
def isneginf(input: Array) -> Array:
    return np.equal(widen(input), -np.inf)


@kernel
def isclose(input: Array, other: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    x, y = (each.astype(float) if each.dtype in EXACT else widen(each) for each in (input, other))
    with np.errstate(invalid="ignore", over="ignore"):
        gap = np.absolute(x - y)
        close = ((gap <= atol + rtol * np.absolute(y)) & np.isfinite(gap)) | (input == other)
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close
