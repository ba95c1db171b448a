"""Operators that make tensors from numbers."""

from opdialect.api import require
from opdialect.libraries.onnx.base import Floats, Ints, Value, body, ms


@body("Constant", differentiable=False)
def constant(
    value: Value | None,
    sparse_value: Value | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    value_string: str | None = None,
    value_strings: tuple[str, ...] | None = None,
) -> Value:
    """For composites. In a model, a Constant is read as an `arith.constant`."""
    if value_float is not None:
        return ms.fill_scalar((), value_float, "float32")
    if value_int is not None:
        return ms.fill_scalar((), value_int, "int64")
    if value_floats is not None:
        return ms.tuple_to_tensor(value_floats, "float32")
    if value_ints is not None:
        return ms.tuple_to_tensor(value_ints, "int64")
    require(value is not None, "it needs a value of numbers")
    return ms.clone(value)


@body("ConstantOfShape", differentiable=False)
def constant_of_shape(input: Ints, value: Value | None) -> Value:
    if value is None:
        return ms.zeros(input, "float32")
    require(-1 not in input, f"'input' {input} has a negative size")
    return ms.clone(ms.broadcast_to(ms.reshape(value, ()), input))
