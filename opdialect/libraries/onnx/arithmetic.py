"""Elementwise arithmetic on two or more tensors, with broadcasting."""

from opdialect.api import require
from opdialect.libraries.ms.bodies import as_dtype
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.onnx.base import Value, Values, body, ms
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


@body("Mod")
def modulo(A: Value, B: Value, fmod: int) -> Value:
    require(fmod in (0, 1), f"'fmod' must be 0 or 1, got {fmod}")
    return ms.fmod_tensor(A, B) if fmod else ms.remainder_tensor_tensor(A, B)


def _first(tensors: Values) -> Value:
    require(len(tensors) > 0, "it needs an input")
    return tensors[0]


@body("Max")
def maximum(data_0: Values) -> Value:
    greatest = _first(data_0)
    for tensor in data_0[1:]:
        greatest = ms.maximum(greatest, tensor)
    return greatest


@body("Min")
def minimum(data_0: Values) -> Value:
    least = _first(data_0)
    for tensor in data_0[1:]:
        least = ms.minimum(least, tensor)
    return least


def _wide_total(tensors: Values) -> Value:
    total = widened(_first(tensors))
    for tensor in tensors[1:]:
        total = total + widened(tensor)
    return total


@body("Sum")
def sum_(data_0: Values) -> Value:
    return as_dtype(_wide_total(data_0), data_0[0].dtype)


@body("Mean")
def mean(data_0: Values) -> Value:
    return as_dtype(_wide_total(data_0) / len(data_0), data_0[0].dtype)


@body("Clip", since=11)
def clip(input: Value, min: Value | None, max: Value | None) -> Value:
    if min is None and max is None:
        return input
    lowest = None if min is None else scalar(min, "min")
    highest = None if max is None else scalar(max, "max")
    return ms.clamp_tensor(input, lowest, highest)


def scalar(tensor: Value, name: str) -> Value:
    """Exporters also write a vector of one element for a scalar."""
    require(tensor.size == 1, f"'{name}' must be a scalar, got shape {tensor.shape}")
    return tensor if tensor.ndim == 0 else ms.reshape(tensor, ())
