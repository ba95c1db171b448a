"""Elementwise arithmetic on two or more tensors, with broadcasting."""

from opdialect.libraries.onnx.base import Value, body, ms
from opdialect.model.dtypes import INTEGERS


@body("Add")
def add(A: Value, B: Value) -> Value:
    return A + B


@body("Sub")
def sub(A: Value, B: Value) -> Value:
    return A - B


@body("Mul")
def mul(A: Value, B: Value) -> Value:
    return A * B


@body("Div")
def div(A: Value, B: Value) -> Value:
    if A.dtype in INTEGERS:
        return ms.divmod(A, B, "trunc")
    return A / B


@body("Pow")
def power(X: Value, Y: Value) -> Value:
    """The result has the dtype of the base, whatever the exponent's is."""
    if X.dtype == Y.dtype:
        return ms.pow(X, Y)
    wide = "int64" if X.dtype in INTEGERS and Y.dtype in INTEGERS else "float64"
    return ms.cast(ms.pow(ms.cast(X, wide), ms.cast(Y, wide)), X.dtype)
