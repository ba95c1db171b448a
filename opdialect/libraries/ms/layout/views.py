"""Operators that rearrange or cut a tensor without moving its elements."""

import math
from typing import Annotated, Literal, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.libraries.ms.base import (
    InitAxes,
    InitInt,
    IntOrTensor,
    Ints,
    Natural,
    Positive,
    Tensors,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.functors import inverse_permutation
from opdialect.libraries.ms.layout.pieces import chunks_of, grid_axis, pieces_of_size
from opdialect.libraries.ms.rules import (
    axes_of,
    axis_of,
    existing_axis,
    require_broadcasts_to,
    require_dtype,
    with_new_axis,
    with_size,
    without,
)

Sizes: TypeAlias = Annotated[Ints, Constraint(casts=("list[int]", "tensor"), minimum=-1)]
"""-1 stands for a size that follows from the input."""

Counts: TypeAlias = Annotated[tuple[int, ...], Constraint(minimum=0)]


@ms.operator(view="input")
def contiguous(input: Tensor) -> Tensor:
    """The input in row-major order, copied only if it is not so already."""
    return input


@ms.operator
def copy(input: Tensor) -> Tensor:
    """A copy of the input in row-major order."""
    return input


@ms.operator(view="input")
def broadcast_to(input: Tensor, shape: Annotated[Sizes, Constraint(prim_init=True)]) -> Tensor:
    """The input repeated to fill `shape`, in which -1 keeps the input's size."""
    added = len(shape) - input.ndim
    require(added >= 0, f"'shape' {shape} has fewer dimensions than the input {input.shape}")
    require(-1 not in shape[:added], f"'shape' {shape} has -1 where the input has no dimension")
    sizes = tuple([input.shape[at - added] if n == -1 else n for at, n in enumerate(shape)])
    require_broadcasts_to(input, sizes, "input")
    return Tensor(sizes, input.dtype)


@ms.operator(view="input")
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """The input broadcast to the shape of `other`."""
    require_broadcasts_to(input, other.shape, "input")
    return Tensor(other.shape, input.dtype)


@contiguous.gradient
@copy.gradient
@broadcast_to.gradient
def _(dout: Value) -> Value:
    return dout


@expand_as.gradient
def _(dout: Value) -> tuple[Value, None]:
    return dout, None


@ms.operator(view="input")
def reshape(input: Tensor, shape: Sizes) -> Tensor:
    """The same elements in another shape. One size may be -1, for whatever is left."""
    require(shape.count(-1) <= 1, f"'shape' may hold -1 only once, got {shape}")
    given = math.prod([1 if size == -1 else size for size in shape])
    if -1 not in shape:
        require(given == input.size, f"'shape' {shape} does not fit the input {input.shape}")
        return Tensor(shape, input.dtype)
    require(
        given > 0 and input.size % given == 0,
        f"'shape' {shape} does not fit the input {input.shape}",
    )
    return Tensor([input.size // given if size == -1 else size for size in shape], input.dtype)


@ms.operator(view="input")
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """The input's elements in the shape of `other`."""
    require(input.size == other.size, f"'other' {other.shape} does not fit the input {input.shape}")
    return Tensor(other.shape, input.dtype)


@ms.operator
def flatten_ext(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """A copy in which the dimensions from `start_dim` to `end_dim` are merged into one."""
    first = axis_of(start_dim, input.ndim, "start_dim")
    last = axis_of(end_dim, input.ndim, "end_dim")
    require(first <= last, f"'start_dim' {start_dim} comes after 'end_dim' {end_dim}")
    merged = math.prod(input.shape[first : last + 1])
    after = () if end_dim == -1 else input.shape[last + 1 :]
    return Tensor((*input.shape[:first], merged, *after), input.dtype)


@ms.operator(view="input", has_function=False)
def squeeze(input: Tensor, axis: InitAxes = ()) -> Tensor:
    """Drops the dimensions of size 1 among `axis`, or all of them."""
    axes = axes_of(axis, input.ndim, "axis")
    kept = [n for at, n in enumerate(input.shape) if (axes and at not in axes) or n != 1]
    return Tensor(kept, input.dtype)


@ms.operator(view="input_x")
def expand_dims(input_x: Tensor, axis: IntOrTensor) -> Tensor:
    """Inserts a dimension of size 1."""
    at = axis_of(axis, input_x.ndim + 1, "axis")
    return Tensor(with_new_axis(input_x.shape, at, 1), input_x.dtype)


@reshape.gradient
@flatten_ext.gradient
@squeeze.gradient
def _(input: Value, dout: Value) -> Value:
    return op.reshape(dout, input.shape)


@view_as.gradient
def _(input: Value, dout: Value) -> tuple[Value, None]:
    return op.reshape(dout, input.shape), None


@expand_dims.gradient
def _(input_x: Value, dout: Value) -> Value:
    return op.reshape(dout, input_x.shape)


@ms.operator(view="input")
def transpose(input: Tensor, input_perm: tuple[int, ...]) -> Tensor:
    """Dimension `i` of the result is dimension `input_perm[i]` of the input."""
    require(
        len(input_perm) == input.ndim,
        f"'input_perm' must list all {input.ndim} dimensions, got {input_perm}",
    )
    axes = axes_of(input_perm, len(input_perm), "input_perm")
    return Tensor([input.shape[axis] for axis in axes], input.dtype)


@transpose.gradient
def _(input_perm: Ints, dout: Value) -> Value:
    return op.transpose(dout, inverse_permutation(input_perm))


@ms.operator(view="input")
def transpose_ext(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swaps two dimensions."""
    first, second = axis_of(dim0, input.ndim, "dim0"), axis_of(dim1, input.ndim, "dim1")
    shape = list(input.shape)
    if first != second:
        shape[first], shape[second] = shape[second], shape[first]
    return Tensor(shape, input.dtype)


@transpose_ext.gradient
def _(dim0: int, dim1: int, dout: Value) -> Value:
    return op.transpose_ext(dout, dim0, dim1)


@ms.operator
def t_ext(input: Annotated[Tensor, Constraint(ranks=(0, 1, 2))]) -> Tensor:
    """A transposed copy of a matrix. A vector or a scalar is copied as it is."""
    return Tensor(input.shape[::-1], input.dtype)


@t_ext.gradient
def _(dout: Value) -> Value:
    return op.t_ext(dout)


@ms.operator(view="input")
def as_strided(input: Tensor, size: Counts, stride: Counts, storage_offset: Natural = 0) -> Tensor:
    """Steps through the input's elements, numbered in row-major order, by the given strides."""
    require(len(stride) == len(size), f"'stride' {stride} must be as long as 'size' {size}")
    last = storage_offset + sum([(n - 1) * step for n, step in zip(size, stride, strict=True)])
    require(
        0 in size or last < input.size,
        f"'size' and 'stride' reach element {last}, but the input has {input.size}",
    )
    return Tensor(size, input.dtype)


@as_strided.gradient
def _(input: Value, size: Ints, stride: Ints, storage_offset: int, dout: Value) -> Value:
    places = op.as_strided(op.arange(0, input.size, 1), size, stride, storage_offset)
    zeros = op.new_zeros(dout, (input.size,))
    sums = op.scatter_add_ext(zeros, 0, op.flatten_ext(places), op.flatten_ext(dout))
    return op.reshape(sums, input.shape)


@ms.operator(name="slice", view="input", has_function=False)
def slice_(input: Tensor, begin: Annotated[Sizes, Constraint(minimum=0)], size: Sizes) -> Tensor:
    """The block of shape `size` that starts at `begin`. A size of -1 runs to the end."""
    require(len(begin) == input.ndim, f"'begin' must have {input.ndim} entries, got {begin}")
    require(len(size) == input.ndim, f"'size' must have {input.ndim} entries, got {size}")
    room = [input.shape[axis] - start for axis, start in enumerate(begin)]
    require(
        all(max(n, 0) <= left for n, left in zip(size, room, strict=True)),
        f"'begin' {begin} and 'size' {size} reach outside the input {input.shape}",
    )
    return Tensor([room[axis] if n == -1 else n for axis, n in enumerate(size)], input.dtype)


@slice_.gradient
def _(input: Value, begin: Ints, dout: Value) -> Value:
    padding = [
        width
        for axis in reversed(range(len(begin)))
        for width in (begin[axis], input.shape[axis] - begin[axis] - dout.shape[axis])
    ]
    return op.constant_pad_nd(dout, padding)


def _placed(part: Value, whole: Value, dim: int, start: int) -> Value:
    """`part` among zeros, where it was cut from `whole`."""
    before = _position(start, whole.shape[dim])
    after = whole.shape[dim] - before - part.shape[dim]
    return op.constant_pad_nd(part, (0, 0) * (whole.ndim - 1 - dim % whole.ndim) + (before, after))


def _position(bound: int, length: int) -> int:
    """Where a bound of a Python slice falls."""
    return max(bound + length, 0) if bound < 0 else min(bound, length)


@ms.operator(view="input", has_function=False)
def slice_ext(input: Tensor, dim: int, start: int, end: int, step: Positive) -> Tensor:
    """Python's `start:end:step` along one dimension."""
    axis = existing_axis(dim, input.ndim, "dim")
    span = _position(end, input.shape[axis]) - _position(start, input.shape[axis])
    return Tensor(with_size(input.shape, axis, max((span - 1) // step + 1, 0)), input.dtype)


@slice_ext.gradient
def _(input: Value, dim: int, start: int, end: int, step: int, dout: Value) -> Value:
    if step == 1:
        return _placed(dout, input, dim, start)
    index = op.slice_ext(op.arange(0, input.shape[dim], 1), 0, start, end, step)
    return op.index_add_ext(op.zeros_like_ext(input), index, dout, dim)


@ms.operator(view="input")
def narrow(input: Tensor, dim: int, start: IntOrTensor, length: Natural) -> Tensor:
    """`length` elements from `start` on, along one dimension."""
    axis = existing_axis(dim, input.ndim, "dim")
    size = input.shape[axis]
    require(-size <= start <= size, f"'start' must be in [{-size}, {size}], got {start}")
    room = -start if start < 0 else size - start
    require(length <= room, f"'length' must be at most {room}, got {length}")
    return Tensor(with_size(input.shape, axis, length), input.dtype)


@narrow.gradient
def _(input: Value, dim: int, start: int, dout: Value) -> Value:
    return _placed(dout, input, dim, start)


@ms.operator(view="input")
def select_ext(input: Tensor, dim: int, index: int) -> Tensor:
    """The slice at `index` of one dimension, without that dimension."""
    axis = existing_axis(dim, input.ndim, "dim")
    size = input.shape[axis]
    require(-size <= index < size, f"'index' must be in [{-size}, {size}), got {index}")
    return Tensor(without(input.shape, axis), input.dtype)


@select_ext.gradient
def _(input: Value, dim: int, index: int, dout: Value) -> Value:
    return _placed(op.expand_dims(dout, dim), input, dim, index)


def _cut(input: Tensor, axis: int, sizes: list[int]) -> list[Tensor]:
    return [Tensor(with_size(input.shape, axis, size), input.dtype) for size in sizes]


@ms.operator(view="input_x", has_function=False)
def split(
    input_x: Tensor,
    axis: InitInt = 0,
    output_num: Annotated[Positive, Constraint(prim_init=True)] = 1,
) -> list[Tensor]:
    """Cuts a dimension into `output_num` equal pieces."""
    at = existing_axis(axis, input_x.ndim, "axis")
    length = input_x.shape[at]
    require(length % output_num == 0, f"'output_num' {output_num} does not divide {length}")
    return _cut(input_x, at, [length // output_num] * output_num)


@split.gradient
def _(axis: int, dout: Value) -> Value:
    return op.concat(dout, axis)


@ms.operator(view="input", has_function=False)
def split_tensor(input: Tensor, split_size: Positive, dim: int = 0) -> list[Tensor]:
    """Cuts a dimension into pieces of `split_size`. The last may be shorter."""
    axis = existing_axis(dim, input.ndim, "dim")
    return _cut(input, axis, pieces_of_size(input.shape[axis], split_size))


@ms.operator(view="input", has_function=False)
def split_with_size(
    input: Tensor, split_size: Annotated[Ints, Constraint(minimum=0)], dim: int = 0
) -> list[Tensor]:
    """Cuts a dimension into pieces of the given sizes."""
    axis = existing_axis(dim, input.ndim, "dim")
    length = input.shape[axis]
    require(len(split_size) > 0, "'split_size' must not be empty")
    require(sum(split_size) == length, f"'split_size' {split_size} must add up to {length}")
    return _cut(input, axis, list(split_size))


@ms.operator(view="input", has_function=False, results="y")
def chunk(input: Tensor, chunks: Positive, dim: int = 0) -> list[Tensor]:
    """Cuts a dimension into at most `chunks` pieces, all but the last of one size."""
    axis = existing_axis(dim, input.ndim, "dim")
    return _cut(input, axis, chunks_of(input.shape[axis], chunks))


@split_tensor.gradient
@split_with_size.gradient
@chunk.gradient
def _(dim: int, dout: Value) -> Value:
    return op.concat(dout, dim)


@ms.operator(view="input", has_function=False)
def unstack_ext(input: Tensor, dim: int = 0) -> list[Tensor]:
    """All the slices of one dimension, without that dimension."""
    axis = existing_axis(dim, input.ndim, "dim")
    require(input.shape[axis] > 0, f"'input' {input.shape} has no slices along dimension {dim}")
    return [Tensor(without(input.shape, axis), input.dtype)] * input.shape[axis]


@unstack_ext.gradient
def _(dim: int, dout: Value) -> Value:
    return op.stack_ext(dout, dim)


@ms.operator(view="inputs", has_function=False, results="outputs")
def meshgrid(
    inputs: Annotated[Tensors, Constraint(ranks=(0, 1))],
    indexing: Annotated[Literal["xy", "ij"], Constraint(prim_init=True)] = "xy",
) -> list[Tensor]:
    """Each vector broadcast over the grid of them all. "xy" swaps the first two dimensions."""
    require(len(inputs) > 1, f"'inputs' must hold at least 2 tensors, got {len(inputs)}")
    for vector in inputs:
        require_dtype(vector, inputs[0].dtype, "inputs")
    shape = [inputs[grid_axis(axis, indexing)].size for axis in range(len(inputs))]
    return [Tensor(shape, vector.dtype) for vector in inputs]


@meshgrid.gradient
def _(indexing: str, dout: Value) -> list[Value]:
    return [
        op.sum_ext(grid, [axis for axis in range(len(dout)) if axis != grid_axis(at, indexing)])
        for at, grid in enumerate(dout)
    ]
