"""PyTorch's rules for the dtype of a result, where those of `ms` differ.

An operand is a tensor or a number. A tensor of rank 0 is weaker than other tensors, and a number is
weaker still. The weaker of two operands counts only if its category is higher.
"""

from opdialect.api import Tensor, promote, require
from opdialect.libraries.aten.base import Ints, Value, ms
from opdialect.libraries.ms.bodies import as_dtype, is_exact
from opdialect.model.dtypes import COMPLEXES, FLOATS, INTEGERS

DEFAULT_FLOAT = "float32"


def is_tensor(operand: Value) -> bool:
    """An overload takes either a tensor or a number, so this is known when it is compiled."""
    return isinstance(operand, Tensor)


def _dtype_or_number(operand: Value) -> Value:
    return operand.dtype if is_tensor(operand) else operand


def category(dtype: str) -> int:
    """Bools come first, then integers, floats and complex numbers."""
    return 2 if dtype in FLOATS else 1 if dtype in INTEGERS else 0 if dtype == "bool" else 3


def beside(strong: str, weak: str) -> str:
    if category(weak) <= category(strong):
        return strong
    if weak in COMPLEXES and strong in FLOATS:
        return "complex128" if strong == "float64" else "complex64"
    return weak


def result_type(left: Value, right: Value) -> str:
    if not (is_tensor(left) and is_tensor(right)):
        return promote(_dtype_or_number(left), _dtype_or_number(right))
    if left.dtype == right.dtype:
        return left.dtype
    if left.ndim > 0 and right.ndim == 0:
        return beside(left.dtype, right.dtype)
    if left.ndim == 0 and right.ndim > 0:
        return beside(right.dtype, left.dtype)
    return promote(left.dtype, right.dtype)


def in_dtype(operand: Value, dtype: str) -> Value:
    """A number stays one, and keeps its value."""
    if is_tensor(operand):
        return as_dtype(operand, dtype)
    return operand


def filled(shape: Ints, number: Value, dtype: str) -> Value:
    """PyTorch lets a small negative number wrap round in uint8."""
    if dtype == "uint8" and -256 < number < 0:
        return ms.cast(ms.fill_scalar(shape, number, "int64"), dtype)
    return ms.fill_scalar(shape, number, dtype)


def as_tensor(operand: Value, dtype: str) -> Value:
    if is_tensor(operand):
        return as_dtype(operand, dtype)
    return filled((), operand, dtype)


def promoted(left: Value, right: Value) -> tuple[Value, Value]:
    """`ms` already treats numbers as PyTorch does, so only two tensors can need a cast."""
    if is_tensor(left) and is_tensor(right):
        dtype = result_type(left, right)
        return as_dtype(left, dtype), as_dtype(right, dtype)
    return left, right


def promoted_tensors(left: Value, right: Value) -> tuple[Value, Value]:
    dtype = result_type(left, right)
    return as_tensor(left, dtype), as_tensor(right, dtype)


def inexact(tensor: Value) -> Value:
    """Bools and integers as the default float, and any other tensor as it is."""
    return ms.cast(tensor, DEFAULT_FLOAT) if is_exact(tensor) else tensor


def or_own(dtype: str | None, tensor: Value) -> str:
    return tensor.dtype if dtype is None else dtype


def require_writable(target: Value, result: Value) -> None:
    require(
        category(result.dtype) <= category(target.dtype),
        f"a result of dtype {result.dtype} cannot be written into a tensor of {target.dtype}",
    )
    require(
        result.shape == target.shape,
        f"a result of shape {result.shape} cannot be written into a tensor of {target.shape}",
    )
