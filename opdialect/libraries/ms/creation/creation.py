"""Operators that make a tensor from a shape and a few numbers."""

import math
from typing import Annotated, TypeAlias

from opdialect.api import Constraint, DType, Number, Tensor, data_dependent, promote, require
from opdialect.libraries.ms.base import (
    IndexTensor,
    Natural,
    NumberOrTensor,
    Positive,
    Scalar,
    Size,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.creation.limits import require_in_range
from opdialect.libraries.ms.rules import require_dtype, with_new_axis
from opdialect.model.dtypes import FLOATS, INTEGERS

SizeOrInt: TypeAlias = Annotated[Size, Constraint(casts=("int", "list[int]"))]
AnySize: TypeAlias = Annotated[Size, Constraint(casts=("int", "list[int]", "tensor"))]
RealDType: TypeAlias = Annotated[DType, Constraint(dtypes=INTEGERS + FLOATS)]

_source = ms.operator(has_function=False, differentiable=False)
_filled = ms.operator(has_function=False, differentiable=False, results="y")


@ms.operator(has_class=False, differentiable=False, results="y")
def zeros(size: AnySize, dtype: DType | None = None) -> Tensor:
    """A tensor of zeros, float32 by default."""
    return Tensor(size, dtype or "float32")


@ms.operator(has_class=False, differentiable=False, results="y")
def ones(shape: AnySize, dtype: DType | None = None) -> Tensor:
    """A tensor of ones, float32 by default."""
    return Tensor(shape, dtype or "float32")


@_filled
def zeros_like_ext(input: Tensor, dtype: DType | None = None) -> Tensor:
    """Zeros in the input's shape and, by default, its dtype."""
    return Tensor(input.shape, dtype or input.dtype)


@_filled
def ones_like_ext(input: Tensor, dtype: DType | None = None) -> Tensor:
    """Ones in the input's shape and, by default, its dtype."""
    return Tensor(input.shape, dtype or input.dtype)


@_source
def new_zeros(input: Tensor, size: SizeOrInt, dtype: DType | None = None) -> Tensor:
    """Zeros of shape `size`, by default in the input's dtype."""
    return Tensor(size, dtype or input.dtype)


@_source
def new_ones(input: Tensor, size: SizeOrInt, dtype: DType | None = None) -> Tensor:
    """Ones of shape `size`, by default in the input's dtype."""
    return Tensor(size, dtype or input.dtype)


@_source
def full_like(input: Tensor, fill_value: NumberOrTensor, dtype: DType | None = None) -> Tensor:
    """One number in the input's shape. The default dtype is the number's, not the input's."""
    return Tensor(input.shape, dtype or promote(fill_value))


@_filled
def fill_scalar(size: Size, fill_value: NumberOrTensor, dtype: DType | None = None) -> Tensor:
    """A tensor that holds one number, by default as bool, int64 or float32."""
    return Tensor(size, dtype or promote(fill_value))


@ms.operator(has_function=False, results="y")
def fill_tensor(size: Size, fill_value: Tensor, dtype: DType | None = None) -> Tensor:
    """A tensor that holds the one element of `fill_value`."""
    require(fill_value.size == 1, f"'fill_value' must have one element, got {fill_value.shape}")
    return Tensor(size, dtype or fill_value.dtype)


@fill_tensor.gradient
def _(fill_value: Value, dout: Value) -> Value:
    return op.reshape(op.sum_ext(dout), fill_value.shape)


@ms.operator(differentiable=False)
def tuple_to_tensor(input_tuple: tuple[Number, ...], dtype: DType | None = None) -> Tensor:
    """A vector of the numbers, by default as bool, int64 or float32."""
    widest = "bool" if input_tuple else "float32"
    for number in input_tuple:
        widest = promote(widest, number)
        if dtype is not None and dtype in INTEGERS and (dtype != "int64" or widest == "float32"):
            require_in_range(int(number), "input_tuple", dtype)
    return Tensor((len(input_tuple),), dtype or widest)


@_source
def eye(n: Natural, m: Natural, dtype: DType) -> Tensor:
    """An `n` by `m` matrix with ones on its diagonal."""
    return Tensor((n, m), dtype)


def _last_gap(start: int, end: int, step: int) -> int:
    """From the last number of a range to its end."""
    left_over = (end - start) % step
    return step if left_over == 0 else left_over


@ms.operator(has_function=False, differentiable=False, dtype_groups=[("start", "end", "step")])
def arange(start: Number, end: Number, step: Number, dtype: RealDType | None = None) -> Tensor:
    """The numbers from `start` up to `end`, `step` apart. An integer dtype truncates all three."""
    given = promote(start, end, step, 0)
    if given == "int64" or dtype in INTEGERS:
        require(int(step) != 0, f"'step' must not be zero as an integer, got {step}")
        count = -((int(start) - int(end)) // int(step))
    else:
        require(step != 0 and math.isfinite(step), f"'step' must be finite and not 0, got {step}")
        count = math.ceil((end - start) / step)
    require(
        start <= end if step > 0 else start >= end,
        f"'step' {step} does not lead from {start} to {end}",
    )
    if dtype is not None and dtype in INTEGERS and count > 0:
        require_in_range(int(start), "start", dtype)
        require_in_range(int(end) - _last_gap(int(start), int(end), int(step)), "end", dtype)
    return Tensor((count,), dtype or given)


@_source
def lin_space_ext(
    start: Number, end: Number, steps: Positive, dtype: RealDType | None = None
) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, float32 by default."""
    if dtype is not None and dtype in INTEGERS:
        require_in_range(int(start), "start", dtype)
        if steps > 1:
            require_in_range(int(end), "end", dtype)
    return Tensor((steps,), dtype or "float32")


@ms.operator(has_function=False)
def one_hot_ext(
    tensor: IndexTensor,
    num_classes: Annotated[int, Constraint(minimum=-1)],
    on_value: Scalar,
    off_value: Scalar,
    axis: Annotated[int, Constraint(minimum=-1, prim_init=True)] = -1,
) -> Tensor:
    """Adds a dimension of classes, with `on_value` at each element's class.

    An element that is no class gets `off_value` throughout. -1 classes means as many as it takes.
    """
    require(0 not in tensor.shape, f"'tensor' must not be empty, got {tensor.shape}")
    require(axis <= tensor.ndim, f"'axis' must be in [-1, {tensor.ndim}], got {axis}")
    require_dtype(off_value, on_value.dtype, "off_value")
    at = tensor.ndim if axis == -1 else axis
    if num_classes == -1:
        return Tensor(with_new_axis(tensor.shape, at, data_dependent()), on_value.dtype)
    return Tensor(with_new_axis(tensor.shape, at, num_classes), on_value.dtype)
