"""What gradient rules share, to keep their steps finite and accurate.

A rule may return a gradient in a wider dtype: the engine rounds it to that of the argument.
"""

from collections.abc import Callable

from opdialect.libraries.ms.base import Value, op


def is_half(tensor: Value) -> bool:
    return tensor.dtype in ("float16", "bfloat16")


def widened(tensor: Value) -> Value:
    """Half precision as float32, and any other tensor as it is."""
    return op.cast(tensor, "float32") if is_half(tensor) else tensor


def in_float64(tensor: Value) -> Value:
    """For a step that needs more range or digits. A number given for the tensor keeps its value."""
    return op.cast(tensor, "float64")


def wide_result(operator: Callable[[Value], Value], input: Value, out: Value) -> Value:
    """The result `out` of `operator(input)`, computed anew in float32 if it is half precision."""
    return operator(widened(input)) if is_half(out) else out


def where_needed(dout: Value, factor: Value) -> Value:
    """`factor`, but 1 where the cotangent is zero, so that an infinity there gives no NaN."""
    return op.masked_fill(factor, op.equal(dout, 0), 1.0)
