"""Operators that reduce or normalize along axes."""

from opdialect.libraries.ms.rules import existing_axis
from opdialect.libraries.onnx.base import Ints, Value, body, ms
from opdialect.model.dtypes import INTEGERS


@body("ReduceMean")
def reduce_mean(
    data: Value, axes: Ints | None, keepdims: int, noop_with_empty_axes: int = 0
) -> Value:
    if not axes and noop_with_empty_axes:
        return data
    if data.dtype in INTEGERS:
        return ms.cast(ms.mean_ext(data, axes, bool(keepdims), "float64"), data.dtype)
    return ms.mean_ext(data, axes, bool(keepdims))


@body("Softmax", since=13)
def softmax(input: Value, axis: int) -> Value:
    return ms.softmax(input, (axis,))


@body("Softmax", before=13)
def softmax_of_trailing_axes(input: Value, axis: int) -> Value:
    return ms.softmax(input, tuple(range(existing_axis(axis, input.ndim, "axis"), input.ndim)))
