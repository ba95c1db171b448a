"""Arithmetic on two operands that broadcast together: tensors, or a tensor and a number."""

import math
from typing import Annotated, Any, TypeAlias

from opdialect.api import (
    Constraint,
    FloatTensor,
    Number,
    Tensor,
    TensorOrNumber,
    broadcast,
)
from opdialect.libraries.ms.base import INPLACE, INTERNAL, Numeric, Ordered, Value, define, ms, op
from opdialect.libraries.ms.gradients import in_float64, safe_divisor, times_slope, widened
from opdialect.libraries.ms.pointwise.signatures import (
    COMMUTATIVE,
    PAIR,
    Gradients,
    NumericOrNumber,
    OrderedOrNumber,
    floating,
    inplace_named,
    not_bool,
    paired,
    require_number_fits,
    updated,
    updated_with_number,
    with_number,
)
from opdialect.libraries.ms.rules import matching

_SCALED: dict[str, Any] = {"dtype_groups": [("input", "other"), ("alpha",)]}


def _ordered(input: OrderedOrNumber, other: OrderedOrNumber) -> Tensor:
    return paired(input, other)


def _to_float(input: OrderedOrNumber, other: OrderedOrNumber) -> Tensor:
    return Tensor(broadcast(input.shape, other.shape), floating(input.dtype))


def _require_scale(alpha: float, dtype: str) -> None:
    if isinstance(alpha, float):
        require_number_fits(alpha, "alpha", dtype)


@define("add", paired, "The sum of two tensors.", **PAIR, **COMMUTATIVE).gradient
def _(dout: Value) -> Gradients:
    return dout, dout


@ms.operator(**_SCALED)
def add_ext(input: TensorOrNumber, other: TensorOrNumber, alpha: Number = 1) -> Tensor:
    """input + alpha * other."""
    _require_scale(alpha, input.dtype)
    return paired(input, other)


@ms.operator(**INPLACE)
def inplace_add_ext(input: Tensor, other: Tensor, alpha: Number = 1) -> Tensor:
    """Adds alpha * other to `input` in place."""
    _require_scale(alpha, input.dtype)
    return updated(input, other)


@add_ext.gradient
@inplace_add_ext.gradient
def _(alpha: float, dout: Value) -> Gradients:
    return dout, dout if alpha == 1 else dout * alpha


@ms.operator(**INPLACE)
def inplace_adds_ext(input: Tensor, other: Number, alpha: Number = 1) -> Tensor:
    """Adds the number alpha * other to `input` in place."""
    _require_scale(alpha, input.dtype)
    return updated_with_number(input, other)


@ms.operator(**PAIR)
def sub(input: NumericOrNumber, other: NumericOrNumber) -> Tensor:
    """The difference of two tensors."""
    return paired(input, other)


@sub.gradient
def _(dout: Value) -> Gradients:
    return dout, -dout


@ms.operator(**_SCALED)
def sub_ext(input: NumericOrNumber, other: NumericOrNumber, alpha: Number = 1) -> Tensor:
    """input - alpha * other."""
    _require_scale(alpha, input.dtype)
    return paired(input, other)


@ms.operator(**inplace_named("sub_tensor_"))
def inplace_sub_ext(input: Numeric, other: Tensor, alpha: Number = 1) -> Tensor:
    """Subtracts alpha * other from `input` in place."""
    _require_scale(alpha, input.dtype)
    return updated(input, other)


@sub_ext.gradient
@inplace_sub_ext.gradient
def _(alpha: float, dout: Value) -> Gradients:
    return dout, -dout if alpha == 1 else -dout * alpha


@ms.operator(**inplace_named("sub_scalar_"))
def inplace_sub_scalar(input: Numeric, other: Number, alpha: Number = 1) -> Tensor:
    """Subtracts the number alpha * other from `input` in place."""
    _require_scale(alpha, input.dtype)
    return updated_with_number(input, other)


@inplace_adds_ext.gradient
@inplace_sub_scalar.gradient
def _(dout: Value) -> Value:
    return dout


@define(
    "mul", paired, "The product of two tensors, element by element.", **PAIR, **COMMUTATIVE
).gradient
@define("inplace_mul", updated, "Multiplies `input` by a tensor in place.", **INPLACE).gradient
def _(input: Value, other: Value, dout: Value) -> Gradients:
    return dout * other, dout * input


@define("muls", with_number, "A tensor times a number.").gradient
@define("inplace_muls", updated_with_number, "`muls` in place.", **INPLACE).gradient
def _(other: float, dout: Value) -> Value:
    return dout * other


@ms.operator(name="pow", dtype_groups=[("input", "exponent")], results="y")
def pow_(input: NumericOrNumber, exponent: NumericOrNumber) -> Tensor:
    """`input` to the power `exponent`. An integer's negative power rounds towards zero."""
    return paired(input, exponent)


@pow_.gradient
def _(input: Value, exponent: Value, dout: Value) -> Gradients:
    base, power = in_float64(input), in_float64(exponent)
    # Both derivatives are zero where their formulas would give zero times infinity.
    lowered = op.select(op.equal(power, 0), 0, power - 1)
    logarithm = op.log(op.select(op.equal(base, 0), 1, base))
    dbase = times_slope(dout, op.pow(base, lowered)) * power
    return dbase, times_slope(dout, op.pow(base, power) * logarithm)


@ms.operator(results="y", **INTERNAL)
def pow_tensor_scalar(input: Tensor, exponent: Number) -> Tensor:
    """A tensor to the power of a number."""
    return not_bool(with_number(input, exponent), "'input' and 'exponent'")


@pow_tensor_scalar.gradient
def _(input: Value, exponent: float, dout: Value) -> Value:
    if exponent == 0:
        return op.zeros_like_ext(dout)
    # Below 1, the lowered power can leave a range that the result itself stays within.
    base = in_float64(input) if exponent < 1 else widened(input)
    return times_slope(dout, op.pow_tensor_scalar(base, exponent - 1)) * exponent


@ms.operator(results="y", **INTERNAL)
def pow_scalar_tensor(input: Number, exponent: Ordered) -> Tensor:
    """A number to the power of a tensor."""
    return not_bool(with_number(exponent, input), "'input' and 'exponent'")


@pow_scalar_tensor.gradient
def _(input: float, exponent: Value, dout: Value) -> Value:
    if input == 0:
        return op.zeros_like_ext(dout)
    power = op.pow_scalar_tensor(input, in_float64(exponent))
    return op.xlogy_scalar_other(times_slope(dout, power), input)


def _shared_at_ties(winner: Value, loser: Value, dout: Value) -> Gradients:
    share = op.select(op.equal(winner, loser), dout / 2, dout)
    first = op.select(op.less(winner, loser), 0, share)
    return first, op.select(op.greater(winner, loser), 0, share)


@define("maximum", _ordered, "The greater of each pair; NaN if either is.", **PAIR).gradient
def _(input: Value, other: Value, dout: Value) -> Gradients:
    return _shared_at_ties(input, other, dout)


@define("minimum", _ordered, "The lesser of each pair; NaN if either is.", **PAIR).gradient
def _(input: Value, other: Value, dout: Value) -> Gradients:
    return _shared_at_ties(other, input, dout)


@define("atan2_ext", _to_float, "The angle of the point (other, input).", **PAIR).gradient
def _(input: Value, other: Value, dout: Value) -> Gradients:
    y, x = in_float64(input), in_float64(other)
    # The squares are of coordinates divided by the larger one, so they stay within range.
    larger = op.maximum(op.abs(y), op.abs(x))
    is_flat = op.logical_or(op.equal(larger, 0), op.isinf(larger))
    scale = op.select(is_flat, 1, larger)
    y, x = op.select(is_flat, 0, y) / scale, op.select(is_flat, 0, x) / scale
    scaled = dout / op.select(is_flat, 1, y * y + x * x)
    return scaled * x / scale, -scaled * y / scale


@ms.operator(class_name="LogAddExp", function_name="logaddexp_ext", **PAIR)
def logaddexp(input: FloatTensor, other: FloatTensor) -> Tensor:
    """log(exp(input) + exp(other)), without overflow."""
    return paired(input, other)


@logaddexp.gradient
def _(input: Value, other: Value, dout: Value) -> Gradients:
    # Equal infinities share the gradient as other ties do. Their difference would be NaN.
    is_tie = op.equal(input, other)
    gap = widened(op.select(is_tie, 0, input)) - op.select(is_tie, 0, other)
    return dout * op.sigmoid(gap), dout * op.sigmoid(-gap)


_XLOGY = "input * log(other), and zero where `input` is zero."


@define("xlogy", _to_float, _XLOGY, results="out", **PAIR, **INTERNAL).gradient
def _(input: Value, other: Value, dout: Value) -> Gradients:
    x, y = in_float64(input), in_float64(other)
    is_flat = op.logical_and(op.equal(x, 0), op.less_equal(y, 0))
    safe = safe_divisor(dout, op.select(is_flat, 1, y))
    return op.xlogy(dout, safe), dout * x / safe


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
    if input == 0:
        return op.zeros_like_ext(dout)
    return in_float64(dout) * input / safe_divisor(dout, other)


_Coordinate: TypeAlias = Annotated[Tensor, Constraint(dtypes=("float32", "float64"))]


@ms.operator(**INTERNAL)
def polar(abs: _Coordinate, angle: _Coordinate) -> Tensor:
    """The complex numbers with the given magnitudes and angles."""
    matching(angle, "angle", abs)
    return Tensor(abs.shape, "complex64" if abs.dtype == "float32" else "complex128")


@polar.gradient
def polar_gradient(abs: Value, angle: Value, dout: Value) -> Gradients:
    # Turned back by the angle, dout's real part is radial and its imaginary part tangential.
    radial = dout * op.polar(op.ones_like_ext(abs), -angle)
    tangential = dout * op.polar(abs, -angle - math.pi / 2)
    return op.type_as(radial, abs), op.type_as(tangential, angle)
