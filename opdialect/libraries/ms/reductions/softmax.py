"""Activations along a dimension: softmax, its logarithm, and gated linear units."""

from typing import Annotated

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import (
    BACKWARD,
    CONSTANT,
    INTERNAL,
    FloatDType,
    InitAxes,
    InitInt,
    Ordered,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.gradients import is_half, widened
from opdialect.libraries.ms.rules import axes_of, axis_of, matching
from opdialect.model.dtypes import FLOATS


def _require_dimensions(tensor: Tensor, name: str) -> None:
    require(tensor.ndim > 0, f"'{name}' must have at least one dimension")


@ms.operator(**INTERNAL)
def softmax(input: FloatTensor, axis: InitAxes = -1) -> Tensor:  # pyright: ignore[reportArgumentType]
    """Exponentials, scaled to sum to one over the given axes."""
    _require_dimensions(input, "input")
    require(len(axes_of(axis, input.ndim, "axis")) > 0, "'axis' must name a dimension")
    return input


def _zero_in_unused_rows(dout: Value, out: Value, axis: tuple[int, ...]) -> Value:
    """A row of impossible scores gives NaN, which must not flow back if nothing depends on it."""
    is_unused = op.reduce_all(op.equal(dout, 0), axis, True)
    is_nan = op.reduce_any(op.not_equal(out, out), axis, True)
    return op.masked_fill(out, op.logical_and(is_unused, is_nan), 0.0)


@softmax.gradient
def _(input: Value, axis: tuple[int, ...], out: Value, dout: Value) -> Value:
    weights = op.softmax(widened(input), axis) if is_half(out) else out
    weights = _zero_in_unused_rows(dout, weights, axis)
    # Where one weight is nearly 1, its cotangent cancels against the mean. A second pass recovers
    # what the first lost.
    once = dout - op.sum_ext(dout * weights, axis, True)
    if len(axis) == 1:
        return op.softmax_backward(once, weights, axis[0])
    return weights * (once - op.sum_ext(once * weights, axis, True))


@ms.operator(**BACKWARD)
def softmax_backward(dout: FloatTensor, out: FloatTensor, dim: int = -1) -> Tensor:
    """The gradient of `softmax`, from its result."""
    _require_dimensions(out, "out")
    axis_of(dim, out.ndim, "dim")
    return matching(dout, "dout", out)


@ms.operator
def log_softmax(logits: FloatTensor, axis: InitInt = -1) -> Tensor:
    """The logarithm of the softmax, without its underflow."""
    axis_of(axis, logits.ndim, "axis")
    return logits


def _log_softmax_gradient(input: Value, axis: int, out: Value, dout: Value) -> Value:
    if is_half(out):
        out = op.log_softmax(widened(op.type_as(input, out)), axis)
    return op.log_softmax_grad(_zero_in_unused_rows(dout, out, (axis,)), widened(dout), axis)


@log_softmax.gradient
def _(logits: Value, axis: int, out: Value, dout: Value) -> Value:
    return _log_softmax_gradient(logits, axis, out, dout)


@ms.operator
def log_softmax_ext(
    input: Ordered,
    dim: Annotated[int | None, Constraint(casts=("tensor",))] = None,
    dtype: FloatDType | None = None,
) -> Tensor:
    """`log_softmax` of the input cast to `dtype`.

    `dim` defaults to 0 for the ranks 0, 1 and 3, and to 1 for the others.
    """
    if dim is not None:
        axis_of(dim, input.ndim, "dim")
    if dtype is not None:
        return Tensor(input.shape, dtype)
    require(input.dtype in FLOATS, f"an 'input' of dtype {input.dtype} needs a float 'dtype'")
    return input


@ms.operator(results="logits_grad", **BACKWARD)
def log_softmax_grad(logits: FloatTensor, grad: FloatTensor, axis: InitInt = -1) -> Tensor:
    """The gradient of `log_softmax`, from its result, which is given as `logits`."""
    axis_of(axis, logits.ndim, "axis")
    return matching(grad, "grad", logits)


def _halved(input: Tensor, name: str, dim: int, dim_name: str) -> Tensor:
    _require_dimensions(input, name)
    axis = axis_of(dim, input.ndim, dim_name)
    shape = list(input.shape)
    require(shape[axis] % 2 == 0, f"'{name}' must have an even size to halve, got {shape[axis]}")
    shape[axis] = shape[axis] // 2
    return Tensor(shape, input.dtype)


@ms.operator(class_name="GLU", **INTERNAL)
def glu(x: FloatTensor, axis: InitInt = -1) -> Tensor:
    """a * sigmoid(b), for the halves a and b along an axis."""
    return _halved(x, "x", axis, "axis")


@glu.gradient
def _(x: Value, axis: int, dout: Value) -> Value:
    return op.glu_grad(dout, x, axis)


@ms.operator(**BACKWARD)
def glu_grad(grads: FloatTensor, x: FloatTensor, axis: InitInt) -> Tensor:
    """The gradient of `glu`."""
    matching(grads, "grads", _halved(x, "x", axis, "axis"))
    return x


@ms.operator
def swiglu(input: FloatTensor, dim: int = -1) -> Tensor:
    """silu(a) * b, for the halves a and b along a dimension."""
    return _halved(input, "input", dim, "dim")


@ms.operator(**CONSTANT)
def swiglu_grad(grad_output: FloatTensor, input: FloatTensor, dim: int = -1) -> Tensor:
    """The gradient of `swiglu`."""
    matching(grad_output, "grad_output", _halved(input, "input", dim, "dim"))
    return input
