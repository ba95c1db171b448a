"""Comparisons, logic, and the choice between operands."""

from typing import Any

from opdialect.api import Number, broadcast, require
from opdialect.libraries.aten.base import Mask, Ordered, Value, binary, ms, overload
from opdialect.libraries.aten.promotion import (
    as_tensor,
    category,
    in_dtype,
    is_tensor,
    promoted,
    promoted_tensors,
    result_type,
)
from opdialect.libraries.ms.bodies import is_nan
from opdialect.model.dtypes import COMPLEXES

_TEST: dict[str, Any] = {"in_place": True, "differentiable": False}


def _compared(self: Value, other: Value) -> tuple[Value, Value]:
    """PyTorch rounds a number to the tensor's dtype first, where `ms` compares exactly."""
    if is_tensor(other):
        return promoted(self, other)
    dtype = result_type(self, other)
    number = as_tensor(other, dtype if category(dtype) > 1 else "int64")
    return in_dtype(self, dtype), in_dtype(number, dtype)


@binary("eq", **_TEST)
def eq(self: Value, other: Value) -> Value:
    """`self == other`"""
    return ms.equal(*_compared(self, other))


@binary("ne", "not_equal", **_TEST)
def ne(self: Value, other: Value) -> Value:
    """`self != other`"""
    return ms.not_equal(*_compared(self, other))


@binary("lt", "less", **_TEST)
def lt(self: Ordered, other: Ordered) -> Value:
    """`self < other`"""
    return ms.less(*_compared(self, other))


@binary("le", "less_equal", **_TEST)
def le(self: Ordered, other: Ordered) -> Value:
    """`self <= other`"""
    return ms.less_equal(*_compared(self, other))


@binary("gt", "greater", **_TEST)
def gt(self: Ordered, other: Ordered) -> Value:
    """`self > other`"""
    return ms.greater(*_compared(self, other))


@binary("ge", "greater_equal", **_TEST)
def ge(self: Ordered, other: Ordered) -> Value:
    """`self >= other`"""
    return ms.greater_equal(*_compared(self, other))


@overload("isnan", differentiable=False)
def isnan(self: Value) -> Value:
    """Whether each element is NaN."""
    return is_nan(self)


@overload("isinf", differentiable=False)
def isinf(self: Value) -> Value:
    """Whether each element is infinite."""
    return ms.isinf(self)


@overload("isfinite", differentiable=False)
def isfinite(self: Value) -> Value:
    """Whether each element is neither infinite nor NaN."""
    return ms.isfinite(self)


def truth(tensor: Value) -> Value:
    return in_dtype(tensor, "bool")


@overload("logical_not", **_TEST)
def logical_not(self: Value) -> Value:
    """Whether each element is zero."""
    return ms.logical_not(truth(self))


@overload("logical_and", **_TEST)
def logical_and(self: Value, other: Value) -> Value:
    """Whether neither of each pair is zero."""
    return ms.logical_and(truth(self), truth(other))


@overload("logical_or", **_TEST)
def logical_or(self: Value, other: Value) -> Value:
    """Whether either of each pair is not zero."""
    return ms.logical_or(truth(self), truth(other))


@overload("logical_xor", **_TEST)
def logical_xor(self: Value, other: Value) -> Value:
    """Whether just one of each pair is zero."""
    return ms.logical_xor(truth(self), truth(other))


@overload("bitwise_not", **_TEST)
def bitwise_not(self: Value) -> Value:
    """`~self`"""
    return ~self


@binary("bitwise_and", "__and__", **_TEST)
def bitwise_and(self: Value, other: Value) -> Value:
    """`self & other`"""
    return ms.bitwise_and_tensor(*promoted_tensors(self, other))


@binary("bitwise_or", "__or__", **_TEST)
def bitwise_or(self: Value, other: Value) -> Value:
    """`self | other`"""
    return ms.bitwise_or_tensor(*promoted_tensors(self, other))


@binary("bitwise_xor", "__xor__", **_TEST)
def bitwise_xor(self: Value, other: Value) -> Value:
    """`self ^ other`"""
    return ms.bitwise_xor_tensor(*promoted_tensors(self, other))


@overload("where.self")
@overload("where.ScalarSelf", numbers=("self",))
@overload("where.ScalarOther", numbers=("other",))
@overload("where.Scalar", numbers=("self", "other"))
def where(condition: Mask, self: Value, other: Value) -> Value:
    """`self` where the condition holds, and `other` elsewhere."""
    return ms.select(condition, *promoted_tensors(self, other))


@overload("masked_fill.Tensor", in_place=True)
@overload("masked_fill.Scalar", numbers=("value",), in_place=True)
def masked_fill(self: Value, mask: Mask, value: Value) -> Value:
    """`value` where the mask holds, and `self` elsewhere."""
    if is_tensor(value):
        require(value.ndim == 0, f"'value' must have rank 0, got {value.shape}")
        require(
            self.dtype in COMPLEXES or value.dtype not in COMPLEXES,
            f"a complex 'value' does not fit a tensor of {self.dtype}",
        )
    return ms.select(mask, as_tensor(value, self.dtype), self)


@overload("clamp", "clip", in_place=True)
def clamp(self: Ordered, min: Number | None = None, max: Number | None = None) -> Value:
    """Each element, raised to `min` and then lowered to `max`."""
    return ms.clamp_scalar(self, min, max)


@overload("clamp_min", in_place=True)
def clamp_min(self: Ordered, min: Number) -> Value:
    """Each element, raised to `min` if it is less."""
    return ms.clamp_scalar(self, min, None)


@overload("clamp_max", in_place=True)
def clamp_max(self: Ordered, max: Number) -> Value:
    """Each element, lowered to `max` if it is greater."""
    return ms.clamp_scalar(self, None, max)


def _with_bound(self: Value, bound: Value) -> tuple[Value, Value]:
    tensor, limit = promoted(self, bound)
    return ms.broadcast_to(tensor, broadcast(tensor.shape, limit.shape)), limit


@overload("clamp_min.Tensor", in_place=True)
def raised(self: Ordered, min: Ordered) -> Value:
    """Each element, raised to `min` if it is less."""
    tensor, bound = _with_bound(self, min)
    return tensor | bound if tensor.dtype == "bool" else ms.clamp_tensor(tensor, bound)


@overload("clamp_max.Tensor", in_place=True)
def lowered(self: Ordered, max: Ordered) -> Value:
    """Each element, lowered to `max` if it is greater."""
    tensor, bound = _with_bound(self, max)
    return tensor & bound if tensor.dtype == "bool" else ms.clamp_tensor(tensor, None, bound)


@overload("clamp.Tensor", "clip.Tensor", in_place=True)
def clamp_by_tensors(
    self: Ordered, min: Ordered | None = None, max: Ordered | None = None
) -> Value:
    """Each element, raised to `min` and then lowered to `max`."""
    require(min is not None or max is not None, "it needs 'min' or 'max'")
    if min is not None:
        self = raised(self, min)
    return self if max is None else lowered(self, max)


@overload("isclose", differentiable=False)
def isclose(
    self: Value, other: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Value:
    """Whether each pair differs by at most `atol + rtol * abs(other)`."""
    return ms.isclose(self, other, rtol, atol, equal_nan)


@overload("isneginf", differentiable=False)
def isneginf(self: Ordered) -> Value:
    """Whether each element is minus infinity."""
    return ms.isneginf(self)


@overload("isposinf", differentiable=False)
def isposinf(self: Ordered) -> Value:
    """Whether each element is plus infinity."""
    return ms.isinf(self) & (self > 0)
