"""Elementwise functions of one tensor."""

from opdialect.api import DType
from opdialect.libraries.ms.bodies import rounded_like
from opdialect.libraries.onnx.base import Value, body, ms


@body("Cast")
def cast(input: Value, to: DType, saturate: int = 1, round_mode: str = "up") -> Value:
    """`saturate` and `round_mode` concern only floats of 8 bits, which have no dtype here."""
    return ms.cast(input, to)


@body("CastLike")
def cast_like(input: Value, target_type: Value, saturate: int = 1, round_mode: str = "up") -> Value:
    return ms.cast(input, target_type.dtype)


@body("BitCast", differentiable=False)
def bit_cast(input: Value, to: DType) -> Value:
    return ms.bitcast(input, to)


@body("Identity", view="input")
def identity(input: Value) -> Value:
    return input


@body("Sqrt")
def sqrt(X: Value) -> Value:
    return ms.sqrt(X)


@body("Erf")
def erf(input: Value) -> Value:
    return rounded_like(ms.erf(input), input)


@body("Neg")
def neg(X: Value) -> Value:
    return ms.neg(X)


@body("Abs")
def abs_(X: Value) -> Value:
    return ms.abs(X)


@body("Sign")
def sign(input: Value) -> Value:
    return ms.sign(input)


@body("Ceil")
def ceil(X: Value) -> Value:
    return ms.ceil(X)


@body("Floor")
def floor(X: Value) -> Value:
    return ms.floor(X)


@body("Round")
def round_(X: Value) -> Value:
    return ms.round(X)


@body("Reciprocal")
def reciprocal(X: Value) -> Value:
    return ms.reciprocal(X)


@body("Exp")
def exp(input: Value) -> Value:
    return ms.exp(input)


@body("Expm1")
def expm1(input: Value) -> Value:
    return ms.expm1(input)


@body("Log")
def log(input: Value) -> Value:
    return ms.log(input)


@body("Log1p")
def log1p(input: Value) -> Value:
    return ms.log1p(input)


@body("Sin")
def sin(input: Value) -> Value:
    return ms.sin(input)


@body("Cos")
def cos(input: Value) -> Value:
    return ms.cos(input)


@body("Tan")
def tan(input: Value) -> Value:
    return ms.tan(input)


@body("Sinh")
def sinh(input: Value) -> Value:
    return ms.sinh(input)


@body("Cosh")
def cosh(input: Value) -> Value:
    return ms.cosh(input)


@body("Tanh")
def tanh(input: Value) -> Value:
    return ms.tanh(input)


@body("Atanh")
def atanh(input: Value) -> Value:
    return ms.atanh(input)


@body("Asin")
def asin(input: Value) -> Value:
    return ms.asin_ext(input)


@body("Acos")
def acos(input: Value) -> Value:
    return ms.acos_ext(input)


@body("Atan")
def atan(input: Value) -> Value:
    return ms.atan_ext(input)


@body("Asinh")
def asinh(input: Value) -> Value:
    return ms.asinh_ext(input)


@body("Acosh")
def acosh(input: Value) -> Value:
    return ms.acosh_ext(input)
