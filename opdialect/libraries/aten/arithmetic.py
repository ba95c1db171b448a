"""Elementwise arithmetic on two or more operands, with broadcasting."""

from typing import Literal

from opdialect.api import Number, require
from opdialect.libraries.aten.base import (
    Floating,
    Inexact,
    Ordered,
    Value,
    Whole,
    binary,
    ms,
    overload,
)
from opdialect.libraries.aten.promotion import (
    as_tensor,
    category,
    inexact,
    is_tensor,
    promoted,
    promoted_tensors,
    require_writable,
    result_type,
)
from opdialect.libraries.common.bits import shifted
from opdialect.libraries.ms.bodies import is_exact, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import require_dtype


def _require_alpha(self: Value, other: Value, alpha: float) -> None:
    dtype = result_type(self, other)
    require(dtype == "bool" or not isinstance(alpha, bool), f"'alpha' cannot be a bool for {dtype}")
    require(
        category(dtype) > 1 or not isinstance(alpha, float),
        f"'alpha' cannot be a float for {dtype}",
    )


def _is_bool(operand: Value) -> bool:
    return operand.dtype == "bool" if is_tensor(operand) else isinstance(operand, bool)


@binary("add", in_place=True)
def add(self: Value, other: Value, alpha: Number = 1) -> Value:
    """`self + alpha * other`"""
    _require_alpha(self, other, alpha)
    left, right = promoted(self, other)
    return left + right if alpha == 1 else ms.add_ext(left, right, alpha)


@binary("sub", "subtract", in_place=True)
def sub(self: Value, other: Value, alpha: Number = 1) -> Value:
    """`self - alpha * other`"""
    require(not (_is_bool(self) or _is_bool(other)), "bools cannot be subtracted")
    _require_alpha(self, other, alpha)
    left, right = promoted(self, other)
    return left - right if alpha == 1 else ms.sub_ext(left, right, alpha)


@binary("rsub")
def rsub(self: Value, other: Value, alpha: Number = 1) -> Value:
    """`other - alpha * self`"""
    return sub(other, self, alpha)


@binary("mul", "multiply", in_place=True)
def mul(self: Value, other: Value) -> Value:
    """The product."""
    left, right = promoted(self, other)
    return left * right


@binary("div", "divide", "true_divide", in_place=True)
def div(self: Value, other: Value) -> Value:
    """The true quotient, which is a float also for integers."""
    left, right = promoted(self, other)
    return inexact(left) / right


@overload("div.Tensor_mode", in_place=True)
@overload("div.Scalar_mode", numbers=("other",), in_place=True)
def div_with_mode(
    self: Value, other: Value, rounding_mode: Literal["trunc", "floor"] | None
) -> Value:
    """The quotient, rounded towards zero or down."""
    if rounding_mode is None:
        return div(self, other)
    left, right = promoted_tensors(self, other)
    if rounding_mode == "trunc" and not is_exact(left):
        return ms.trunc(left / right)  # `ms.divmod` would round the exact quotient.
    return ms.divmod(left, right, rounding_mode)


@overload("floor_divide")
@overload("floor_divide.Scalar", numbers=("other",), in_place=True)
def floor_divide(self: Ordered, other: Ordered) -> Value:
    """The quotient, rounded down."""
    return div_with_mode(self, other, "floor")


@binary("remainder", in_place=True)
@overload("remainder.Scalar_Tensor", numbers=("self",))
def remainder(self: Ordered, other: Ordered) -> Value:
    """What is left of a division, with the sign of `other`."""
    return ms.remainder_tensor_tensor(*promoted_tensors(self, other))


@binary("fmod", in_place=True)
def fmod(self: Ordered, other: Ordered) -> Value:
    """What is left of a division, with the sign of `self`."""
    return ms.fmod_tensor(*promoted_tensors(self, other))


@overload("pow.Tensor_Tensor")
@overload("pow.Tensor_Scalar", numbers=("exponent",))
@overload("pow.Scalar", numbers=("self",))
def power(self: Value, exponent: Value) -> Value:
    """`self ** exponent`"""
    if not is_tensor(exponent):
        require(
            category(result_type(self, exponent)) > 1 or exponent >= 0,
            "integers cannot be raised to a negative integer power",
        )
    return ms.pow(*promoted(self, exponent))


@overload("pow_.Tensor", inplace="self")
@overload("pow_.Scalar", numbers=("exponent",), inplace="self")
def power_in_place(self: Value, exponent: Value) -> Value:
    """`self **= exponent`"""
    powers = power(self, exponent)
    require_writable(self, powers)
    return powers


@overload("floor_divide_.Tensor", inplace="self")
def floor_divide_in_place(self: Ordered, other: Ordered) -> Value:
    """`self //= other`"""
    quotients = floor_divide(self, other)
    require_writable(self, quotients)
    return quotients


@overload("maximum", "max.other")
def maximum(self: Ordered, other: Ordered) -> Value:
    """The greater of each pair, or NaN if either is."""
    return ms.maximum(*promoted(self, other))


@overload("minimum", "min.other")
def minimum(self: Ordered, other: Ordered) -> Value:
    """The lesser of each pair, or NaN if either is."""
    return ms.minimum(*promoted(self, other))


@overload("atan2", in_place=True)
def atan2(self: Ordered, other: Ordered) -> Value:
    """The angle of the point whose y is `self` and whose x is `other`."""
    left, right = promoted(self, other)
    return ms.atan2_ext(inexact(left), inexact(right))


@overload("addcmul", in_place=True)
def addcmul(self: Value, tensor1: Value, tensor2: Value, value: Number = 1) -> Value:
    """`self + value * tensor1 * tensor2`"""
    return add(self, mul(tensor1, tensor2), value)


@overload("addcdiv", in_place=True)
def addcdiv(self: Value, tensor1: Value, tensor2: Value, value: Number = 1) -> Value:
    """`self + value * tensor1 / tensor2`"""
    require(not (is_exact(tensor1) and is_exact(tensor2)), "it cannot divide integers")
    return add(self, div(tensor1, tensor2), value)


@overload("atan2.out", inplace="out")
def atan2_into(self: Ordered, other: Ordered, out: Value) -> Value:
    """Writes `atan2` into a tensor of its shape."""
    angles = atan2(self, other)
    require_writable(out, angles)
    return angles


@overload("lerp.Tensor", in_place=True)
@overload("lerp.Scalar", numbers=("weight",), in_place=True)
def lerp(self: Inexact, end: Inexact, weight: Value) -> Value:
    """`self + weight * (end - self)`, which is exact at both ends."""
    require_dtype(end, self.dtype, "end")
    share, span = widened(as_tensor(weight, self.dtype)), widened(end) - widened(self)
    is_near = as_tensor(abs(share), "float32") < 0.5
    return rounded_like(ms.select(is_near, self + share * span, end - span * (1 - share)), self)


@overload("logaddexp")
def logaddexp(self: Floating, other: Floating) -> Value:
    """`log(exp(self) + exp(other))`"""
    return ms.logaddexp(*promoted(self, other))


@overload("xlogy.Tensor")
def xlogy(self: Ordered, other: Ordered) -> Value:
    """`self * log(other)`, which is 0 where `self` is."""
    left, right = promoted(self, other)
    return ms.xlogy(inexact(left), inexact(right))


@binary("__lshift__", differentiable=False)
@overload("bitwise_left_shift.Tensor", differentiable=False)
@overload("bitwise_left_shift.Tensor_Scalar", numbers=("other",), differentiable=False)
def shift_left(self: Whole, other: Whole) -> Value:
    """`self << other`"""
    return shifted(*promoted_tensors(self, other), "LEFT")


@binary("__rshift__", differentiable=False)
@overload("bitwise_right_shift.Tensor", differentiable=False)
@overload("bitwise_right_shift.Tensor_Scalar", numbers=("other",), differentiable=False)
def shift_right(self: Whole, other: Whole) -> Value:
    """`self >> other`"""
    return shifted(*promoted_tensors(self, other), "RIGHT")
