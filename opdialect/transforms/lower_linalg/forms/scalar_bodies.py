"""What each pointwise primitive computes for one element.

The operands of a body have one dtype, which is never half precision. One of two may be a Python
number.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from xdsl.dialects import arith

from opdialect.model.dtypes import FLOATS
from opdialect.model.scalars import INTEGER_RANGES
from opdialect.transforms.lower_linalg import elementary
from opdialect.transforms.lower_linalg.conversions import as_scalar, bits_of, convert
from opdialect.transforms.lower_linalg.elementary import copysign, floor, fma, is_inf, rint, trunc
from opdialect.transforms.lower_linalg.loops import loop_while
from opdialect.transforms.lower_linalg.scalars import (
    Number,
    Scalar,
    apply,
    compare,
    equal,
    is_unsigned,
    maximum,
    minimum,
    negated,
    select,
)

Body = Callable[..., Number]


def _scalars(*numbers: Number) -> list[Scalar]:
    model = next(each for each in numbers if isinstance(each, Scalar))
    return [as_scalar(model.emit, each, model.dtype) for each in numbers]


def _analytic(function: Body) -> Body:
    """Integers are computed in float32."""

    def body(*numbers: Number) -> Number:
        scalars = _scalars(*numbers)
        return function(*(x if x.dtype in FLOATS else convert(x, "float32") for x in scalars))

    return body


def _power(base: Number, exponent: Number) -> Number:
    x, count = _scalars(base, exponent)
    if x.dtype in FLOATS:
        return elementary.power(base, exponent)
    if x.dtype == "bool":
        return x | negated(count)
    is_short = isinstance(exponent, int) and exponent >= 0
    bits = max(int(exponent).bit_length(), 1) if is_short else bits_of(x.dtype)  # pyright: ignore[reportArgumentType]
    total = elementary.whole_power(x, count, bits)
    if is_short or is_unsigned(x.dtype):
        return total
    # Only 1 and -1 have whole reciprocals, and each is its own.
    return select((count < 0) & negated(equal(abs(x), 1)), 0, total)


def _safe_divisor(divisor: Scalar) -> Scalar:
    """A check refuses 0, and the lowest integer by -1. But an engine may run ahead, and trap."""
    is_fatal = equal(divisor, 0) | (False if is_unsigned(divisor.dtype) else equal(divisor, -1))
    return select(is_fatal, 1, divisor)


def _fmod(dividend: Number, divisor: Number) -> Number:
    x, y = _scalars(dividend, divisor)
    if x.dtype in FLOATS:
        return _float_remainder(x, y)
    if x.dtype == "bool":
        return False
    return apply(arith.RemUIOp if is_unsigned(x.dtype) else arith.RemSIOp, x, _safe_divisor(y))


@elementary.in_float64()
def _float_remainder(x: Scalar, y: Scalar) -> Scalar:
    """Exact, because what a rounded quotient leaves over is. Each turn takes off 52 bits."""
    unit = abs(y)

    def take_off(rest: Scalar) -> list[Scalar]:
        step = select(is_inf(rest / unit), unit * 2.0**1023, unit)
        return [fma(-trunc(rest / step), step, rest)]

    (rest,) = loop_while(x.emit, [abs(x)], lambda rest: abs(rest) >= unit, take_off)
    rest = select(rest < 0, rest + unit, rest)
    return copysign(select(unit > 0, rest, math.nan), x)


def _divmod(dividend: Number, divisor: Number, rounding_mode: str | None) -> Number:
    if rounding_mode is None:
        return BODIES["div"](dividend, divisor)
    (x, y), is_floor = _scalars(dividend, divisor), rounding_mode.lower() == "floor"
    if x.dtype in FLOATS:
        return _floor_quotient(x, y) if is_floor else _truncated_quotient(x, y)
    if x.dtype == "bool":
        return x
    if is_unsigned(x.dtype):
        return x // _safe_divisor(y)
    safe = _safe_divisor(y)
    return select(equal(y, -1), -x, x // safe if is_floor else apply(arith.DivSIOp, x, safe))


@elementary.in_float64()
def _floor_quotient(x: Scalar, y: Scalar) -> Scalar:
    """Of the exact quotient, which may be just below the whole number that it rounds to."""
    whole = floor(x / y)
    rest = select(equal(whole, 0), x, fma(-whole, y, x))
    is_too_high = select(y < 0, rest > 0, rest < 0) & (abs(whole) < math.inf)
    is_undefined = is_inf(x) & compare("!=", y, 0)
    return select(is_undefined, math.nan, select(is_too_high, whole - 1, whole))


def _truncated_quotient(x: Scalar, y: Scalar) -> Scalar:
    return select(is_inf(x), x / y, copysign(_floor_quotient(abs(x), abs(y)), x / y))


def _gcd(left: Number, right: Number) -> Number:
    x, y = _scalars(left, right)
    # The magnitude of the lowest integer fits only the unsigned dtype.
    unsigned = x.dtype if is_unsigned(x.dtype) else f"u{x.dtype}"
    first = [convert(abs(x), unsigned), convert(abs(y), unsigned)]
    return loop_while(x.emit, first, lambda a, b: b > 0, lambda a, b: [b, a % b])[0]


def _round(x: Scalar, decimals: int) -> Number:
    if x.dtype not in FLOATS:
        return x if decimals >= 0 else _round_integer(x, 10 ** min(-decimals, 20))
    if decimals == 0:
        return rint(x)
    scale = 10.0 ** min(abs(decimals), 308)
    if decimals < 0:
        return rint(convert(x, "float64") / scale) * scale
    x = x if scale < 1e38 else convert(x, "float64")
    rounded = rint(x * scale) / scale
    return select(abs(rounded) < math.inf, rounded, x)  # What overflows has no digits to lose.


def _round_integer(x: Scalar, step: int) -> Number:
    if step > INTEGER_RANGES[x.dtype][1]:
        return 0
    steps, rest = x // step, x % step
    is_up = (rest > step // 2) | (equal(rest, step // 2) & equal(steps & 1, 1))
    return select(is_up, steps + 1, steps) * step


_SAME_NAME = "sqrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh atanh erf erfc erfinv"
_WITH_SUFFIX = "asin acos atan atan2 asinh acosh"

BODIES: dict[str, Any] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _analytic(operator.truediv),
    "divmod": _divmod,
    "fmod_tensor": _fmod,
    "gcd": _gcd,
    "pow": _power,
    "maximum": maximum,
    "minimum": minimum,
    "equal": equal,
    "less": operator.lt,
    "less_equal": operator.le,
    "bitwise_and_tensor": operator.and_,
    "bitwise_or_tensor": operator.or_,
    "bitwise_xor_tensor": operator.xor,
    "neg": operator.neg,
    "abs": abs,
    "round": _round,
    "floor": lambda x: floor(x) if x.dtype in FLOATS else x,
    **{name: _analytic(getattr(elementary, name)) for name in _SAME_NAME.split()},
    **{f"{name}_ext": _analytic(getattr(elementary, name)) for name in _WITH_SUFFIX.split()},
}
"""By the primitive's name. Each takes the primitive's arguments in their order."""
