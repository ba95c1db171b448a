"""What gradient rules use to keep counts and intermediate values out of half precision.

A rule may return a gradient in a wider dtype: the engine rounds it to that of the argument.
"""

from opdialect.libraries.ms.base import Value, op


def is_half(tensor: Value) -> bool:
    return tensor.dtype in ("float16", "bfloat16")


def widened(tensor: Value) -> Value:
    """Half precision as float32, and any other tensor as it is."""
    return op.cast(tensor, "float32") if is_half(tensor) else tensor


def in_float64(tensor: Value) -> Value:
    """For a step that needs more range or digits than float32 has."""
    return op.cast(tensor, "float64") if is_half(tensor) or tensor.dtype == "float32" else tensor
