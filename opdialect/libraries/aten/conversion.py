"""Copies, casts and fills."""

from opdialect.api import DType, require
from opdialect.libraries.aten.base import Value, ms, overload
from opdialect.libraries.aten.promotion import as_tensor, filled, is_tensor, or_own
from opdialect.libraries.ms.bodies import as_dtype
from opdialect.libraries.ms.rules import existing_axis


@overload("clone")
def clone(self: Value, memory_format: str | None = None) -> Value:
    """A copy."""
    return ms.copy(self) if memory_format == "contiguous_format" else ms.clone(self)


@overload("lift_fresh_copy", "alias_copy")
def fresh_copy(self: Value) -> Value:
    """A copy."""
    return ms.clone(self)


@overload("contiguous", view="self")
def contiguous(self: Value, memory_format: str = "contiguous_format") -> Value:
    """The tensor in row-major order, copied only if it is not so already."""
    return ms.contiguous(self) if memory_format == "contiguous_format" else self


@overload("alias", "lift_fresh", "resolve_conj", "resolve_neg", view="self")
def alias(self: Value) -> Value:
    """The same tensor."""
    return self


@overload("detach", "detach_", view="self", differentiable=False)
def detach(self: Value) -> Value:
    """The same tensor, through which no gradient flows."""
    return self


@overload("_to_copy")
def to_copy(
    self: Value,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
    non_blocking: bool = False,
    memory_format: str | None = None,
) -> Value:
    """A copy, in another dtype if one is given."""
    return _converted(self, or_own(dtype, self), True, memory_format)


def _converted(tensor: Value, dtype: str, copy: bool, memory_format: str | None) -> Value:
    if tensor.dtype != dtype:
        return ms.cast(tensor, dtype)
    return clone(tensor, memory_format) if copy else tensor


@overload("to.dtype", view="self")
def to_dtype(
    self: Value,
    dtype: DType,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: str | None = None,
) -> Value:
    """The tensor in a dtype. It is a copy only if the dtype changes, or with `copy`."""
    return _converted(self, dtype, copy, memory_format)


@overload("to.device", view="self")
def to_device(
    self: Value,
    device: str,
    dtype: DType,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: str | None = None,
) -> Value:
    """As `to.dtype`."""
    return _converted(self, dtype, copy, memory_format)


@overload("to.dtype_layout", view="self")
def to_dtype_layout(
    self: Value,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: str | None = None,
) -> Value:
    """As `to.dtype`."""
    return _converted(self, or_own(dtype, self), copy, memory_format)


@overload("to.other", view="self")
def to_other(
    self: Value,
    other: Value,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: str | None = None,
) -> Value:
    """As `to.dtype`, with the dtype of `other`."""
    return _converted(self, other.dtype, copy, memory_format)


@overload("type_as", view="self")
def type_as(self: Value, other: Value) -> Value:
    """The tensor in the dtype of `other`."""
    return as_dtype(self, other.dtype)


@overload("copy", in_place=True)
def copy(self: Value, src: Value, non_blocking: bool = False) -> Value:
    """`src` in the shape and the dtype of `self`."""
    return ms.broadcast_to(as_dtype(src, self.dtype), self.shape)


@overload("fill.Tensor", in_place=True)
@overload("fill.Scalar", numbers=("value",), in_place=True)
def fill(self: Value, value: Value) -> Value:
    """One value in the shape and the dtype of `self`."""
    if is_tensor(value):
        require(value.ndim == 0, f"'value' must have rank 0, got {value.shape}")
        return ms.clone(ms.broadcast_to(as_tensor(value, self.dtype), self.shape))
    return filled(self.shape, value, self.dtype)


@overload("zero", in_place=True)
def zero(self: Value) -> Value:
    """Zeros in the shape and the dtype of `self`."""
    return ms.zeros_like_ext(self)


@overload("view.dtype", view="self", differentiable=False)
def reinterpreted(self: Value, dtype: DType) -> Value:
    """The same bits, read as another dtype of the same width."""
    return self if dtype == self.dtype else ms.bitcast(self, dtype)


@overload("sym_size.int", differentiable=False)
def size(self: Value, dim: int) -> int:
    """The size of a dimension."""
    return self.shape[existing_axis(dim, self.ndim, "dim")]


@overload("sym_numel", differentiable=False)
def element_count(self: Value) -> int:
    """The number of elements."""
    return self.size
