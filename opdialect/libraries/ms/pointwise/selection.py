"""Choosing, limiting, blending and overwriting elements."""

from typing import Annotated, TypeAlias

from opdialect.api import (
    Constraint,
    FloatTensor,
    Number,
    Tensor,
    TensorOrNumber,
    broadcast,
    promote,
    require,
)
from opdialect.libraries.ms.base import INPLACE, Mask, Ordered, Real, Scalar, Value, ms, op
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.pointwise.signatures import (
    OR_NUMBER,
    PAIR,
    require_number_fits,
    written_with,
)
from opdialect.libraries.ms.rules import require_broadcasts_to, require_dtype

_Substitute: TypeAlias = Annotated[float | None, Constraint(casts=("int", "bool"), prim_init=True)]


@ms.operator(**PAIR)
def select(condition: Mask, input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    """`input` where the condition holds and `other` elsewhere, all three broadcast together."""
    return Tensor(broadcast(condition.shape, input.shape, other.shape), input.dtype)


@ms.operator
def select_v2(condition: Mask, input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    """`input` where the condition holds and `other` elsewhere, all three broadcast together."""
    shape = broadcast(condition.shape, input.shape, other.shape)
    return Tensor(shape, promote(input.dtype, other.dtype))


@select.gradient
@select_v2.gradient
def _(condition: Value, dout: Value) -> tuple[None, Value, Value]:
    return None, op.select(condition, dout, 0), op.select(condition, 0, dout)


@ms.operator
def masked_fill(input_x: Tensor, mask: Mask, value: Annotated[Scalar, OR_NUMBER]) -> Tensor:
    """A copy with `value` where the mask holds. The tensor and the mask broadcast together."""
    return Tensor(broadcast(input_x.shape, mask.shape), input_x.dtype)


@ms.operator(function_name="masked_fill_tensor_", results="out", **INPLACE)
def inplace_masked_fill_tensor(input: Tensor, mask: Mask, value: Scalar) -> Tensor:
    """Writes a tensor's one element into `input` where the mask holds."""
    require_broadcasts_to(mask, input.shape, "mask")
    return input


@masked_fill.gradient
@inplace_masked_fill_tensor.gradient
def _(mask: Value, dout: Value) -> tuple[Value, None, Value]:
    return op.select(mask, 0, dout), None, op.select(mask, dout, 0)


@ms.operator(function_name="masked_fill_scalar_", results="out", **INPLACE)
def inplace_masked_fill_scalar(input: Tensor, mask: Mask, value: Number) -> Tensor:
    """Writes a number into `input` where the mask holds."""
    require_broadcasts_to(mask, input.shape, "mask")
    return input


@inplace_masked_fill_scalar.gradient
def _(mask: Value, dout: Value) -> tuple[Value, None]:
    return op.select(mask, 0, dout), None


@ms.operator(results="out", **INPLACE)
def inplace_fill_scalar(input: Tensor, value: Number) -> Tensor:
    """Sets every element to a number."""
    return input


@ms.operator(function_name="zero_", **INPLACE)
def inplace_zero(input: Tensor) -> Tensor:
    """Sets every element to zero."""
    return input


@inplace_fill_scalar.gradient
@inplace_zero.gradient
def _(dout: Value) -> Value:
    return op.zeros_like_ext(dout)


@ms.operator(results="out", **INPLACE)
def inplace_fill_tensor(input: Tensor, value: Scalar) -> Tensor:
    """Sets every element to a tensor's one element."""
    return input


@ms.operator(inplace="variable")
def inplace_copy(variable: Tensor, value: Tensor) -> Tensor:
    """Overwrites `variable` with `value`, broadcast and cast to fit."""
    require_broadcasts_to(value, variable.shape, "value")
    return variable


@inplace_fill_tensor.gradient
@inplace_copy.gradient
def _(dout: Value) -> tuple[Value, Value]:
    return op.zeros_like_ext(dout), dout


_NO_BOUND = "at least one of 'min' and 'max' must be given"


@ms.operator
def clamp_scalar(input: Real, min: Number | None = None, max: Number | None = None) -> Tensor:
    """Each element raised to `min`, then lowered to `max`."""
    require(min is not None or max is not None, _NO_BOUND)
    dtype = input.dtype
    for bound in (min, max):
        if bound is not None:
            dtype = promote(dtype, bound)
    return Tensor(input.shape, dtype)


@ms.operator(**INPLACE)
def inplace_clamp_scalar(
    input: Real, min: Number | None = None, max: Number | None = None
) -> Tensor:
    """`clamp_scalar` in place."""
    require(min is not None or max is not None, _NO_BOUND)
    for bound, name in ((min, "min"), (max, "max")):
        if bound is not None:
            require_number_fits(bound, name, input.dtype)
    return input


@clamp_scalar.gradient
@inplace_clamp_scalar.gradient
def _(input: Value, min: float | None, max: float | None, dout: Value) -> Value:
    if min is not None:
        dout = op.select(op.greater_equal(input, min), dout, 0)
    if max is not None:
        dout = op.select(op.less_equal(input, max), dout, 0)
    return dout


@ms.operator
def clamp_tensor(input: Real, min: Real | None = None, max: Real | None = None) -> Tensor:
    """Each element raised to `min`, then lowered to `max`. The bounds broadcast to the input."""
    require(min is not None or max is not None, _NO_BOUND)
    dtype = input.dtype
    for bound, name in ((min, "min"), (max, "max")):
        if bound is not None:
            require_broadcasts_to(bound, input.shape, name)
            dtype = promote(dtype, bound.dtype)
    return Tensor(input.shape, dtype)


@ms.operator(**INPLACE)
def inplace_clamp_tensor(input: Real, min: Real | None = None, max: Real | None = None) -> Tensor:
    """`clamp_tensor` in place."""
    require(min is not None or max is not None, _NO_BOUND)
    for bound, name in ((min, "min"), (max, "max")):
        if bound is not None:
            written_with(input, bound, name)
    return input


@clamp_tensor.gradient
def _(input: Value, min: Value, max: Value, dout: Value) -> tuple[Value, Value, Value]:
    dmin, dmax = None, None
    if max is not None:
        is_lowered = op.greater(input if min is None else op.maximum(input, min), max)
        dmax, dout = op.select(is_lowered, dout, 0), op.select(is_lowered, 0, dout)
    if min is not None:
        is_raised = op.less(input, min)
        dmin, dout = op.select(is_raised, dout, 0), op.select(is_raised, 0, dout)
    return dout, dmin, dmax


@ms.operator
def nan_to_num(
    input: Ordered, nan: _Substitute = None, posinf: _Substitute = None, neginf: _Substitute = None
) -> Tensor:
    """Replaces NaN and the infinities, by default with zero and the dtype's extremes."""
    return input


@nan_to_num.gradient
def _(input: Value, dout: Value) -> Value:
    return op.select(op.isfinite(input), dout, 0)


def _blended(input: Tensor, end: Tensor) -> Tensor:
    require_dtype(end, input.dtype, "end")
    return Tensor(broadcast(input.shape, end.shape), input.dtype)


@ms.operator
def lerp(
    input: FloatTensor,
    end: FloatTensor,
    weight: Annotated[FloatTensor, Constraint(casts=("float",))],
) -> Tensor:
    """input + weight * (end - input)."""
    return Tensor(broadcast(_blended(input, end).shape, weight.shape), input.dtype)


@lerp.gradient
def _(input: Value, end: Value, weight: Value, dout: Value) -> tuple[Value, Value, Value]:
    share = in_float64(weight)
    return dout * (1 - share), dout * share, dout * (in_float64(end) - input)


@ms.operator
def lerp_scalar(input: FloatTensor, end: FloatTensor, weight: float) -> Tensor:
    """input + weight * (end - input), for a number as the weight."""
    return _blended(input, end)


@lerp_scalar.gradient
def _(weight: float, dout: Value) -> tuple[Value, Value]:
    return dout * (1 - weight), dout * weight
