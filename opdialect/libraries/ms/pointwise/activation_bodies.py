"""Activation functions and their backward operators.

A slope that dies away is computed in float64, since a huge cotangent may bring it back into range.
"""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import as_dtype, floated, rounded_like, zero_where
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.pointwise.activation_constants import (
    CLOSED,
    GELU_CLOSED,
    GELU_CUBIC,
    GELU_LINEAR,
    GELU_OPEN,
    SATURATED,
    SELU_ALPHA,
    SELU_SCALE,
)
from opdialect.libraries.ms.pointwise.signatures import floating


@op.relu.body
def _(input: Value) -> Value:
    # NaN and -0 stay as they are, but get no gradient.
    return op.select(input > 0, input, op.stop_gradient(op.clamp_scalar(input, 0)))


@op.inplace_relu.body
def _(input: Value) -> Value:
    return op.relu(input)


@op.relu_grad.body
def _(y_backprop: Value, x: Value) -> Value:
    return op.select(x > 0, y_backprop, 0)


def _leaking(values: Value, x: Value, slope: Value) -> Value:
    """`values` where x is positive, and `slope * values` elsewhere."""
    return op.select(x > 0, values, values * slope)


@op.leaky_relu_ext.body
def _(input: Value, negative_slope: float) -> Value:
    return _leaking(input, input, negative_slope)


@op.leaky_relu_grad_ext.body
def _(dy: Value, input: Value, negative_slope: float) -> Value:
    return _leaking(dy, input, negative_slope)


def _by_channel(weight: Value, rank: int) -> Value:
    return op.reshape(weight, (weight.size, *[1] * (rank - 2)) if rank > 1 else ())


@op.prelu.body
def _(input: Value, weight: Value) -> Value:
    return _leaking(input, input, _by_channel(weight, input.ndim))


@op.prelu_grad.body
def _(dy: Value, x: Value, weight: Value) -> tuple[Value, Value]:
    shares = in_float64(dy) * op.clamp_scalar(x, None, 0)
    axes = () if weight.size == 1 else (0, *range(2, x.ndim))
    dweight = op.reshape(op.sum_ext(shares, axes, False, weight.dtype), weight.shape)
    return _leaking(dy, x, _by_channel(weight, x.ndim)), dweight


@op.elu_ext.body
def _(input: Value, alpha: float) -> Value:
    x = widened(input)
    return rounded_like(op.select(x > 0, x, op.expm1(op.clamp_scalar(x, None, 0)) * alpha), input)


@op.elu_grad_ext.body
def _(dout: Value, x: Value, alpha: float) -> Value:
    return rounded_like(
        _leaking(op.exp(op.clamp_scalar(in_float64(x), None, 0)) * dout, x, alpha), x
    )


@op.selu_ext.body
def _(input: Value) -> Value:
    return rounded_like(op.elu_ext(widened(input), SELU_ALPHA) * SELU_SCALE, input)


@op.selu_grad.body
def _(gradient: Value, result: Value) -> Value:
    slope = op.select(result > 0, SELU_SCALE, widened(result) + SELU_SCALE * SELU_ALPHA)
    return rounded_like(slope * gradient, result)


def _capped_exp(x: Value) -> Value:
    return op.exp(op.clamp_scalar(x, None, SATURATED))


@op.sigmoid.body
def _(input: Value) -> Value:
    odds = _capped_exp(floated(input))
    return as_dtype(odds / (odds + 1), floating(input.dtype))


@op.sigmoid_grad.body
def _(y: Value, dy: Value) -> Value:
    return rounded_like(widened(dy) * y * (1 - widened(y)), y)


@op.tanh_grad.body
def _(y: Value, dy: Value) -> Value:
    return rounded_like((1 - widened(y)) * dy * (1 + widened(y)), y)


def _gated(input: Value, gate: Value) -> Value:
    """`input * gate`, where the gate is 0 at minus infinity and the plain product NaN."""
    return rounded_like(gate * op.clamp_scalar(input, CLOSED), input)


def _gated_slope(exponent: Value, steepness: Value) -> Value:
    """The slope of x * sigmoid(g(x)), from g(x) and x * g'(x)."""
    odds = op.exp(exponent)
    total = odds + 1
    return odds / total * (steepness / total + 1)


def _gelu_exponent(x: Value) -> Value:
    """2u. The gate (1 + tanh(u)) / 2 cancels for negative x, but equals sigmoid(2u)."""
    return (x * x * GELU_CUBIC + GELU_LINEAR) * x


@op.gelu.body
def _(input: Value) -> Value:
    x = op.clamp_scalar(widened(input), GELU_CLOSED, GELU_OPEN)
    return _gated(input, op.sigmoid(_gelu_exponent(x)))


@op.gelu_grad.body
def _(dy: Value, x: Value) -> Value:
    x = op.clamp_scalar(in_float64(x), GELU_CLOSED, GELU_OPEN)
    steepness = (x * x * (3 * GELU_CUBIC) + GELU_LINEAR) * x
    return rounded_like(_gated_slope(_gelu_exponent(x), steepness) * dy, dy)


@op.silu.body
def _(input: Value) -> Value:
    return _gated(input, op.sigmoid(widened(input)))


@op.silu_grad.body
def _(dout: Value, x: Value) -> Value:
    capped = op.clamp_scalar(in_float64(x), CLOSED, SATURATED)
    return rounded_like(_gated_slope(capped, capped) * dout, x)


def _tanh_of_softplus(exponential: Value) -> Value:
    numerator = (exponential + 2) * exponential
    return numerator / (numerator + 2)


@op.mish_ext.body
def _(input: Value) -> Value:
    return _gated(input, _tanh_of_softplus(_capped_exp(widened(input))))


@op.mish_grad_ext.body
def _(dout: Value, x: Value) -> Value:
    capped = op.clamp_scalar(in_float64(x), CLOSED, SATURATED)
    exponential = op.exp(capped)
    # tanh(softplus(x)) is 1 - 2 / denominator. Written so, its own slope does not cancel.
    total = exponential + 1
    denominator = total * total + 1
    gate_slope = exponential / denominator * (total / denominator) * 4
    return rounded_like((_tanh_of_softplus(exponential) + gate_slope * capped) * dout, x)


@op.logsigmoid.body
def _(input: Value) -> tuple[Value, Value]:
    x = widened(input)
    tail = op.exp(-op.abs(x))
    logarithm = op.minimum(x, 0) - op.log1p(tail)
    return rounded_like(logarithm, input), op.stop_gradient(rounded_like(tail, input))


@op.logsigmoid_grad.body
def _(dy: Value, input: Value) -> Value:
    return rounded_like(op.sigmoid(-in_float64(input)) * dy, input)


@op.softplus_ext.body
def _(input: Value, beta: float, threshold: float) -> Value:
    # A `beta` other than 1 may take float32 out of its range and back.
    x = widened(input) if beta == 1 else in_float64(input)
    exponent = x * beta
    ramp = op.minimum(x, 0) if beta < 0 else op.maximum(x, 0)
    curve = op.log1p(op.exp(-op.abs(exponent))) / beta + ramp
    return rounded_like(op.select(exponent > threshold, x, curve), input)


@op.softplus_grad_ext.body
def _(dout: Value, x: Value, beta: float, threshold: float) -> Value:
    exponent = in_float64(x) * beta
    return rounded_like(op.select(exponent > threshold, 1, op.sigmoid(exponent)) * dout, x)


def _is_between(x: Value, low: float, high: float) -> Value:
    """The bounds are rounded as a clamp rounds them, since `x` may be its result."""
    return (x > op.cast(low, x.dtype)) & (x < op.cast(high, x.dtype))


@op.hardtanh.body
def _(input: Value, min_val: float, max_val: float) -> Value:
    # Unlike in a clamp, an element that equals a bound gets no gradient.
    limited = op.stop_gradient(op.clamp_scalar(input, min_val, max_val))
    return op.select((input > min_val) & (input < max_val), input, limited)


@op.inplace_hardtanh.body
def _(input: Value, min_val: float, max_val: float) -> Value:
    return op.hardtanh(input, min_val, max_val)


@op.hardtanh_grad.body
def _(dout: Value, input: Value, min_val: float, max_val: float) -> Value:
    return op.select(_is_between(input, min_val, max_val), dout, 0)


@op.hsigmoid.body
def _(input: Value) -> Value:
    return rounded_like(op.hardtanh(widened(input) + 3, 0, 6) / 6, input)


@op.hsigmoid_grad.body
def _(grads: Value, input_x: Value) -> Value:
    return op.select(op.abs(input_x) < 3, grads / 6, 0)


@op.hswish.body
def _(input: Value) -> Value:
    return _gated(input, op.hsigmoid(widened(input)))


@op.hswish_grad.body
def _(y_grad: Value, x: Value) -> Value:
    slope = op.select(x >= 3, 1, op.select(x > -3, widened(x) / 3 + 0.5, 0))
    return rounded_like(slope * y_grad, x)


@op.hshrink.body
def _(input: Value, lambd: float) -> Value:
    return zero_where(op.abs(input) <= lambd, input)


@op.hshrink_grad.body
def _(gradients: Value, features: Value, lambd: float) -> Value:
    return zero_where(op.abs(features) <= lambd, gradients)


@op.softshrink.body
def _(input: Value, lambd: float) -> Value:
    return zero_where(op.abs(input) <= lambd, op.select(input > 0, input - lambd, input + lambd))


@op.softshrink_grad.body
def _(input_grad: Value, input_x: Value, lambd: float) -> Value:
    return op.hshrink_grad(input_grad, input_x, lambd)
