"""Functions of one tensor, element by element."""

from collections.abc import Callable

from opdialect.api import require
from opdialect.libraries.aten.base import Floating, Ordered, Real, Value, ms, overload
from opdialect.libraries.aten.promotion import inexact
from opdialect.libraries.ms.bodies import as_dtype, is_exact
from opdialect.libraries.ms.gradients import widened
from opdialect.model.dtypes import COMPLEXES


def _define_analytic(name: str, operator: Callable[[Value], Value]) -> None:
    def analytic(self: Value) -> Value:
        return operator(inexact(self))

    analytic.__doc__ = f"`{name}` of each element. Bools and integers give float32."
    overload(name, in_place=True)(analytic)


for _name in (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "atanh", "sinc"),
    *("erf", "erfc", "erfinv"),
):
    _define_analytic(_name, getattr(ms, _name))
for _name in ("asin", "acos", "atan", "asinh", "acosh"):
    _define_analytic(_name, getattr(ms, f"{_name}_ext"))


@overload("sigmoid", in_place=True)
def sigmoid(self: Value) -> Value:
    """`1 / (1 + exp(-self))`. Bools and integers give float32."""
    return 1 / (1 + ms.exp(-self)) if self.dtype in COMPLEXES else ms.sigmoid(inexact(self))


@overload("abs", "absolute", in_place=True)
def absolute(self: Value) -> Value:
    """The magnitude of each element, which is real."""
    require(self.dtype != "bool", "bools have no magnitude")
    if self.dtype in COMPLEXES:
        return as_dtype(abs(self), "float32" if self.dtype == "complex64" else "float64")
    return abs(self)


@overload("neg", "negative", in_place=True)
def neg(self: Value) -> Value:
    """`-self`"""
    require(self.dtype != "bool", "bools cannot be negated; use logical_not")
    return -self


@overload("square", in_place=True)
def square(self: Value) -> Value:
    """`self * self`"""
    return ms.square(as_dtype(self, "int64") if self.dtype == "bool" else self)


@overload("sign", in_place=True)
def sign(self: Ordered) -> Value:
    """-1, 0 or 1. NaN gives 0."""
    if self.dtype == "bool":
        return self
    return ms.cast(self > 0, self.dtype) - ms.cast(self < 0, self.dtype)


@overload("sgn", in_place=True)
def sgn(self: Value) -> Value:
    """`sign`, and for a complex number the one of magnitude 1 in its direction."""
    if self.dtype not in COMPLEXES:
        return sign(self)
    magnitude = ms.abs(self)
    return self / ms.select(magnitude == 0, ms.ones_like_ext(magnitude), magnitude)


@overload("floor", in_place=True)
def floor(self: Real) -> Value:
    """Each element, rounded down."""
    return self if is_exact(self) else ms.floor(self)


@overload("ceil", in_place=True)
def ceil(self: Real) -> Value:
    """Each element, rounded up."""
    return self if is_exact(self) else ms.ceil(self)


@overload("trunc", "fix", in_place=True)
def trunc(self: Real) -> Value:
    """Each element, rounded towards zero."""
    return self if is_exact(self) else ms.trunc(self)


@overload("round", in_place=True)
def nearest(self: Real) -> Value:
    """The nearest whole number, and of two the even one."""
    return self if is_exact(self) else ms.round(self)


@overload("round.decimals", in_place=True)
def to_decimals(self: Floating, decimals: int) -> Value:
    """Each element, rounded to a number of decimal places."""
    return ms.round(self, decimals)


@overload("nan_to_num", in_place=True)
def nan_to_num(
    self: Ordered,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Value:
    """Replaces NaN by 0 and each infinity by the nearest finite value, or by those given."""
    return self if is_exact(self) else ms.nan_to_num(self, nan, posinf, neginf)


@overload("frac", in_place=True)
def frac(self: Floating) -> Value:
    """What `trunc` leaves of each element."""
    return self - ms.trunc(self)


@overload("logit", in_place=True)
def logit(self: Ordered, eps: float | None = None) -> Value:
    """The inverse of `sigmoid`, of elements that are first kept `eps` away from 0 and 1."""
    p = widened(inexact(self))
    if eps is not None and eps >= 0:
        p = ms.select(p < eps, eps, ms.select(p > 1 - eps, 1 - eps, p))
    return as_dtype(ms.log(p / (1 - p)), inexact(self).dtype)
