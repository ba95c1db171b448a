"""Arithmetic on two operands."""

from typing import Any

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, Kernel, kernel, on_floats
from opdialect.libraries.ms.kernels.arrays import (
    EXACT,
    FLOAT32,
    LARGE,
    NATIVE,
    Array,
    as_dtype,
    stretched,
    to_wide,
)
from opdialect.libraries.ms.kernels.elementwise import ZERO, formula, masked, promoted
from opdialect.libraries.ms.kernels.numbers import (
    WithNumber,
    exact_kernel,
    in_float64,
    pair_kernel,
    through_float64,
    wrapping,
)
from opdialect.model.errors import OperatorError
from opdialect.model.scalars import INTEGER_RANGES, Number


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


def _sum_kernels(ufunc: np.ufunc, plain: str, scaled: str, by_tensor: str, by_number: str) -> None:
    """Registers addition or subtraction: plain, with `alpha`, and in place."""
    with_number = pair_kernel(plain, ufunc)
    update_with_number = WithNumber(by_number, "other", ufunc).in_place

    def with_alpha(input: Array, other: Array, alpha: Number, out: Array | None = None) -> Array:
        if alpha == 1:
            return ufunc(input, other, out)
        if input.dtype in EXACT:
            return ufunc(input, np.multiply(other, wrapping(int(alpha), other.dtype)), out)
        # The product may overflow the dtype, or cancel against the input.
        return through_float64(lambda x, y: ufunc(x, y * alpha), input, other, input.dtype, out)

    KERNELS[scaled] = with_alpha
    KERNELS[by_tensor] = _updating(with_alpha)
    KERNELS[by_number] = lambda input, other, alpha: update_with_number(
        input, other if alpha == 1 else other * alpha
    )

    @exact_kernel(scaled)
    def with_alpha_and_number(input: Array, other: Array, alpha: Number) -> Array:
        if alpha == 1:
            return with_number(input, other)
        if input.dtype in EXACT:
            return with_alpha(np.asarray(input), np.asarray(other), alpha)
        return as_dtype(with_alpha(in_float64(input), in_float64(other), alpha), input.dtype)


_sum_kernels(np.add, "add", "add_ext", "inplace_add_ext", "inplace_adds_ext")
_sum_kernels(np.subtract, "sub", "sub_ext", "inplace_sub_ext", "inplace_sub_scalar")


def _divide(input: Array, other: Array, out: Array | None = None) -> Array:
    if input.dtype in EXACT:
        return np.divide(input, other, dtype=FLOAT32, casting="unsafe")
    return np.divide(input, other, out)


def _whole_quotient(input: Array, other: Array, rounding: np.ufunc) -> Array | None:
    """The exact rounded quotient of large float32 tensors, where float64 can give it.

    NumPy's own loops give the same values, but call `fmod` on each element and take far longer.
    """
    if input.dtype != FLOAT32 or max(input.size, other.size) < LARGE or np.isinf(other).any():
        return None
    with np.errstate(all="ignore"):
        quotient = np.divide(input, other, dtype=np.float64)
    # Below this the division cannot round across a whole number, and its product is exact.
    is_exact = quotient.size and quotient.min() > -(2**24) and quotient.max() < 2**24
    return rounding(quotient, quotient) if is_exact else None


def _refuse_zero_divisor(input: Array, other: Array) -> None:
    """For integers, where no infinity or NaN could stand for the result."""
    if input.size and np.count_nonzero(other) < other.size:
        raise OperatorError("integer division by zero: 'other' holds a 0")


def _left_over(ufunc: np.ufunc, rounding: np.ufunc) -> Kernel:
    def left_over(input: Array, other: Array) -> Array:
        if input.dtype in EXACT:
            _refuse_zero_divisor(input, other)
        if (quotient := _whole_quotient(input, other, rounding)) is None:
            return ufunc(input, other)
        quotient *= other
        result = np.subtract(input, quotient, quotient).astype(FLOAT32)
        return np.copysign(result, other if rounding is np.floor else input, result)

    return left_over


_fmod, _remainder = _left_over(np.fmod, np.trunc), _left_over(np.remainder, np.floor)


def _divmod(
    input: Array, other: Array, rounding_mode: str | None, out: Array | None = None
) -> Array:
    if rounding_mode is None:
        return _divide(input, other, out)
    is_floor = rounding_mode in ("floor", "FLOOR")
    if input.dtype in EXACT:
        return _integer_quotient(input, other, is_floor, out)
    # Only a quotient that is whole can have been rounded across a whole number.
    rounded = np.divide(input, other)
    quotient = np.asarray(np.floor(rounded) if is_floor else np.trunc(rounded))
    if np.count_nonzero(is_whole := quotient == rounded):
        above, below = (stretched(each, quotient.shape)[is_whole] for each in (input, other))
        quotient[is_whole] = _exact_quotient(above, below, is_floor)
    if out is None:
        return quotient
    out[...] = quotient
    return out


def _integer_quotient(input: Array, other: Array, is_floor: bool, out: Array | None) -> Array:
    _refuse_zero_divisor(input, other)
    if input.dtype.kind == "i" and np.count_nonzero(is_negation := other == -1):
        lowest = INTEGER_RANGES[input.dtype.name][0]
        if np.count_nonzero(is_negation & (input == lowest)):
            raise OperatorError(f"the quotient of {lowest} and -1 does not fit {input.dtype}")
    return np.floor_divide(input if is_floor else input - np.fmod(input, other), other, out)


def _exact_quotient(input: Array, other: Array, is_floor: bool) -> Array:
    quick = _whole_quotient(input, other, np.floor if is_floor else np.trunc)
    if quick is not None:
        return quick
    # A narrower loop would round its steps, and could end one off.
    input, other = to_wide(input), to_wide(other)
    with np.errstate(all="ignore"):
        if is_floor:
            return np.floor_divide(input, other)
        quotient, magnitude = input / other, np.absolute(input) // np.absolute(other)
    return np.where(np.isfinite(quotient), np.copysign(magnitude, quotient), quotient)


def _power(base: Array, exponent: Array) -> Array:
    is_float_to_number = base.dtype.kind == "f" and exponent.ndim == 0
    if is_float_to_number and exponent == 2 and exponent.dtype == base.dtype:
        return np.square(base)  # `--fuse` relies on this being the very same as `x * x`.
    if is_float_to_number and exponent > 2 and float(exponent) % 1 == 0:
        # NumPy's vector code leaves each negative base to a loop that is dozens of times slower.
        magnitude = np.power(np.absolute(base), exponent)
        return np.copysign(magnitude, base) if float(exponent) % 2 else magnitude
    if base.dtype.kind != "i":
        return np.power(base, exponent)
    is_negative = exponent < 0
    if not np.count_nonzero(is_negative):
        return np.power(base, exponent)
    # NumPy refuses these. Only 1 and -1 have whole reciprocals, and parity decides their powers.
    is_odd = np.fmod(exponent, exponent.dtype.type(2)) != 0
    powers = np.power(base, np.where(is_negative, is_odd, exponent))
    return masked(powers, ~is_negative | (np.absolute(base) == 1))


def _saturating_power(base: Array, exponent: Array) -> Array:
    """A power that wrapped round in 64 bits could look as if it fitted a narrower dtype."""
    with np.errstate(all="ignore"):
        magnitude = np.power(np.absolute(base.astype(float)), np.maximum(exponent.astype(float), 0))
    largest = np.array(np.iinfo(base.dtype).max, base.dtype)
    return np.where(magnitude < 2.0**63, _power(base, exponent), largest)


_to_number = WithNumber("pow_tensor_scalar", "exponent", _power, _saturating_power).second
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
    return _to_number(input, exponent)


def _atan2(input: Array, other: Array) -> Array:
    if input.dtype in EXACT:
        return np.arctan2(input.astype(FLOAT32), other.astype(FLOAT32))
    return np.arctan2(input, other)


@kernel
def logaddexp(x: Array, y: Array) -> Array:
    if x.dtype in NATIVE:
        return np.logaddexp(x, y)
    return as_dtype(np.logaddexp(x, y, dtype=FLOAT32), x.dtype)


@formula
def _xlogy(x: Array, y: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        product = x * np.log(y)
    return masked(product, (x != ZERO) | np.isnan(y))


@kernel
def polar(magnitude: Array, angle: Array) -> Array:
    result = np.empty(angle.shape, np.complex64 if angle.itemsize == 4 else np.complex128)
    np.multiply(magnitude, np.cos(angle), result.real)
    np.multiply(magnitude, np.sin(angle), result.imag)
    return result


pair_kernel("mul", np.multiply)
pair_kernel("div", _divide)
on_floats("div", np.divide)
pair_kernel("divmod", _divmod)
pair_kernel("maximum", np.maximum)
pair_kernel("minimum", np.minimum)
pair_kernel("atan2_ext", _atan2)
pair_kernel("xlogy", _xlogy)
pair_kernel("pow", _power, ("input", "exponent"), _saturating_power)

_BY_NUMBER = {
    "muls": np.multiply,
    "divs": _divide,
    "divmods": _divmod,
    "fmod_scalar": _fmod,
    "remainder_tensor_scalar": _remainder,
}
for _name, _function in _BY_NUMBER.items():
    KERNELS[_name] = WithNumber(_name, "other", _function).second
for _name in ("muls", "divs", "divmods"):
    KERNELS[f"inplace_{_name}"] = WithNumber(
        f"inplace_{_name}", "other", _BY_NUMBER[_name]
    ).in_place

# Their results are floats, so an int need not fit a dtype of integers.
_xlogy_other = WithNumber("xlogy_scalar_other", "other", _xlogy).second
_xlogy_self = WithNumber("xlogy_scalar_self", "input", _xlogy).first

KERNELS.update(
    gcd=np.gcd,
    fmod_tensor=_mixed(_fmod),
    remainder_tensor_tensor=_mixed(_remainder),
    remainder_scalar_tensor=WithNumber("remainder_scalar_tensor", "input", _remainder).first,
    pow_scalar_tensor=WithNumber("pow_scalar_tensor", "input", _power, _saturating_power).first,
    xlogy_scalar_other=lambda input, other: _xlogy_other(input, float(other)),
    xlogy_scalar_self=lambda input, other: _xlogy_self(float(input), other),
    inplace_mul=_updating(np.multiply),
    inplace_div=_updating(np.divide),
    inplace_divmod=_updating(_divmod),
)
