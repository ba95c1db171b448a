"""Elementwise functions of one tensor."""

from opdialect.api import DType
from opdialect.libraries.onnx.base import Value, body, ms


@body("Cast")
def cast(input: Value, to: DType, saturate: int = 1, round_mode: str = "up") -> Value:
    """`saturate` and `round_mode` concern only floats of 8 bits, which have no dtype here."""
    return ms.cast(input, to)


@body("Identity", view="input")
def identity(input: Value) -> Value:
    return input


@body("Sqrt")
def sqrt(X: Value) -> Value:
    return ms.sqrt(X)


@body("Erf")
def erf(input: Value) -> Value:
    result = ms.erf(input)
    return result if result.dtype == input.dtype else ms.cast(result, input.dtype)
