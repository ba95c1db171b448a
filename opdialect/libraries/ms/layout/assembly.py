"""Operators that join, repeat, shift or blank out parts of tensors."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Tensor, data_dependent, promote, require
from opdialect.libraries.ms.base import (
    Dims,
    IndexTensor,
    InitInt,
    Ints,
    Natural,
    Tensors,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.functors import tile_gradient_shapes
from opdialect.libraries.ms.rules import (
    axes_of,
    axis_of,
    existing_axis,
    with_new_axis,
    with_size,
    without,
)

Diagonal: TypeAlias = Annotated[int, Constraint(casts=("tensor",), prim_init=True)]
Shifts: TypeAlias = Annotated[Dims, Constraint(prim_init=True)]
Repeats: TypeAlias = Annotated[IndexTensor, Constraint(ranks=(0, 1))]


def _common_dtype(tensors: Tensors) -> str:
    require(len(tensors) > 0, "'tensors' must not be empty")
    dtype = tensors[0].dtype
    for tensor in tensors[1:]:
        dtype = promote(dtype, tensor.dtype)
    return dtype


@ms.operator(function_name="cat", results="out")
def concat(tensors: Tensors, axis: InitInt = 0) -> Tensor:
    """Joins tensors end to end along one dimension, in their common dtype."""
    dtype, first = _common_dtype(tensors), tensors[0].shape
    at = existing_axis(axis, len(first), "axis")
    for tensor in tensors[1:]:
        require(tensor.ndim == len(first), f"'tensors' differ in rank: {first} and {tensor.shape}")
        require(
            without(tensor.shape, at) == without(first, at),
            f"'tensors' may differ only in dimension {at}, got {first} and {tensor.shape}",
        )
    return Tensor(with_size(first, at, sum([tensor.shape[at] for tensor in tensors])), dtype)


@concat.gradient
def _(tensors: Value, axis: int, dout: Value) -> list[Value]:
    return op.split_with_size(dout, [tensor.shape[axis] for tensor in tensors], axis)


@ms.operator
def stack_ext(tensors: Tensors, dim: InitInt = 0) -> Tensor:
    """Joins tensors of one shape along a new dimension, in their common dtype."""
    dtype, first = _common_dtype(tensors), tensors[0].shape
    for tensor in tensors[1:]:
        require(tensor.shape == first, f"'tensors' differ in shape: {first} and {tensor.shape}")
    return Tensor(with_new_axis(first, axis_of(dim, len(first) + 1, "dim"), len(tensors)), dtype)


@stack_ext.gradient
def _(dim: int, dout: Value) -> list[Value]:
    return op.unstack_ext(dout, dim)


@ms.operator(has_function=False, has_class=False)
def tile(
    input: Tensor, dims: Annotated[tuple[int, ...], Constraint(casts=("tensor",), minimum=0)]
) -> Tensor:
    """Repeats the whole input. `dims` counts the copies along the last dimensions."""
    split, axes = tile_gradient_shapes(input.shape, dims)
    return Tensor([split[axis] * split[axis + 1] for axis in axes], input.dtype)


@tile.gradient
def _(input: Value, dims: Ints, dout: Value) -> Value:
    split, axes = tile_gradient_shapes(input.shape, dims)
    return op.sum_ext(op.reshape(dout, split), axes)


def _repeated(input: Tensor, dim: int | None) -> tuple[Ints, int]:
    """The shape whose slices are repeated, and the axis. Without `dim`, the input is flattened."""
    if dim is None:
        return (input.size,), 0
    return input.shape, existing_axis(dim, input.ndim, "dim")


@ms.operator(has_function=False)
def repeat_interleave_int(
    input: Tensor, repeats: Natural, dim: int | None = None, output_size: Natural | None = None
) -> Tensor:
    """Repeats each slice along `dim`, or each element, `repeats` times in a row."""
    shape, axis = _repeated(input, dim)
    length = shape[axis] * repeats
    require(
        output_size is None or output_size == length,
        f"'output_size' must be {length}, got {output_size}",
    )
    return Tensor(with_size(shape, axis, length), input.dtype)


@repeat_interleave_int.gradient
def _(input: Value, repeats: int, dim: int | None, dout: Value) -> Value:
    shape, axis = _repeated(input, dim)
    runs = op.reshape(dout, with_new_axis(shape, axis + 1, repeats))
    return op.reshape(op.sum_ext(runs, (axis + 1,)), input.shape)


@ms.operator(has_function=False)
def repeat_interleave_tensor(
    input: Tensor,
    repeats: Annotated[Repeats, Constraint(casts=("list[int]", "tuple[int]"))],
    dim: int | None = None,
    output_size: Natural | None = None,
) -> Tensor:
    """Repeats each slice along `dim`, or each element, as often as its entry in `repeats` says."""
    shape, axis = _repeated(input, dim)
    require(
        repeats.size in (1, shape[axis]),
        f"'repeats' must have 1 or {shape[axis]} entries, got {repeats.size}",
    )
    if output_size is None:
        return Tensor(with_size(shape, axis, data_dependent()), input.dtype)
    return Tensor(with_size(shape, axis, output_size), input.dtype)


@repeat_interleave_tensor.gradient
def _(input: Value, repeats: Value, dim: int | None, dout: Value) -> tuple[Value, None]:
    shape, axis = _repeated(input, dim)
    sums = op.repeat_interleave_grad(dout, op.broadcast_to(repeats, (shape[axis],)), axis)
    return op.reshape(sums, input.shape), None


@ms.operator(has_function=False, differentiable=False)
def repeat_interleave_grad(input: Tensor, repeats: Repeats, dim: int) -> Tensor:
    """Sums the runs of slices that `repeat_interleave_tensor` made of each slice."""
    axis = existing_axis(dim, input.ndim, "dim")
    if repeats.size == 1:
        return Tensor(with_size(input.shape, axis, data_dependent()), input.dtype)
    return Tensor(with_size(input.shape, axis, repeats.size), input.dtype)


@ms.operator(function_name="flip")
def reverse_v2(input: Tensor, axis: Annotated[Ints, Constraint(prim_init=True)]) -> Tensor:
    """Reverses the order of elements along each dimension in `axis`."""
    require(input.ndim > 0 or not axis, "'axis' cannot name a dimension of a scalar")
    axes_of(axis, input.ndim, "axis")
    return input


@reverse_v2.gradient
def _(axis: Ints, dout: Value) -> Value:
    return op.reverse_v2(dout, axis)


@ms.operator(has_function=False)
def roll(input: Tensor, shift: Shifts, axis: Shifts | None = None) -> Tensor:
    """Rotates elements along each dimension in `axis`, or else through the flattened input."""
    count = len(axis) if axis else 1
    require(len(shift) == count, f"'shift' must have one entry for each axis, got {shift}")
    for dim in axis or ():
        existing_axis(dim, input.ndim, "axis")
    return input


@roll.gradient
def _(shift: Ints, axis: Ints | None, dout: Value) -> Value:
    return op.roll(dout, [-places for places in shift], axis)


def _matrices(input: Tensor) -> Tensor:
    require(input.ndim >= 2, f"'input' must have at least 2 dimensions, got {input.shape}")
    return input


@ms.operator
def tril_ext(input: Tensor, diagonal: Diagonal = 0) -> Tensor:
    """Zeroes what lies above a diagonal of each matrix. Positive diagonals are the upper ones."""
    return _matrices(input)


@tril_ext.gradient
def _(diagonal: int, dout: Value) -> Value:
    return op.tril_ext(dout, diagonal)


@ms.operator
def triu(input: Tensor, diagonal: Diagonal = 0) -> Tensor:
    """Zeroes what lies below a diagonal of each matrix. Positive diagonals are the upper ones."""
    return _matrices(input)


@triu.gradient
def _(diagonal: int, dout: Value) -> Value:
    return op.triu(dout, diagonal)
