"""Operators that reshape, reorder or cut a tensor without moving its elements."""

import math
from typing import Any

from opdialect.api import require
from opdialect.libraries.aten.base import Ints, Value, Values, ms, overload
from opdialect.libraries.ms.rules import axes_of, axis_of, existing_axis, size_along, with_size
from opdialect.model.dtypes import INT64_MAX

_VIEW: dict[str, Any] = {"view": "self"}


def with_a_dimension(tensor: Value) -> Value:
    """Many operators take a scalar as a vector of one element."""
    return tensor if tensor.ndim else ms.reshape(tensor, (1,))


def scalar_if(self: Value, result: Value) -> Value:
    """Undoes `with_a_dimension(self)` for a result of one element."""
    return result if self.ndim else ms.reshape(result, ())


@overload("view", **_VIEW)
@overload("_unsafe_view", **_VIEW)
@overload("view_copy")
def view(self: Value, size: Ints) -> Value:
    """The same elements in another shape. One size may be -1, for whatever is left."""
    return ms.reshape(self, size)


@overload("reshape", **_VIEW)
def reshape(self: Value, shape: Ints) -> Value:
    """As `view`."""
    return ms.reshape(self, shape)


@overload("view_as", "reshape_as", **_VIEW)
def view_as(self: Value, other: Value) -> Value:
    """The same elements in the shape of `other`."""
    return ms.reshape(self, other.shape)


@overload("flatten.using_ints", **_VIEW)
def flatten(self: Value, start_dim: int = 0, end_dim: int = -1) -> Value:
    """Merges the dimensions from `start_dim` to `end_dim`."""
    first = axis_of(start_dim, self.ndim, "start_dim")
    last = axis_of(end_dim, self.ndim, "end_dim")
    require(first <= last, f"'start_dim' {start_dim} comes after 'end_dim' {end_dim}")
    merged = math.prod(self.shape[first : last + 1])
    return ms.reshape(self, (*self.shape[:first], merged, *self.shape[last + 1 :]))


@overload("ravel", **_VIEW)
def ravel(self: Value) -> Value:
    """All elements as a vector."""
    return flatten(self)


@overload("unflatten.int", **_VIEW)
def unflatten(self: Value, dim: int, sizes: Ints) -> Value:
    """Splits one dimension into several."""
    axis = existing_axis(dim, self.ndim, "dim")
    given, size = math.prod([1 if each == -1 else each for each in sizes]), self.shape[axis]
    require(len(sizes) > 0 and sizes.count(-1) <= 1, f"'sizes' cannot be {sizes}")
    parts = [size // given if each == -1 else each for each in sizes]
    require(math.prod(parts) == size, f"'sizes' {sizes} do not multiply to {size}")
    return ms.reshape(self, (*self.shape[:axis], *parts, *self.shape[axis + 1 :]))


@overload("unsqueeze", **_VIEW)
@overload("unsqueeze_copy")
def unsqueeze(self: Value, dim: int) -> Value:
    """Inserts a dimension of size 1."""
    return ms.expand_dims(self, dim)


@overload("squeeze", **_VIEW)
def squeeze(self: Value) -> Value:
    """Drops all dimensions of size 1."""
    return ms.squeeze(self, ())


@overload("squeeze.dim", **_VIEW)
def squeeze_one(self: Value, dim: int) -> Value:
    """Drops a dimension if its size is 1."""
    return ms.squeeze(self, (dim,))


@overload("squeeze.dims", **_VIEW)
def squeeze_some(self: Value, dim: Ints) -> Value:
    """Drops those of some dimensions whose size is 1."""
    return ms.squeeze(self, dim) if dim else self


@overload("expand", **_VIEW)
@overload("expand_copy")
def expand(self: Value, size: Ints, implicit: bool = False) -> Value:
    """The tensor repeated to fill `size`, in which -1 keeps its own."""
    return ms.broadcast_to(self, size)


@overload("broadcast_to", **_VIEW)
def broadcast_to(self: Value, size: Ints) -> Value:
    """As `expand`."""
    return ms.broadcast_to(self, size)


@overload("expand_as", **_VIEW)
def expand_as(self: Value, other: Value) -> Value:
    """The tensor repeated to fill the shape of `other`."""
    return ms.broadcast_to(self, other.shape)


@overload("permute", **_VIEW)
@overload("permute_copy")
def permute(self: Value, dims: Ints) -> Value:
    """Dimension `i` of the result is dimension `dims[i]` of the tensor."""
    return ms.transpose(self, dims)


@overload("transpose.int", "swapdims", **_VIEW)
@overload("transpose_copy.int")
def transpose(self: Value, dim0: int, dim1: int) -> Value:
    """Swaps two dimensions."""
    return ms.transpose_ext(self, dim0, dim1)


@overload("swapaxes", **_VIEW)
def swapaxes(self: Value, axis0: int, axis1: int) -> Value:
    """Swaps two dimensions."""
    return ms.transpose_ext(self, axis0, axis1)


@overload("t", **_VIEW)
def transposed_matrix(self: Value) -> Value:
    """A transposed matrix. A vector or a scalar stays as it is."""
    require(self.ndim <= 2, f"'self' must have a rank of at most 2, got {self.shape}")
    return self.T


@overload("numpy_T", **_VIEW)
def reversed_dimensions(self: Value) -> Value:
    """Reverses the order of the dimensions."""
    return self.T


@overload("mT", **_VIEW)
def transposed_matrices(self: Value) -> Value:
    """Swaps the last two dimensions."""
    require(self.ndim != 1, "'self' must not be a vector")
    return ms.transpose_ext(self, -1, -2) if self.ndim else self


@overload("movedim.intlist", "moveaxis.intlist", **_VIEW)
def move_dimensions(self: Value, source: Ints, destination: Ints) -> Value:
    """Moves some dimensions, and keeps the order of the others."""
    require(len(source) == len(destination), "'source' and 'destination' must have one length")
    moved = axes_of(source, self.ndim, "source")
    places = axes_of(destination, self.ndim, "destination")
    others = [axis for axis in range(self.ndim) if axis not in moved]
    free = [axis for axis in range(self.ndim) if axis not in places]
    order = [
        moved[places.index(axis)] if axis in places else others[free.index(axis)]
        for axis in range(self.ndim)
    ]
    return ms.transpose(self, order)


@overload("movedim.int", "moveaxis.int", **_VIEW)
def move_dimension(self: Value, source: int, destination: int) -> Value:
    """Moves one dimension."""
    return move_dimensions(self, (source,), (destination,))


@overload("slice.Tensor", **_VIEW)
@overload("slice_copy.Tensor")
def slice_(
    self: Value, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Value:
    """Python's `start:end:step` along one dimension."""
    return ms.slice_ext(
        self, dim, 0 if start is None else start, INT64_MAX if end is None else end, step
    )


@overload("select.int", **_VIEW)
@overload("select_copy.int")
def select(self: Value, dim: int, index: int) -> Value:
    """One slice along a dimension, without that dimension."""
    return ms.select_ext(self, dim, index)


@overload("narrow", **_VIEW)
@overload("narrow_copy")
def narrow(self: Value, dim: int, start: int, length: int) -> Value:
    """`length` slices along a dimension, from `start` on."""
    return ms.narrow(self, dim, start, length)


@overload("split.Tensor", "unsafe_split.Tensor", **_VIEW)
def split(self: Value, split_size: int, dim: int = 0) -> Values:
    """Pieces of one size along a dimension. The last may be smaller."""
    return ms.split_tensor(self, split_size, dim)


@overload("split_with_sizes", **_VIEW)
@overload("split_with_sizes_copy")
def split_with_sizes(self: Value, split_sizes: Ints, dim: int = 0) -> Values:
    """Pieces of the given sizes along a dimension."""
    return ms.split_with_size(self, split_sizes, dim)


@overload("split.sizes", **_VIEW)
def split_sizes(self: Value, split_size: Ints, dim: int = 0) -> Values:
    """As `split_with_sizes`."""
    return ms.split_with_size(self, split_size, dim)


@overload("chunk", "unsafe_chunk", **_VIEW)
def chunk(self: Value, chunks: int, dim: int = 0) -> Values:
    """Up to `chunks` pieces of one size along a dimension. The last may be smaller."""
    return ms.chunk(self, chunks, dim)


@overload("unbind.int", **_VIEW)
def unbind(self: Value, dim: int = 0) -> Values:
    """All slices along a dimension, without that dimension."""
    return ms.unstack_ext(self, dim)


@overload("as_strided", **_VIEW)
def as_strided(self: Value, size: Ints, stride: Ints, storage_offset: int | None = None) -> Value:
    """Steps through the elements by the given strides, as if they were stored row by row."""
    return ms.as_strided(self, size, stride, 0 if storage_offset is None else storage_offset)


def _strides(shape: Ints) -> Ints:
    return tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


@overload("diagonal", **_VIEW)
def diagonal_of(self: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    """A diagonal of two dimensions, as a new last one. A positive offset moves it up."""
    require(self.ndim >= 2, f"'self' must have a rank of at least 2, got {self.shape}")
    down, across = axes_of((dim1, dim2), self.ndim, "dim1' and 'dim2")
    row, column, strides = max(-offset, 0), max(offset, 0), _strides(self.shape)
    length = max(min(self.shape[down] - row, self.shape[across] - column), 0)
    others = [axis for axis in range(self.ndim) if axis not in (down, across)]
    size = (*[self.shape[axis] for axis in others], length)
    stride = (*[strides[axis] for axis in others], strides[down] + strides[across])
    return ms.as_strided(self, size, stride, row * strides[down] + column * strides[across])


@overload("unfold", **_VIEW)
def unfold(self: Value, dimension: int, size: int, step: int) -> Value:
    """The windows along a dimension, each as a new last one."""
    axis = axis_of(dimension, self.ndim, "dimension")
    length = size_along(self.shape, axis)
    require(0 <= size <= length, f"'size' must be between 0 and {length}, got {size}")
    require(step > 0, f"'step' must be positive, got {step}")
    if self.ndim == 0:
        return ms.as_strided(self, (size,), (1,))
    shape, strides = with_size(self.shape, axis, (length - size) // step + 1), _strides(self.shape)
    stride = (*with_size(strides, axis, strides[axis] * step), strides[axis])
    return ms.as_strided(self, (*shape, size), stride)


@overload("tensor_split.indices", **_VIEW)
def split_at(self: Value, indices: Ints, dim: int = 0) -> Values:
    """The slices along a dimension before, between and after some indices."""
    starts, ends = (0, *indices), (*indices, INT64_MAX)
    return tuple([ms.slice_ext(self, dim, start, ends[at], 1) for at, start in enumerate(starts)])


@overload("tensor_split.sections", **_VIEW)
def split_evenly(self: Value, sections: int, dim: int = 0) -> Values:
    """Just `sections` pieces along a dimension. The first ones may be longer by one."""
    require(sections > 0, f"'sections' must be positive, got {sections}")
    size = self.shape[existing_axis(dim, self.ndim, "dim")]
    sizes = [(size + sections - 1 - at) // sections for at in range(sections)]
    return ms.split_with_size(self, sizes, dim)
