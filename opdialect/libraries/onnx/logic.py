"""Comparisons, and operators on bools and bits."""

from opdialect.libraries.onnx.base import Value, body, ms


@body("Less", differentiable=False)
def less(A: Value, B: Value) -> Value:
    return ms.less(A, B)


@body("And", differentiable=False)
def and_(A: Value, B: Value) -> Value:
    return ms.logical_and(A, B)
