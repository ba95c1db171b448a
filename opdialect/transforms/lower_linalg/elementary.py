"""The elementary functions of float32 and float64, from the few that engines compute well.

IREE has no float64 trigonometry or error function, and several of its float32 formulas lose all
their digits near zero, or far from it. docs/mlir.md lists them. So only `exp`, `log`, `sqrt` and
rounding are taken from the `math` dialect in both dtypes, and a few more in float32. The others are
written out in float64, without branches, so that they vectorise.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects import math as ops
from xdsl.irdl import IRDLOperation

from opdialect.transforms.lower_linalg.conversions import as_scalar, convert
from opdialect.transforms.lower_linalg.emitter import INDEX
from opdialect.transforms.lower_linalg.scalars import (
    Number,
    Scalar,
    apply,
    equal,
    is_nan,
    maximum,
    minimum,
    select,
)
from opdialect.transforms.lower_linalg.tensors import table

Function = Callable[..., Scalar]

sqrt = partial(apply, ops.SqrtOp)
floor = partial(apply, ops.FloorOp)
rint = partial(apply, ops.RoundEvenOp)
copysign = partial(apply, ops.CopySignOp)
fma = partial(apply, ops.FmaOp)

_HUGE = 2.0**30
"""From here on, 1 is lost beside the square of a float64."""


def exp(x: Scalar) -> Scalar:
    if x.dtype != "float32":
        return apply(ops.ExpOp, x)
    # The usual polynomial gives 0 in place of a subnormal result. Adding 32 there is exact.
    is_low = x < -80
    return apply(ops.ExpOp, select(is_low, x + 32, x)) * select(is_low, math.exp(-32), 1, x.dtype)


def log(x: Scalar) -> Scalar:
    if x.dtype != "float32":
        return apply(ops.LogOp, x)
    # The usual polynomial takes a subnormal argument for the least normal one.
    is_low = x < 2.0**-126
    scaled = apply(ops.LogOp, select(is_low, x * 2.0**32, x))
    return select(is_low, scaled - 32 * math.log(2), scaled)


def trunc(x: Scalar) -> Scalar:
    return copysign(floor(abs(x)), x)


def is_inf(x: Scalar) -> Scalar:
    return equal(abs(x), math.inf)


def _is_signed(x: Scalar) -> Scalar:
    """Unlike `x < 0`, it holds for -0.0."""
    return copysign(1.0, x) < 0


def in_float64(float32: type[IRDLOperation] | None = None) -> Callable[[Function], Function]:
    """For a formula in float64. `float32` is an operation that does as well in that dtype."""

    def decorate(formula: Function) -> Function:
        @wraps(formula)
        def function(*numbers: Scalar) -> Scalar:
            dtype = numbers[0].dtype
            if float32 is not None and dtype == "float32":
                return apply(float32, *numbers)
            return convert(formula(*(convert(each, "float64") for each in numbers)), dtype)

        return function

    return decorate


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Any:
    """The constant comes first."""
    total: Number = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


@in_float64(ops.ExpM1Op)
def expm1(x: Scalar) -> Scalar:
    # The rounding of `exp` cancels in this quotient, as Kahan showed.
    power = exp(x)
    near_zero = select(equal(power, 1), x, (power - 1) * x / log(power))
    return select(abs(x) < 1, near_zero, power - 1)


@in_float64(ops.Log1pOp)
def log1p(x: Scalar) -> Scalar:
    total = 1 + x
    return select(equal(total, 1) | equal(x, math.inf), x, log(total) * (x / (total - 1)))


def _logarithm(x: Scalar, base: float) -> Scalar:
    """Whole at the powers of `base`, where the plain quotient may be a little off."""
    quotient = log(x) / math.log(base)
    nearest = rint(quotient)
    return select(equal(power(base, nearest), x), nearest, quotient)


@in_float64()
def log2(x: Scalar) -> Scalar:
    return _logarithm(x, 2.0)


@in_float64()
def log10(x: Scalar) -> Scalar:
    return _logarithm(x, 10.0)


_EXPONENT_BITS = 11
"""Whole exponents of so many bits are multiplied out, so that a power that fits is exact."""


def power(base: Any, exponent: Any) -> Scalar:
    """Either may be a Python number. `math.powf` may give NaN for any negative base."""
    if not isinstance(exponent, Scalar) and (quick := _quick_power(base, exponent)) is not None:
        return quick
    model = base if isinstance(base, Scalar) else exponent
    emit, dtype = model.emit, model.dtype
    x, y = (as_scalar(emit, each, "float64") for each in (base, exponent))
    is_whole, magnitude = equal(floor(y), y), exp(y * log(abs(x)))
    if isinstance(exponent, Scalar) or exponent % 1 == 0:
        is_short = is_whole & (abs(y) < 2**_EXPONENT_BITS)
        count = convert(select(is_short, abs(y), 0), "int32")
        multiplied = whole_power(abs(x), count, _EXPONENT_BITS)
        magnitude = select(is_short, select(y < 0, 1 / multiplied, multiplied), magnitude)
    magnitude = select(equal(x, 1) | (equal(x, -1) & is_inf(y)), 1, magnitude)
    is_odd = is_whole & (floor(y * 0.5) < y * 0.5)
    signed = select(is_odd, copysign(magnitude, x), magnitude)
    return convert(select((x < 0) & (x > -math.inf) & (floor(y) < y), math.nan, signed), dtype)


def _quick_power(x: Scalar, exponent: float) -> Scalar | None:
    match exponent:
        case 0.5:
            return sqrt(x)
        case -1:
            return 1 / x
        case 1 | 2 | 3 | 4:
            return math.prod([x] * (int(exponent) - 1), start=x)
    return None


def whole_power(base: Scalar, count: Scalar, bits: int) -> Any:
    """By squaring, for the lowest `bits` of `count`."""
    total = select(convert(count & 1, "bool"), base, 1)
    for bit in range(1, bits):
        base = base * base
        total = select(convert(count & (1 << bit), "bool"), total * base, total)
    return total


_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
"""Three floats whose sum is pi / 2 to 160 bits."""
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(9)]
_COSINE = [(-1) ** n / math.factorial(2 * n) for n in range(10)]
_TURN_WORDS = 20
"""Of 64 bits each, enough for the greatest float64."""


@cache
def _turns_per_radian() -> tuple[int, ...]:
    """A word of zeros, and then the bits of 1 / (2 pi) after the point."""
    bits = 64 * (_TURN_WORDS - 1)
    unit = 1 << (bits + 64)

    def inverse_tangent(n: int) -> int:
        return sum((-1) ** k * (unit // n ** (2 * k + 1)) // (2 * k + 1) for k in range(bits // 4))

    pi = 16 * inverse_tangent(5) - 4 * inverse_tangent(239)
    fraction = (unit << bits) // (2 * pi)
    return tuple([fraction >> (64 * at) & (2**64 - 1) for at in reversed(range(_TURN_WORDS))])


def _split_huge_angle(x: Scalar) -> tuple[Scalar, Scalar]:
    """The quadrant of a positive angle and the rest of it, by Payne and Hanek's method.

    `x` is `mantissa * 2**exponent`, so only 128 bits of 1 / (2 pi) reach the fraction of a turn.
    """
    bits = apply(arith.BitcastOp, x, dtype="uint64")
    mantissa, first_bit = bits & (2**52 - 1) | 2**52, (bits >> 52) - (1075 - 64)
    first, shift = convert(first_bit >> 6, INDEX), first_bit & 63
    words = table(x.emit, _turns_per_radian(), "uint64")
    high, middle, low = (words[first + at] for at in range(3))
    leading = high << shift | middle >> 1 >> (63 - shift)
    trailing = middle << shift | low >> 1 >> (63 - shift)
    carried = convert(mantissa, "float64") * convert(trailing, "float64") * 2.0**-64
    fraction = convert(mantissa * leading + convert(carried, "uint64"), "int64")
    quarters = (fraction + 2**61) >> 62
    rest = convert(fraction - (quarters << 62), "float64") * (math.tau * 2.0**-64)
    return convert(quarters, "float64"), rest


def _sine_and_cosine(x: Scalar) -> tuple[Scalar, Scalar]:
    quarters, rest = rint(x * (2 / math.pi)), x
    for part in _HALF_PI:
        rest = fma(quarters, -part, rest)
    is_huge, sign = (abs(x) > _HUGE) & (abs(x) < math.inf), copysign(1.0, x)
    exact_quarters, exact_rest = _split_huge_angle(select(is_huge, abs(x), _HUGE))
    quarters = select(is_huge, sign * exact_quarters, quarters)
    rest = select(is_huge, sign * exact_rest, rest)
    sine, cosine = rest * _polynomial(rest * rest, _SINE), _polynomial(rest * rest, _COSINE)
    quadrant = quarters - 4 * floor(quarters * 0.25)
    is_odd = equal(quadrant, 1) | equal(quadrant, 3)
    sine, cosine = select(is_odd, cosine, sine), select(is_odd, -sine, cosine)
    return select(quadrant > 1, -sine, sine), select(quadrant > 1, -cosine, cosine)


@in_float64()
def sin(x: Scalar) -> Scalar:
    return select(equal(x, 0), x, _sine_and_cosine(x)[0])


@in_float64()
def cos(x: Scalar) -> Scalar:
    return _sine_and_cosine(x)[1]


@in_float64()
def tan(x: Scalar) -> Scalar:
    return sin(x) / cos(x)


_ARC_TANGENT = [(-1) ** n / (2 * n + 1) for n in range(12)]


@in_float64()
def atan2(y: Scalar, x: Scalar) -> Scalar:
    lesser, greater = minimum(abs(x), abs(y)), maximum(abs(x), abs(y))
    slope = select(equal(greater, 0), 0, select(is_inf(lesser), 1, lesser / greater))
    for _ in range(2):
        slope = slope / (1 + sqrt(1 + slope * slope))  # That of half the angle.
    angle = 4 * slope * _polynomial(slope * slope, _ARC_TANGENT)
    angle = select(abs(y) > abs(x), math.pi / 2 - angle, angle)
    return copysign(select(_is_signed(x), math.pi - angle, angle), y)


@in_float64()
def atan(x: Scalar) -> Scalar:
    return atan2(x, as_scalar(x.emit, 1, x.dtype))


@in_float64()
def asin(x: Scalar) -> Scalar:
    return atan2(x, sqrt((1 - x) * (1 + x)))


@in_float64()
def acos(x: Scalar) -> Scalar:
    return atan2(sqrt((1 - x) * (1 + x)), x)


def _half_exp(x: Scalar) -> Scalar:
    """It overflows a little later than `exp`."""
    root = exp(x * 0.5)
    return 0.5 * root * root


@in_float64()
def sinh(x: Scalar) -> Scalar:
    growth = expm1(abs(x))
    near_zero = 0.5 * (growth + growth / (growth + 1))
    return copysign(select(abs(x) < 700, near_zero, _half_exp(abs(x))), x)


@in_float64()
def cosh(x: Scalar) -> Scalar:
    half = _half_exp(abs(x))
    return half + 0.25 / half


@in_float64(ops.TanhOp)
def tanh(x: Scalar) -> Scalar:
    growth = expm1(2 * minimum(abs(x), 20))
    return copysign(growth / (growth + 2), x)


@in_float64()
def asinh(x: Scalar) -> Scalar:
    size = abs(x)
    near_zero = log1p(size + x * x / (1 + sqrt(1 + x * x)))
    return copysign(select(size > _HUGE, log(size) + math.log(2), near_zero), x)


@in_float64()
def acosh(x: Scalar) -> Scalar:
    excess = select(x < 1, math.nan, x - 1)
    return select(x > _HUGE, log(x) + math.log(2), log1p(excess + sqrt(excess * (excess + 2))))


@in_float64()
def atanh(x: Scalar) -> Scalar:
    return copysign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x)


_SCALED_TAIL = (
    *(0.5770337386164697, 0.3554369212704985, 0.0650951588287866, 0.003671142395836694),
    *(-0.0011128447433525963, -0.00016075829915377434, 3.278031574167055e-05),
    *(5.44244164550952e-06, -1.5154665555330275e-06, -1.4297608200371414e-07),
    *(8.2346087704771e-08, -1.2962849690947644e-09, -4.154722172933642e-09),
    *(6.347055436110918e-10, 1.4320770312551924e-10, -6.160423059767627e-11),
    *(2.060473374441432e-12, 3.571101336748815e-12, -8.593337930418822e-13),
    *(-6.1758169612942e-14, 7.387920310010205e-14, -1.3168694284791864e-14),
    *(-2.9747222539043597e-15, 1.1746124377875137e-15),
)
"""Chebyshev's series in `2t - 1` of `exp(x * x) * erfc(x) / t`, where `t` is `2 / (2 + x)`."""
_FLOAT32_TAIL_TERMS = 11
_ERF = [2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(13)]
_ERF_SERIES_END = 0.5


def _scaled_tail(x: Scalar) -> Scalar:
    """`exp(x * x) * erfc(x)` where `x` is not negative, by Clenshaw's recurrence."""
    first, *others = _SCALED_TAIL[: _FLOAT32_TAIL_TERMS if x.dtype == "float32" else None]
    t = 2 / (2 + x)
    y, latest, earlier = 2 * t - 1, 0.0, 0.0
    for coefficient in reversed(others):
        latest, earlier = fma(2 * y, latest, coefficient - earlier), latest
    return t * fma(y, latest, first - earlier)


def erfc(x: Scalar) -> Scalar:
    size = minimum(abs(x), 30)
    square = size * size
    tail = exp(-square) * (1 - fma(size, size, -square)) * _scaled_tail(size)
    return select(equal(x, 0), 1, select(x < 0, 2 - tail, tail))


@in_float64(ops.ErfOp)
def erf(x: Scalar) -> Scalar:
    near_zero = x * _polynomial(x * x, _ERF)
    return select(abs(x) < _ERF_SERIES_END, near_zero, copysign(1 - erfc(abs(x)), x))


@in_float64()
def erfinv(x: Scalar) -> Scalar:
    """Winitzki's estimate, which has three right digits, and then Halley's steps."""
    size, shape = abs(x), 0.147
    gap = log1p(-size) + log1p(size)
    middle = 2 / (math.pi * shape) + gap * 0.5
    estimate = sqrt(sqrt(middle * middle - gap / shape) - middle)
    root = select(size < 0.01, size * (math.sqrt(math.pi) / 2), estimate)
    for _ in range(3):
        miss = select(size < _ERF_SERIES_END, erf(root) - size, (1 - size) - erfc(root))
        step = miss * exp(root * root) * (math.sqrt(math.pi) / 2)
        root = root - step / (1 + root * step)
    return select(is_nan(x), x, copysign(select(equal(size, 1), math.inf, root), x))
