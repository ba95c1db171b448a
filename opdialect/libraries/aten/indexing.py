"""Operators that read or write the elements that indices name."""

from opdialect.api import Tensor, broadcast, data_dependent, require
from opdialect.libraries.aten.base import Ints, Value, Values, ms, overload, rule
from opdialect.libraries.aten.scatters import is_void
from opdialect.libraries.aten.views import (
    diagonal_of,
    move_dimensions,
    scalar_if,
    slice_,
    with_a_dimension,
)
from opdialect.libraries.common.scatters import numbered
from opdialect.libraries.ms.bodies import flat, rounded_like
from opdialect.libraries.ms.indexing.indexing import MASK_DTYPES, has_mask, indexed_parts
from opdialect.libraries.ms.rules import existing_axis, require_dtype, require_shape, with_size


def _indexed_axes(self: Value, indices: Values, skipped: Ints) -> list[int]:
    """The dimensions that the indices cover. A mask covers as many as it has."""
    entries = range(len(indices) + len(skipped))
    places = [at for at in entries if at not in skipped]
    require(len(places) == len(indices), f"'skipped' must name distinct entries, got {skipped}")
    widths = [index.ndim if index.dtype in MASK_DTYPES else 1 for index in indices]
    covered = sum(widths) + len(skipped)
    require(covered <= self.ndim, f"'indices' cover {covered} dimensions of {self.shape}")
    return [
        places[at] - at + sum(widths[:at]) + step
        for at in range(len(indices))
        for step in range(widths[at])
    ]


def _order(self: Value, axes: list[int]) -> list[int]:
    return [*axes, *[axis for axis in range(self.ndim) if axis not in axes]]


def _in_front(self: Value, axes: list[int]) -> Value:
    return ms.transpose(self, _order(self, axes))


def _leading_count(axes: list[int]) -> int:
    """How many dimensions of a result come before those of the indices.

    As in NumPy, those stay in place if the indices are adjacent, and else go first.
    """
    return axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0


def _swap_groups(tensor: Value, first: int, second: int) -> Value:
    """Swaps the `first` leading dimensions with the `second` that follow."""
    both = first + second
    return ms.transpose(tensor, (*range(first, both), *range(first), *range(both, tensor.ndim)))


@overload("index.Tensor", "_unsafe_index.Tensor")
def index(self: Value, indices: Values, skipped: Ints = ()) -> Value:
    """NumPy's `self[indices]`. `skipped` lists the places at which `indices` would hold None."""
    if not skipped:
        return ms.index(self, indices)
    axes = _indexed_axes(self, indices, skipped)
    picked = ms.index(_in_front(self, axes), indices)
    return _swap_groups(picked, picked.ndim - (self.ndim - len(axes)), _leading_count(axes))


@rule(index)
def _(self: Tensor, indices: Values, skipped: Ints) -> Tensor:
    """The body's rule would pass a size that depends on the data through a transpose."""
    axes = _indexed_axes(self, indices, skipped)
    common, rest = indexed_parts(tuple([self.shape[at] for at in _order(self, axes)]), indices)
    before, after = rest[: _leading_count(axes)], rest[_leading_count(axes) :]
    if has_mask(indices):
        return Tensor((*before, *common[:-1], data_dependent(), *after), self.dtype)
    return Tensor((*before, *common, *after), self.dtype)


@overload("index_put", in_place=True)
@overload("_unsafe_index_put")
def index_put(
    self: Value, indices: Values, values: Value, accumulate: bool = False, skipped: Ints = ()
) -> Value:
    """A copy after `self[indices] = values`, or `+=`. For `skipped`, see `index.Tensor`."""
    require_dtype(values, self.dtype, "values")
    if not skipped:
        return ms.inplace_index_put(ms.clone(self), indices, values, accumulate)
    axes = _indexed_axes(self, indices, skipped)
    index_rank = max([1 if each.dtype in MASK_DTYPES else each.ndim for each in indices])
    rank = index_rank + self.ndim - len(axes)
    extra = max(values.ndim - rank, 0)
    aligned = ms.reshape(values, broadcast(values.shape[extra:], (1,) * rank))
    updates = _swap_groups(aligned, _leading_count(axes), index_rank)
    result = ms.clone(self)
    ms.inplace_index_put(_in_front(result, axes), indices, updates, accumulate)
    return result


@overload("index_select")
def index_select(self: Value, dim: int, index: Value) -> Value:
    """The slices along a dimension that `index` names."""
    return ms.index_select(self, dim, index)


@overload("gather")
def gather(self: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    """For each place in `index`, the element there, moved along `dim` to that index."""
    if is_void(self, dim, index):
        return ms.new_zeros(self, index.shape)
    return scalar_if(index, ms.gather_d(with_a_dimension(self), dim, with_a_dimension(index)))


@overload("embedding")
def embedding(
    weight: Value,
    indices: Value,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Value:
    """The rows of `weight` that the indices name."""
    padding = None if padding_idx < 0 else padding_idx
    return ms.embedding(indices, weight, padding, None, 2.0, scale_grad_by_freq)


@overload("nonzero", "argwhere", differentiable=False)
def nonzero(self: Value) -> Value:
    """The coordinates of the elements that are not zero, one element to a row."""
    return ms.non_zero(self)


@overload("masked_select")
def masked_select(self: Value, mask: Value) -> Value:
    """The elements where the mask holds, as a vector."""
    return ms.masked_select(self, mask)


def _overwrite(part: Value, src: Value) -> None:
    require_shape(src, part.shape, "src")
    ms.inplace_copy(part, src)


@overload("slice_scatter")
def slice_scatter(
    self: Value,
    src: Value,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    """A copy with `src` in the place of a slice."""
    result = ms.clone(self)
    _overwrite(slice_(result, dim, start, end, step), src)
    return result


@overload("select_scatter")
def select_scatter(self: Value, src: Value, dim: int, index: int) -> Value:
    """A copy with `src` in the place of what `select` gives."""
    result = ms.clone(self)
    _overwrite(ms.select_ext(result, dim, index), src)
    return result


@overload("diagonal_scatter")
def diagonal_scatter(
    self: Value, src: Value, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Value:
    """A copy with `src` in the place of what `diagonal` gives."""
    places = diagonal_of(numbered(self.shape), offset, dim1, dim2)
    require_shape(src, places.shape, "src")
    result = ms.inplace_scatter_src(
        ms.clone(flat(self)), 0, flat(places), flat(rounded_like(src, self))
    )
    return ms.reshape(result, self.shape)


@overload("diag_embed")
def diag_embed(self: Value, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Value:
    """Matrices of zeros, with the last dimension of `self` on a diagonal."""
    require(self.ndim > 0, "'self' must not be a scalar")
    size = self.shape[-1] + abs(offset)
    zeros = ms.new_zeros(self, (*self.shape[:-1], size, size))
    return move_dimensions(diagonal_scatter(zeros, self, offset, -2, -1), (-2, -1), (dim1, dim2))


@overload("take")
def take(self: Value, index: Value) -> Value:
    """The elements at some places in row-major order."""
    require_dtype(index, "int64", "index")
    return ms.index(flat(self), (index,))


@overload("take_along_dim")
def take_along_dim(self: Value, indices: Value, dim: int | None = None) -> Value:
    """As `gather`, but the other dimensions broadcast."""
    if dim is None:
        return ms.gather_d(flat(self), 0, flat(indices))
    require(self.ndim == indices.ndim, f"{self.shape} and {indices.shape} must have one rank")
    axis = existing_axis(dim, self.ndim, "dim")
    common = broadcast(with_size(self.shape, axis, 1), with_size(indices.shape, axis, 1))
    elements = ms.broadcast_to(self, with_size(common, axis, self.shape[axis]))
    places = ms.broadcast_to(indices, with_size(common, axis, indices.shape[axis]))
    return ms.gather_d(elements, axis, places)


@overload("nonzero_numpy", differentiable=False)
def nonzero_columns(self: Value) -> Values:
    """The coordinates of the elements that are not zero, one vector to a dimension."""
    return ms.non_zero_ext(with_a_dimension(self))


@overload("where", differentiable=False)
def where_it_holds(condition: Value) -> Values:
    """As `nonzero_numpy`."""
    return nonzero_columns(condition)


@overload("diag")
def diag(self: Value, diagonal: int = 0) -> Value:
    """A diagonal of a matrix, or the matrix that has a vector as its diagonal."""
    require(self.ndim in (1, 2), f"'self' must have rank 1 or 2, got {self.shape}")
    return diag_embed(self, diagonal) if self.ndim == 1 else diagonal_of(self, diagonal)
