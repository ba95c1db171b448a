"""Arithmetic on two operands that broadcast together: tensors, or a tensor and a number."""

import math
from typing import Annotated, Any, Literal, TypeAlias

from opdialect import (
    Constraint,
    FloatTensor,
    IntTensor,
    Number,
    Tensor,
    TensorOrNumber,
    broadcast,
    promote,
    require,
)
from opdialect.core.dtypes import COMPLEXES
from opdialect.library.base import Value, ms, op
from opdialect.library.elementwise import (
    CONSTANT,
    INPLACE,
    INTERNAL,
    PAIR,
    Numeric,
    NumericOrNumber,
    Ordered,
    OrderedOrNumber,
    define,
    floating,
    like,
    require_number_fits,
    written_with,
)

Rounding: TypeAlias = Literal["floor", "trunc", "FLOOR", "TRUNC"] | None
Pair: TypeAlias = tuple[Value, Value]

_SCALED: dict[str, Any] = {"dtype_groups": [("input", "other"), ("alpha",)]}


def _inplace(function_name: str) -> dict[str, Any]:
    return {"function_name": function_name, **INPLACE}


def _paired(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    return Tensor(broadcast(input.shape, other.shape), input.dtype)


def _ordered(input: OrderedOrNumber, other: OrderedOrNumber) -> Tensor:
    return _paired(input, other)


def _to_float(input: OrderedOrNumber, other: OrderedOrNumber) -> Tensor:
    return Tensor(broadcast(input.shape, other.shape), floating(input.dtype))


def _with_number(input: Tensor, other: Number) -> Tensor:
    return Tensor(input.shape, promote(input.dtype, other))


def _not_bool(result: Tensor, names: str) -> Tensor:
    require(result.dtype != "bool", f"{names} cannot both be bool")
    return result


def _require_scale(alpha: float, dtype: str) -> None:
    if isinstance(alpha, float):
        require_number_fits(alpha, "alpha", dtype)


def _update(input: Tensor, other: Tensor) -> Tensor:
    return written_with(input, other, "other")


def _update_with_number(input: Tensor, other: Number) -> Tensor:
    require_number_fits(other, "other", input.dtype)
    return input


@define("add", _paired, "The sum of two tensors.", **PAIR).gradient
def _(dout: Value) -> Pair:
    return dout, dout


@ms.operator(**_SCALED)
def add_ext(input: TensorOrNumber, other: TensorOrNumber, alpha: Number = 1) -> Tensor:
    """input + alpha * other."""
    _require_scale(alpha, input.dtype)
    return _paired(input, other)


@ms.operator(**INPLACE)
def inplace_add_ext(input: Tensor, other: Tensor, alpha: Number = 1) -> Tensor:
    """Adds alpha * other to `input` in place."""
    _require_scale(alpha, input.dtype)
    return _update(input, other)


@add_ext.gradient
@inplace_add_ext.gradient
def _(alpha: float, dout: Value) -> Pair:
    return dout, dout if alpha == 1 else dout * alpha


@ms.operator(**INPLACE)
def inplace_adds_ext(input: Tensor, other: Number, alpha: Number = 1) -> Tensor:
    """Adds the number alpha * other to `input` in place."""
    _require_scale(alpha, input.dtype)
    return _update_with_number(input, other)


@ms.operator(**PAIR)
def sub(input: NumericOrNumber, other: NumericOrNumber) -> Tensor:
    """The difference of two tensors."""
    return _paired(input, other)


@sub.gradient
def _(dout: Value) -> Pair:
    return dout, -dout


@ms.operator(**_SCALED)
def sub_ext(input: NumericOrNumber, other: NumericOrNumber, alpha: Number = 1) -> Tensor:
    """input - alpha * other."""
    _require_scale(alpha, input.dtype)
    return _paired(input, other)


@ms.operator(**_inplace("sub_tensor_"))
def inplace_sub_ext(input: Numeric, other: Tensor, alpha: Number = 1) -> Tensor:
    """Subtracts alpha * other from `input` in place."""
    _require_scale(alpha, input.dtype)
    return _update(input, other)


@sub_ext.gradient
@inplace_sub_ext.gradient
def _(alpha: float, dout: Value) -> Pair:
    return dout, -dout if alpha == 1 else -dout * alpha


@ms.operator(**_inplace("sub_scalar_"))
def inplace_sub_scalar(input: Numeric, other: Number, alpha: Number = 1) -> Tensor:
    """Subtracts the number alpha * other from `input` in place."""
    _require_scale(alpha, input.dtype)
    return _update_with_number(input, other)


@define("mul", _paired, "The product of two tensors, element by element.", **PAIR).gradient
@define("inplace_mul", _update, "Multiplies `input` by a tensor in place.", **INPLACE).gradient
def _(input: Value, other: Value, dout: Value) -> Pair:
    return dout * other, dout * input


@define("muls", _with_number, "A tensor times a number.").gradient
@define("inplace_muls", _update_with_number, "`muls` in place.", **INPLACE).gradient
def _(other: float, dout: Value) -> Value:
    return dout * other


def _divided(result: Tensor, rounding_mode: str | None) -> Tensor:
    if rounding_mode is None:
        return Tensor(result.shape, floating(result.dtype))
    require(
        result.dtype != "bool" and result.dtype not in COMPLEXES,
        f"'rounding_mode' does not apply to {result.dtype}",
    )
    return result


def _divided_in_place(input: Tensor, rounding_mode: str | None) -> Tensor:
    require(
        _divided(input, rounding_mode).dtype == input.dtype,
        f"'input' has dtype {input.dtype}, which cannot hold a true quotient",
    )
    return input


@ms.operator(**PAIR, **INTERNAL)
def div(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    """The true quotient of two tensors. Integers give float32."""
    return _divided(_paired(input, other), None)


@ms.operator(**_inplace("div_tensor_"))
def inplace_div(input: Tensor, other: Tensor) -> Tensor:
    """Divides `input` by a tensor in place."""
    return _divided_in_place(_update(input, other), None)


@div.gradient
@inplace_div.gradient
def _true_quotient_gradient(input: Value, other: Value, dout: Value) -> Pair:
    scaled = dout / other
    return scaled, -scaled * (input / other)


@ms.operator
def divs(input: Tensor, other: Number) -> Tensor:
    """The true quotient of a tensor and a number."""
    return _divided(_with_number(input, other), None)


@ms.operator(**_inplace("div_scalar_"))
def inplace_divs(input: Tensor, other: Number) -> Tensor:
    """Divides `input` by a number in place."""
    return _divided_in_place(_update_with_number(input, other), None)


@divs.gradient
@inplace_divs.gradient
def _(other: float, dout: Value) -> Value:
    return dout / other


@ms.operator(
    name="divmod",
    class_name="DivMod",
    dtype_groups=[("input", "other"), ("rounding_mode",)],
    **INTERNAL,
)
def divmod_(input: TensorOrNumber, other: TensorOrNumber, rounding_mode: Rounding = None) -> Tensor:
    """The quotient of two tensors: true, rounded down, or rounded towards zero."""
    return _divided(_paired(input, other), rounding_mode)


@ms.operator(class_name="InplaceDivMod", **_inplace("divmod_tensor_"))
def inplace_divmod(input: Tensor, other: Tensor, rounding_mode: Rounding = None) -> Tensor:
    """`divmod` in place."""
    return _divided_in_place(_update(input, other), rounding_mode)


@divmod_.gradient
@inplace_divmod.gradient
def _(input: Value, other: Value, rounding_mode: str | None, dout: Value) -> Pair:
    if rounding_mode is None:
        return _true_quotient_gradient(input, other, dout)
    return op.zeros_like_ext(dout), op.zeros_like_ext(dout)


@ms.operator(class_name="DivMods", **INTERNAL)
def divmods(input: Tensor, other: Number, rounding_mode: Rounding = None) -> Tensor:
    """`divmod` of a tensor and a number."""
    return _divided(_with_number(input, other), rounding_mode)


@ms.operator(class_name="InplaceDivMods", **_inplace("divmod_scalar_"))
def inplace_divmods(input: Tensor, other: Number, rounding_mode: Rounding = None) -> Tensor:
    """`divmods` in place."""
    return _divided_in_place(_update_with_number(input, other), rounding_mode)


@divmods.gradient
@inplace_divmods.gradient
def _(other: float, rounding_mode: str | None, dout: Value) -> Value:
    return dout / other if rounding_mode is None else op.zeros_like_ext(dout)


def _left_over(input: Ordered, other: Ordered) -> Tensor:
    result = Tensor(broadcast(input.shape, other.shape), promote(input.dtype, other.dtype))
    return _not_bool(result, "'input' and 'other'")


def _left_over_by_number(input: Ordered, other: Number) -> Tensor:
    return _not_bool(_with_number(input, other), "'input' and 'other'")


_FMOD = "What is left of a division rounded towards zero; it has the sign of `input`."
_REMAINDER = "What is left of a division rounded down; it has the sign of `other`."


@define("fmod_tensor", _left_over, _FMOD, **INTERNAL).gradient
def _(input: Value, other: Value, dout: Value) -> Pair:
    return dout, -dout * op.divmod(input, other, "trunc")


@define("remainder_tensor_tensor", _left_over, _REMAINDER, **INTERNAL).gradient
def _(input: Value, other: Value, dout: Value) -> Pair:
    return dout, -dout * op.divmod(input, other, "floor")


@inplace_adds_ext.gradient
@inplace_sub_scalar.gradient
@define("fmod_scalar", _left_over_by_number, _FMOD, **INTERNAL).gradient
@define("remainder_tensor_scalar", _left_over_by_number, _REMAINDER, **INTERNAL).gradient
def _(dout: Value) -> Value:
    return dout


@ms.operator(doc=_REMAINDER, **INTERNAL)
def remainder_scalar_tensor(input: Number, other: Ordered) -> Tensor:
    return _left_over_by_number(other, input)


@remainder_scalar_tensor.gradient
def _(input: float, other: Value, dout: Value) -> Value:
    return -dout * op.divmod(input, other, "floor")


@ms.operator(**PAIR, **CONSTANT)
def gcd(input: IntTensor, other: IntTensor) -> Tensor:
    """The greatest common divisor."""
    return _paired(input, other)


@ms.operator(name="pow", dtype_groups=[("input", "exponent")], results="y")
def pow_(input: NumericOrNumber, exponent: NumericOrNumber) -> Tensor:
    """`input` to the power `exponent`. An integer's negative power rounds towards zero."""
    return _paired(input, exponent)


@pow_.gradient
def _(input: Value, exponent: Value, out: Value, dout: Value) -> Pair:
    # Both derivatives are zero where their formulas would give zero times infinity.
    lowered = op.select(op.equal(exponent, 0), 0, exponent - 1)
    logarithm = op.log(op.select(op.equal(input, 0), 1, input))
    return dout * exponent * op.pow(input, lowered), dout * out * logarithm


@ms.operator(results="y", **INTERNAL)
def pow_tensor_scalar(input: Tensor, exponent: Number) -> Tensor:
    """A tensor to the power of a number."""
    return _not_bool(_with_number(input, exponent), "'input' and 'exponent'")


@pow_tensor_scalar.gradient
def _(input: Value, exponent: float, dout: Value) -> Value:
    if exponent == 0:
        return op.zeros_like_ext(dout)
    return dout * exponent * op.pow_tensor_scalar(input, exponent - 1)


@ms.operator(results="y", **INTERNAL)
def pow_scalar_tensor(input: Number, exponent: Ordered) -> Tensor:
    """A number to the power of a tensor."""
    return _not_bool(_with_number(exponent, input), "'input' and 'exponent'")


@pow_scalar_tensor.gradient
def _(input: float, out: Value, dout: Value) -> Value:
    return op.zeros_like_ext(dout) if input == 0 else op.xlogy_scalar_other(dout * out, input)


def _shared_at_ties(winner: Value, loser: Value, dout: Value) -> Pair:
    share = op.select(op.equal(winner, loser), dout / 2, dout)
    first = op.select(op.less(winner, loser), 0, share)
    return first, op.select(op.greater(winner, loser), 0, share)


@define("maximum", _ordered, "The greater of each pair; NaN if either is.", **PAIR).gradient
def _(input: Value, other: Value, dout: Value) -> Pair:
    return _shared_at_ties(input, other, dout)


@define("minimum", _ordered, "The lesser of each pair; NaN if either is.", **PAIR).gradient
def _(input: Value, other: Value, dout: Value) -> Pair:
    return _shared_at_ties(other, input, dout)


@define("atan2_ext", _to_float, "The angle of the point (other, input).", **PAIR).gradient
def _(input: Value, other: Value, dout: Value) -> Pair:
    squared = input * input + other * other
    scaled = dout / op.select(op.equal(squared, 0), 1, squared)
    return scaled * other, -scaled * input


@ms.operator(class_name="LogAddExp", function_name="logaddexp_ext", **PAIR)
def logaddexp(input: FloatTensor, other: FloatTensor) -> Tensor:
    """log(exp(input) + exp(other)), without overflow."""
    return _paired(input, other)


@logaddexp.gradient
def _(input: Value, other: Value, dout: Value) -> Pair:
    return dout * op.sigmoid(input - other), dout * op.sigmoid(other - input)


_XLOGY = "input * log(other), and zero where `input` is zero."


@define("xlogy", _to_float, _XLOGY, results="out", **PAIR, **INTERNAL).gradient
def _(input: Value, other: Value, dout: Value) -> Pair:
    is_flat = op.logical_and(op.equal(input, 0), op.less_equal(other, 0))
    safe = op.select(is_flat, 1, other)
    return op.xlogy(dout, safe), dout * input / safe


@ms.operator(doc=_XLOGY, class_name="XLogYScalarOther", results="out", **INTERNAL)
def xlogy_scalar_other(input: Ordered, other: Number) -> Tensor:
    return Tensor(input.shape, floating(input.dtype))


@xlogy_scalar_other.gradient
def _(input: Value, other: float, dout: Value) -> Value:
    flowing = dout if other > 0 else op.select(op.equal(input, 0), 0, dout)
    return op.xlogy_scalar_other(flowing, other)


@ms.operator(doc=_XLOGY, class_name="XLogYScalarSelf", results="out", **INTERNAL)
def xlogy_scalar_self(input: Number, other: Ordered) -> Tensor:
    return Tensor(other.shape, floating(other.dtype))


@xlogy_scalar_self.gradient
def _(input: float, other: Value, dout: Value) -> Value:
    return op.zeros_like_ext(dout) if input == 0 else dout * input / other


_Coordinate: TypeAlias = Annotated[Tensor, Constraint(dtypes=("float32", "float64"))]


@ms.operator(**INTERNAL)
def polar(abs: _Coordinate, angle: _Coordinate) -> Tensor:
    """The complex numbers with the given magnitudes and angles."""
    like(angle, "angle", abs)
    return Tensor(abs.shape, "complex64" if abs.dtype == "float32" else "complex128")


@polar.gradient
def polar_gradient(abs: Value, angle: Value, dout: Value) -> Pair:
    # Turned back by the angle, dout's real part is radial and its imaginary part tangential.
    radial = dout * op.polar(op.ones_like_ext(abs), -angle)
    tangential = dout * op.polar(abs, -angle - math.pi / 2)
    return op.type_as(radial, abs), op.type_as(tangential, angle)
