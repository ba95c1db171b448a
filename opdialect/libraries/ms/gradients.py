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


def times_slope(dout: Value, slope: Value) -> Value:
    """`dout * slope`, but zero and not NaN where a zero cotangent meets no finite slope."""
    return dout * _one_where_unused(dout, slope, op.isfinite(slope))


def safe_divisor(dout: Value, divisor: Value) -> Value:
    """A `divisor` that is meant to be positive, but 1 where it is not and the cotangent is zero."""
    return _one_where_unused(dout, divisor, op.greater(divisor, 0))


def _one_where_unused(dout: Value, factor: Value, is_regular: Value) -> Value:
    # Regular factors stay, since a second derivative needs them also where `dout` is zero.
    is_singular = op.logical_not(is_regular)
    return op.masked_fill(factor, op.logical_and(op.equal(dout, 0), is_singular), 1.0)
