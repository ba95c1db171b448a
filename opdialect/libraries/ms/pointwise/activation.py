"""Activation functions that act on each element alone, each with its backward operator."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, FloatTensor, Number, Tensor, require
from opdialect.libraries.ms.base import (
    BACKWARD,
    CONSTANT,
    INPLACE,
    INTERNAL,
    Inexact,
    InitFloat,
    InitMagnitude,
    Ordered,
    Real,
    Value,
    define,
    ms,
    op,
)
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.pointwise.signatures import (
    floating,
    require_number_fits,
    same_float,
    same_real,
)
from opdialect.libraries.ms.rules import matching, require_dtype

_Slopes: TypeAlias = Annotated[FloatTensor, Constraint(ranks=(0, 1))]


def _from_input(dout: FloatTensor, x: FloatTensor) -> Tensor:
    return matching(dout, "dout", x)


@define("relu", same_real, "max(x, 0).", class_name="ReLU").gradient
@define(
    "inplace_relu", same_real, "`relu` in place.", class_name="InplaceReLU", **INPLACE, **INTERNAL
).gradient
def _(out: Value, dout: Value) -> Value:
    return op.relu_grad(dout, out)


@ms.operator(**BACKWARD)
def relu_grad(y_backprop: Real, x: Real) -> Tensor:
    """The gradient of `relu`, from its input or its result."""
    return matching(y_backprop, "y_backprop", x)


@ms.operator(class_name="LeakyReLUExt")
def leaky_relu_ext(input: FloatTensor, negative_slope: Number = 0.01) -> Tensor:
    """x where it is positive, and negative_slope * x elsewhere."""
    return input


@leaky_relu_ext.gradient
def _(input: Value, negative_slope: float, dout: Value) -> Value:
    return op.leaky_relu_grad_ext(dout, input, negative_slope)


@ms.operator(class_name="LeakyReLUGradExt", results="dx", **BACKWARD)
def leaky_relu_grad_ext(
    dy: FloatTensor, input: FloatTensor, negative_slope: Number = 0.01, is_result: bool = False
) -> Tensor:
    """The gradient of `leaky_relu_ext`, from its input or, with `is_result`, its result."""
    require(
        not is_result or negative_slope >= 0,
        f"the result does not tell the input's sign when 'negative_slope' is {negative_slope}",
    )
    return matching(dy, "dy", input)


def _require_slopes(weight: Tensor, input: Tensor) -> None:
    channels = input.shape[1] if input.ndim > 1 else 1
    require(
        weight.size == 1 or weight.size == channels,
        f"'weight' must hold one slope, or one for each of {channels} channels, got {weight.size}",
    )
    require_dtype(weight, input.dtype, "weight")


@ms.operator(class_name="PReLU")
def prelu(input: FloatTensor, weight: _Slopes) -> Tensor:
    """A leaky ReLU with one slope, or one for each channel of dimension 1."""
    _require_slopes(weight, input)
    return input


@prelu.gradient
def _(input: Value, weight: Value, dout: Value) -> tuple[Value, Value]:
    dx, dw = op.prelu_grad(dout, input, weight)
    return dx, dw


@ms.operator(class_name="PReLUGrad", results=("dx", "dw"), **BACKWARD)
def prelu_grad(dy: FloatTensor, x: FloatTensor, weight: _Slopes) -> tuple[Tensor, Tensor]:
    """The gradients of `prelu`."""
    _require_slopes(weight, x)
    return matching(dy, "dy", x), weight


@ms.operator
def elu_ext(input: FloatTensor, alpha: InitFloat = 1.0) -> Tensor:
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    return input


@elu_ext.gradient
def _(input: Value, alpha: float, dout: Value) -> Value:
    return op.elu_grad_ext(dout, input, alpha)


@ms.operator(results="dx", **BACKWARD)
def elu_grad_ext(dout: FloatTensor, x: FloatTensor, alpha: float = 1.0) -> Tensor:
    """The gradient of `elu_ext`, from its input."""
    return _from_input(dout, x)


define("selu_ext", same_float, "The self-normalising ELU.", class_name="SeLUExt")


@ms.operator(**CONSTANT)
def selu_grad(gradient: FloatTensor, result: FloatTensor) -> Tensor:
    """The gradient of `selu_ext`, from its result."""
    return matching(gradient, "gradient", result)


@ms.operator(class_name="GeLU", **INTERNAL)
def gelu(input: FloatTensor) -> Tensor:
    """The Gaussian error linear unit, in its tanh approximation."""
    return input


@gelu.gradient
def _(input: Value, dout: Value) -> Value:
    # The last argument's values are not read, and naming the result would keep it alive.
    return op.gelu_grad(dout, input, input)


@ms.operator(class_name="GeLUGrad", **BACKWARD)
def gelu_grad(dy: FloatTensor, x: FloatTensor, y: FloatTensor) -> Tensor:
    """The gradient of `gelu`, from its input `x`."""
    matching(y, "y", x)
    return matching(dy, "dy", x)


@ms.operator
def sigmoid(input: Ordered) -> Tensor:
    """The logistic function, 1 / (1 + exp(-x))."""
    return Tensor(input.shape, floating(input.dtype))


@sigmoid.gradient
def _(input: Value, dout: Value) -> Value:
    # Not `sigmoid_grad`: a result that has rounded to 1 no longer tells the slope.
    cosh = op.cosh(widened(input) * 0.5)
    return dout / cosh / cosh * 0.25


def _from_result(y: Inexact, dy: Inexact) -> Tensor:
    return matching(dy, "dy", y)


define("sigmoid_grad", _from_result, "The gradient of `sigmoid`, from its result.", **BACKWARD)
define(
    "tanh_grad", _from_result, "The gradient of `tanh`, from its result.", results="dx", **BACKWARD
)


@ms.operator(
    class_name="LogSigmoid",
    results=("output", "buffer"),
    labels={"gradient_exceptions": ("buffer",)},
    **INTERNAL,
)
def logsigmoid(input: FloatTensor) -> tuple[Tensor, Tensor]:
    """log(sigmoid(x)), and exp(-|x|) as a buffer through which no gradient flows."""
    return input, input


@logsigmoid.gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    return op.logsigmoid_grad(dout[0], input, out[1])


@ms.operator(class_name="LogSigmoidGrad", results="grad_input", **CONSTANT)
def logsigmoid_grad(dy: FloatTensor, input: FloatTensor, buffer: FloatTensor) -> Tensor:
    """The gradient of `logsigmoid`, from its input."""
    matching(buffer, "buffer", input)
    return matching(dy, "dy", input)


@define("silu", same_float, "x * sigmoid(x).", class_name="SiLU").gradient
def _(input: Value, dout: Value) -> Value:
    return op.silu_grad(dout, input)


define("silu_grad", _from_input, "The gradient of `silu`.", class_name="SiLUGrad", **BACKWARD)


@define("mish_ext", same_float, "x * tanh(softplus(x)).").gradient
def _(input: Value, dout: Value) -> Value:
    return op.mish_grad_ext(dout, input)


define("mish_grad_ext", _from_input, "The gradient of `mish_ext`.", **BACKWARD)


@ms.operator
def softplus_ext(input: FloatTensor, beta: Number = 1, threshold: Number = 20) -> Tensor:
    """log(1 + exp(beta * x)) / beta, and x itself where beta * x is above the threshold."""
    return input


@softplus_ext.gradient
def _(input: Value, beta: float, threshold: float, dout: Value) -> Value:
    return op.softplus_grad_ext(dout, input, beta, threshold)


@ms.operator(**BACKWARD)
def softplus_grad_ext(
    dout: FloatTensor, x: FloatTensor, beta: Number = 1, threshold: Number = 20
) -> Tensor:
    """The gradient of `softplus_ext`."""
    return _from_input(dout, x)


def _limited(input: Real, min_val: Number = -1, max_val: Number = 1) -> Tensor:
    require_number_fits(min_val, "min_val", input.dtype)
    require_number_fits(max_val, "max_val", input.dtype)
    return input


@define("hardtanh", _limited, "Each element limited to [min_val, max_val].").gradient
@define("inplace_hardtanh", _limited, "`hardtanh` in place.", **INPLACE).gradient
def _(out: Value, min_val: float, max_val: float, dout: Value) -> Value:
    return op.hardtanh_grad(dout, out, min_val, max_val)


@ms.operator(**BACKWARD)
def hardtanh_grad(
    dout: FloatTensor, input: FloatTensor, min_val: Number = -1, max_val: Number = 1
) -> Tensor:
    """The gradient of `hardtanh`, from its input or its result."""
    return matching(dout, "dout", input)


@ms.operator(class_name="HSigmoid", function_name="hardsigmoid")
def hsigmoid(input: FloatTensor) -> Tensor:
    """x / 6 + 1 / 2, limited to [0, 1]."""
    return input


@hsigmoid.gradient
def _(input: Value, dout: Value) -> Value:
    return op.hsigmoid_grad(dout, input)


@ms.operator(class_name="HSigmoidGrad", **BACKWARD)
def hsigmoid_grad(grads: FloatTensor, input_x: FloatTensor) -> Tensor:
    """The gradient of `hsigmoid`."""
    return matching(grads, "grads", input_x)


@ms.operator(class_name="HSwish", function_name="hardswish")
def hswish(input: FloatTensor) -> Tensor:
    """x * hsigmoid(x)."""
    return input


@hswish.gradient
def _(input: Value, dout: Value) -> Value:
    return op.hswish_grad(dout, input)


@ms.operator(class_name="HSwishGrad", **BACKWARD)
def hswish_grad(y_grad: FloatTensor, x: FloatTensor) -> Tensor:
    """The gradient of `hswish`."""
    return matching(y_grad, "y_grad", x)


@ms.operator(class_name="HShrink", function_name="hardshrink")
def hshrink(input: FloatTensor, lambd: InitMagnitude = 0.5) -> Tensor:
    """Zero where |x| <= lambd, and x elsewhere."""
    return input


@hshrink.gradient
def _(input: Value, lambd: float, dout: Value) -> Value:
    return dout if lambd == 0 else op.hshrink_grad(dout, input, lambd)


@ms.operator(class_name="HShrinkGrad", **BACKWARD)
def hshrink_grad(
    gradients: FloatTensor, features: FloatTensor, lambd: InitMagnitude = 0.5
) -> Tensor:
    """The gradient of `hshrink`."""
    return matching(gradients, "gradients", features)


@ms.operator(class_name="SoftShrink")
def softshrink(input: FloatTensor, lambd: InitMagnitude = 0.5) -> Tensor:
    """Each element moved by `lambd` towards zero, and no further."""
    return input


@softshrink.gradient
def _(input: Value, lambd: float, dout: Value) -> Value:
    return dout if lambd == 0 else op.softshrink_grad(dout, input, lambd)


@ms.operator(class_name="SoftShrinkGrad", **CONSTANT)
def softshrink_grad(
    input_grad: FloatTensor, input_x: FloatTensor, lambd: InitMagnitude = 0.5
) -> Tensor:
    """The gradient of `softshrink`."""
    return matching(input_grad, "input_grad", input_x)
