"""Activation functions of single elements, with gates or along an axis, and dropout."""

import math
from typing import Literal, TypeAlias

from opdialect.libraries.ms.bodies import along, is_exact, positions, rounded_like
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.rules import existing_axis, require_broadcasts_to, require_shape
from opdialect.libraries.onnx.arithmetic import scalar
from opdialect.libraries.onnx.base import Value, body, ms
from opdialect.libraries.onnx.creation import seeding

Approximation: TypeAlias = Literal["none", "tanh"]


@body("Relu")
def relu(X: Value) -> Value:
    return ms.relu(X)


@body("LeakyRelu")
def leaky_relu(X: Value, alpha: float) -> Value:
    return ms.leaky_relu_ext(X, alpha)


@body("PRelu", since=7)
def prelu(X: Value, slope: Value) -> Value:
    require_broadcasts_to(slope, X.shape, "slope")
    return ms.select(X < 0, X * slope, X)


@body("ThresholdedRelu")
def thresholded_relu(X: Value, alpha: float) -> Value:
    return ms.select(alpha < X, X, 0)


@body("Elu")
def elu(X: Value, alpha: float) -> Value:
    return ms.elu_ext(X, alpha)


@body("Selu")
def selu(X: Value, alpha: float, gamma: float) -> Value:
    return rounded_like(ms.elu_ext(widened(X), alpha) * gamma, X)


@body("Celu")
def celu(X: Value, alpha: float) -> Value:
    x = widened(X)
    below_zero = ms.expm1(ms.clamp_scalar(x, None, 0) / alpha) * alpha
    return rounded_like(ms.select(x > 0, x, below_zero), X)


@body("Shrink")
def shrink(input: Value, bias: float, lambd: float) -> Value:
    x = in_float64(input) if is_exact(input) else widened(input)
    return rounded_like(ms.select(x < -lambd, x + bias, ms.select(x > lambd, x - bias, 0)), input)


@body("Sigmoid")
def sigmoid(X: Value) -> Value:
    return ms.sigmoid(X)


@body("HardSigmoid")
def hard_sigmoid(X: Value, alpha: float, beta: float) -> Value:
    return rounded_like(ms.clamp_scalar(widened(X) * alpha + beta, 0, 1), X)


@body("HardSwish")
def hard_swish(X: Value) -> Value:
    return ms.hswish(X)


@body("Softplus")
def softplus(X: Value) -> Value:
    """Past the threshold the result equals `X` even in float64."""
    return ms.softplus_ext(X, 1, 40)


@body("Softsign")
def softsign(input: Value) -> Value:
    x = widened(input)
    return rounded_like(x / (abs(x) + 1), input)


@body("Mish")
def mish(X: Value) -> Value:
    return ms.mish_ext(X)


def _swished(x: Value, alpha: float) -> Value:
    return ms.silu(x) if alpha == 1 else x * ms.sigmoid(x * alpha)


@body("Swish")
def swish(X: Value, alpha: float) -> Value:
    return rounded_like(_swished(widened(X), alpha), X)


@body("SwiGLU")
def swiglu(A: Value, B: Value, alpha: float) -> Value:
    require_shape(B, A.shape, "B")
    return rounded_like(_swished(widened(A), alpha) * widened(B), A)


@body("Gelu")
def gelu(X: Value, approximate: Approximation) -> Value:
    if approximate == "tanh":
        return ms.gelu(X)
    x = widened(X)
    return rounded_like(x * 0.5 * (ms.erf(x * math.sqrt(0.5)) + 1), X)


@body("GeGLU")
def geglu(A: Value, B: Value, approximate: Approximation) -> Value:
    require_shape(B, A.shape, "B")
    return rounded_like(gelu(widened(A), approximate) * widened(B), A)


@body("Softmax", since=13)
def softmax(input: Value, axis: int) -> Value:
    return ms.softmax(input, (axis,))


@body("LogSoftmax", since=13)
def log_softmax(input: Value, axis: int) -> Value:
    return ms.log_softmax(input, existing_axis(axis, input.ndim, "axis"))


@body("Hardmax", since=13, differentiable=False)
def hardmax(input: Value, axis: int) -> Value:
    at = existing_axis(axis, input.ndim, "axis")
    if input.size == 0:
        return input
    places = along(positions(input.shape[at]), at, input.ndim)
    return rounded_like(places == ms.argmax_ext(input, at, True), input)


# Before opset 13, these three take all the axes from `axis` on as one.


@body("Softmax", before=13)
def softmax_of_trailing_axes(input: Value, axis: int) -> Value:
    return ms.softmax(input, tuple(range(existing_axis(axis, input.ndim, "axis"), input.ndim)))


@body("LogSoftmax", before=13)
def log_softmax_of_trailing_axes(input: Value, axis: int) -> Value:
    return ms.reshape(log_softmax(_joined_from(input, axis), -1), input.shape)


@body("Hardmax", before=13, differentiable=False)
def hardmax_of_trailing_axes(input: Value, axis: int) -> Value:
    return ms.reshape(hardmax(_joined_from(input, axis), -1), input.shape)


def _joined_from(input: Value, axis: int) -> Value:
    at = existing_axis(axis, input.ndim, "axis")
    return ms.reshape(input, (*input.shape[:at], math.prod(input.shape[at:])))


@body("Dropout", since=12, random=True)
def dropout(
    data: Value, ratio: Value | None, training_mode: bool | None, seed: int | None
) -> tuple[Value, Value]:
    if not training_mode:
        return dropout_for_inference(data, 0.0)
    share = ms.fill_scalar((), 0.5, "float32") if ratio is None else widened(scalar(ratio, "ratio"))
    key, offset = seeding(seed)
    is_kept = ms.rand_ext(data.shape, key, offset, "float32") >= share
    return rounded_like(ms.select(is_kept, widened(data) / (1 - share), 0), data), is_kept


@body("Dropout", since=10, before=12)
def dropout_for_inference(data: Value, ratio: float) -> tuple[Value, Value]:
    return data, ms.ones(data.shape, "bool")
