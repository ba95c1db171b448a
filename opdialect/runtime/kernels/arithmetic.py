"""Arithmetic on two operands. Integer division by zero gives zero, with NumPy's warning."""

from typing import Any

import numpy as np

from opdialect.runtime.kernels import KERNELS, Kernel, kernel
from opdialect.runtime.kernels.common import LARGE, NATIVE, Array, as_dtype
from opdialect.runtime.kernels.elementwise import (
    EXACT,
    FLOAT32,
    ZERO,
    formula,
    formula_kernel,
    in_place,
    log1p_of_fraction,
    masked,
    number_first,
    promoted,
    scalar,
    with_number,
)

_times = with_number(np.multiply)


def _scaled(ufunc: np.ufunc) -> Kernel:
    def combine(input: Array, other: Array, alpha: float, out: Array | None = None) -> Array:
        if alpha != 1:
            other = as_dtype(_times(other, alpha), other.dtype)
        return ufunc(input, other, out)

    return combine


def _mixed(function: Kernel) -> Kernel:
    """For an operator whose two tensors are in no dtype group."""
    return lambda input, other, *options: function(*promoted(input, other), *options)


def _updating(function: Kernel) -> Kernel:
    """`function` takes two tensors of one dtype, any options, and where to put the result."""

    def update(input: Array, other: Array, *options: Any) -> Array:
        if input.dtype is other.dtype:
            return function(input, other, *options, input)
        input[...] = function(*promoted(input, other), *options)
        return input

    return update


def _updating_with_number(function: Kernel) -> Kernel:
    through_copy = in_place(with_number(function))

    def update(input: Array, other: float, *options: Any) -> Array:
        if input.dtype in NATIVE:
            return function(input, scalar(other, input.dtype), *options, input)
        return through_copy(input, other, *options)

    return update


@kernel
def div(input: Array, other: Array) -> Array:
    if input.dtype in EXACT:
        return np.divide(input, other, dtype=FLOAT32, casting="unsafe")
    return np.divide(input, other)


def _whole_quotient(input: Array, other: Array, rounding: np.ufunc) -> Array | None:
    """The exact rounded quotient of large float32 tensors, where float64 can give it.

    NumPy's own loops call `fmod` on each element, which is many times slower.
    """
    if input.dtype != FLOAT32 or max(input.size, other.size) < LARGE or np.isinf(other).any():
        return None
    with np.errstate(all="ignore"):
        quotient = np.divide(input, other, dtype=np.float64)
    # Below this the division cannot round across a whole number, and its product is exact.
    is_exact = quotient.size and quotient.min() > -(2**24) and quotient.max() < 2**24
    return rounding(quotient, quotient) if is_exact else None


def _left_over(ufunc: np.ufunc, rounding: np.ufunc) -> Kernel:
    def left_over(input: Array, other: Array) -> Array:
        if (quotient := _whole_quotient(input, other, rounding)) is None:
            return ufunc(input, other)
        quotient *= other
        result = np.subtract(input, quotient, quotient).astype(FLOAT32)
        return np.copysign(result, other if rounding is np.floor else input, result)

    return left_over


_fmod, _remainder = _left_over(np.fmod, np.trunc), _left_over(np.remainder, np.floor)


@kernel
def divmod_(
    input: Array, other: Array, rounding_mode: str | None, out: Array | None = None
) -> Array:
    if rounding_mode is None:
        return div(input, other) if out is None else np.divide(input, other, out)
    if rounding_mode in ("floor", "FLOOR"):
        if (quotient := _whole_quotient(input, other, np.floor)) is None:
            return np.floor_divide(input, other, out)
        return np.positive(quotient, out, dtype=FLOAT32)
    if input.dtype in EXACT:
        return np.floor_divide(input - np.fmod(input, other), other, out)
    return np.trunc(input / other, out)


@kernel
def pow_(base: Array, exponent: Array) -> Array:
    if base.dtype.kind != "i":
        return np.power(base, exponent)
    is_negative = exponent < 0
    if not np.count_nonzero(is_negative):
        return np.power(base, exponent)
    # NumPy refuses these. Only 1 and -1 have whole reciprocals, and parity decides their powers.
    powers = np.power(
        base, np.where(is_negative, np.fmod(exponent, exponent.dtype.type(2)) != 0, exponent)
    )
    return masked(powers, ~is_negative | (np.absolute(base) == 1))


_power = with_number(pow_)
_QUICK_POWERS: dict[float, Kernel] = {
    1: np.ndarray.copy,
    2: np.square,
    3: lambda x: x * x * x,
    -1: np.reciprocal,
    0.5: np.sqrt,
}


@kernel
def pow_tensor_scalar(input: Array, exponent: float) -> Array:
    if exponent in _QUICK_POWERS and input.dtype in NATIVE:
        return _QUICK_POWERS[exponent](input)
    return _power(input, exponent)


@kernel
def atan2_ext(input: Array, other: Array) -> Array:
    if input.dtype in EXACT:
        return np.arctan2(input.astype(FLOAT32), other.astype(FLOAT32))
    return np.arctan2(input, other)


@formula_kernel
def logaddexp(x: Array, y: Array) -> Array:
    if x.size < LARGE:
        return np.logaddexp(x, y)
    # NumPy's own loop is not vectorised. Equal infinities give a NaN gap, which fmin drops.
    greater = np.maximum(x, y)
    with np.errstate(invalid="ignore"):
        gap = np.minimum(x, y) - greater
    greater += log1p_of_fraction(np.exp(np.fmin(gap, 0, gap), gap))
    return greater


@formula
def xlogy(x: Array, y: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        product = x * np.log(y)
    return masked(product, (x != ZERO) | np.isnan(y))


@kernel
def polar(magnitude: Array, angle: Array) -> Array:
    result = np.empty(angle.shape, np.complex64 if angle.itemsize == 4 else np.complex128)
    np.multiply(magnitude, np.cos(angle), result.real)
    np.multiply(magnitude, np.sin(angle), result.imag)
    return result


_add, _subtract = _scaled(np.add), _scaled(np.subtract)

KERNELS.update(
    add=np.add,
    sub=np.subtract,
    mul=np.multiply,
    gcd=np.gcd,
    maximum=np.maximum,
    minimum=np.minimum,
    add_ext=_add,
    sub_ext=_subtract,
    muls=_times,
    divs=with_number(div),
    divmods=with_number(divmod_),
    fmod_tensor=_mixed(_fmod),
    fmod_scalar=with_number(_fmod),
    remainder_tensor_tensor=_mixed(_remainder),
    remainder_tensor_scalar=with_number(_remainder),
    remainder_scalar_tensor=number_first(_remainder),
    pow_scalar_tensor=number_first(pow_),
    xlogy=xlogy,
    xlogy_scalar_other=with_number(xlogy),
    xlogy_scalar_self=number_first(xlogy),
    inplace_add_ext=_updating(_add),
    inplace_sub_ext=_updating(_subtract),
    inplace_mul=_updating(np.multiply),
    inplace_div=_updating(np.divide),
    inplace_divmod=_updating(divmod_),
    inplace_adds_ext=_updating_with_number(_add),
    inplace_sub_scalar=_updating_with_number(_subtract),
    inplace_muls=_updating_with_number(np.multiply),
    inplace_divs=_updating_with_number(np.divide),
    inplace_divmods=_updating_with_number(divmod_),
)
