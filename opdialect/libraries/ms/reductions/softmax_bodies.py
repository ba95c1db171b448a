"""Softmax, its logarithm, and gated linear units."""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import as_dtype, greatest, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.reductions.axes import softmax_dim
from opdialect.libraries.ms.reductions.reduction_bodies import log_of_total

_LOG_OF_LIKELY = -0.5
"""Above this, a probability is so close to 1 that its complement needs `expm1`."""


def _shifted(input: Value, axes: Ints) -> Value:
    """Less its maximum, so that no exponential overflows."""
    x = widened(input)
    return x - greatest(x, axes)


@op.softmax.body
def _(input: Value, axis: Ints) -> Value:
    terms = op.exp(_shifted(input, axis))
    return rounded_like(terms / op.sum_ext(terms, axis, True), input)


@op.softmax_backward.body
def _(dout: Value, out: Value, dim: int) -> Value:
    dy = widened(dout)
    return rounded_like((dy - op.sum_ext(dy * out, (dim,), True)) * out, out)


@op.log_softmax.body
def _(logits: Value, axis: int) -> Value:
    shifted = _shifted(logits, (axis,))
    return rounded_like(shifted - rounded_like(log_of_total(shifted, (axis,)), shifted), logits)


@op.log_softmax_ext.body
def _(input: Value, dim: int | None, dtype: str | None) -> Value:
    return op.log_softmax(as_dtype(input, dtype or input.dtype), softmax_dim(dim, input.ndim))


@op.log_softmax_grad.body
def _(logits: Value, grad: Value, axis: int) -> Value:
    out, total = widened(logits), op.sum_ext(grad, (axis,), True, "float64")
    # For the class of a confident prediction, the plain difference cancels.
    likely = (grad - total) - op.expm1(out) * total
    return rounded_like(op.select(out > _LOG_OF_LIKELY, likely, grad - op.exp(out) * total), grad)


def _halves(x: Value, axis: int) -> tuple[Value, Value]:
    half = x.shape[axis] // 2
    return op.narrow(x, axis, 0, half), op.narrow(x, axis, half, half)


@op.glu.body
def _(x: Value, axis: int) -> Value:
    value, gate = _halves(widened(x), axis)
    return rounded_like(op.sigmoid(gate) * value, x)


@op.glu_grad.body
def _(grads: Value, x: Value, axis: int) -> Value:
    value, gate = _halves(widened(x), axis)
    opening = op.sigmoid(gate)
    dgate = opening * op.sigmoid(-gate) * value * grads
    return rounded_like(op.concat((opening * grads, dgate), axis), x)


@op.swiglu.body
def _(input: Value, dim: int) -> Value:
    gate, value = _halves(widened(input), dim)
    return rounded_like(op.silu(gate) * value, input)


@op.swiglu_grad.body
def _(grad_output: Value, input: Value, dim: int) -> Value:
    gate, value = _halves(widened(input), dim)
    parts = op.silu_grad(value, gate) * grad_output, op.silu(gate) * grad_output
    return rounded_like(op.concat(parts, dim), input)
