"""Quotients and remainders of tensors that broadcast together, or of a tensor and a number."""

from typing import Literal, TypeAlias

from opdialect.api import (
    IntTensor,
    Number,
    Tensor,
    TensorOrNumber,
    broadcast,
    promote,
    require,
)
from opdialect.libraries.ms.base import CONSTANT, INTERNAL, Ordered, Value, define, ms, op
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.pointwise.signatures import (
    PAIR,
    Gradients,
    floating,
    inplace_named,
    not_bool,
    paired,
    updated,
    updated_with_number,
    with_number,
)
from opdialect.model.dtypes import COMPLEXES, INTEGERS

Rounding: TypeAlias = Literal["floor", "trunc", "FLOOR", "TRUNC"] | None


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


def _by_number(result: Tensor, other: float) -> Tensor:
    require(other != 0 or result.dtype not in INTEGERS, "integer division by zero: 'other' is 0")
    return result


@ms.operator(**PAIR, **INTERNAL)
def div(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    """The true quotient of two tensors. Integers give float32."""
    return _divided(paired(input, other), None)


@ms.operator(**inplace_named("div_tensor_"))
def inplace_div(input: Tensor, other: Tensor) -> Tensor:
    """Divides `input` by a tensor in place."""
    return _divided_in_place(updated(input, other), None)


@div.gradient
@inplace_div.gradient
def _true_quotient_gradient(input: Value, other: Value, dout: Value) -> Gradients:
    scaled = widened(dout) / other
    return scaled, -scaled * (input / widened(other))


@ms.operator
def divs(input: Tensor, other: Number) -> Tensor:
    """The true quotient of a tensor and a number."""
    return _divided(with_number(input, other), None)


@ms.operator(**inplace_named("div_scalar_"))
def inplace_divs(input: Tensor, other: Number) -> Tensor:
    """Divides `input` by a number in place."""
    return _divided_in_place(updated_with_number(input, other), None)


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
    return _divided(paired(input, other), rounding_mode)


@ms.operator(class_name="InplaceDivMod", **inplace_named("divmod_tensor_"))
def inplace_divmod(input: Tensor, other: Tensor, rounding_mode: Rounding = None) -> Tensor:
    """`divmod` in place."""
    return _divided_in_place(updated(input, other), rounding_mode)


@divmod_.gradient
@inplace_divmod.gradient
def _(input: Value, other: Value, rounding_mode: str | None, dout: Value) -> Gradients:
    if rounding_mode is None:
        return _true_quotient_gradient(input, other, dout)
    return op.zeros_like_ext(dout), op.zeros_like_ext(dout)


@ms.operator(class_name="DivMods", **INTERNAL)
def divmods(input: Tensor, other: Number, rounding_mode: Rounding = None) -> Tensor:
    """`divmod` of a tensor and a number."""
    return _by_number(_divided(with_number(input, other), rounding_mode), other)


@ms.operator(class_name="InplaceDivMods", **inplace_named("divmod_scalar_"))
def inplace_divmods(input: Tensor, other: Number, rounding_mode: Rounding = None) -> Tensor:
    """`divmods` in place."""
    return _by_number(_divided_in_place(updated_with_number(input, other), rounding_mode), other)


@divmods.gradient
@inplace_divmods.gradient
def _(other: float, rounding_mode: str | None, dout: Value) -> Value:
    return dout / other if rounding_mode is None else op.zeros_like_ext(dout)


def _left_over(input: Ordered, other: Ordered) -> Tensor:
    result = Tensor(broadcast(input.shape, other.shape), promote(input.dtype, other.dtype))
    return not_bool(result, "'input' and 'other'")


def _left_over_by_number(input: Ordered, other: Number) -> Tensor:
    return _by_number(not_bool(with_number(input, other), "'input' and 'other'"), other)


_FMOD = "What is left of a division rounded towards zero; it has the sign of `input`."
_REMAINDER = "What is left of a division rounded down; it has the sign of `other`."


@define("fmod_tensor", _left_over, _FMOD, **INTERNAL).gradient
def _(input: Value, other: Value, dout: Value) -> Gradients:
    return dout, -dout * op.divmod(widened(input), other, "trunc")


@define("remainder_tensor_tensor", _left_over, _REMAINDER, **INTERNAL).gradient
def _(input: Value, other: Value, dout: Value) -> Gradients:
    return dout, -dout * op.divmod(widened(input), other, "floor")


@define("fmod_scalar", _left_over_by_number, _FMOD, **INTERNAL).gradient
@define("remainder_tensor_scalar", _left_over_by_number, _REMAINDER, **INTERNAL).gradient
def _(dout: Value) -> Value:
    return dout


@ms.operator(doc=_REMAINDER, **INTERNAL)
def remainder_scalar_tensor(input: Number, other: Ordered) -> Tensor:
    return not_bool(with_number(other, input), "'input' and 'other'")


@remainder_scalar_tensor.gradient
def _(input: float, other: Value, dout: Value) -> Value:
    return -dout * op.divmod(input, widened(other), "floor")


@ms.operator(**PAIR, **CONSTANT)
def gcd(input: IntTensor, other: IntTensor) -> Tensor:
    """The greatest common divisor."""
    return paired(input, other)
