"""Operators that write the places which a tensor of indices, or a mask, names.

Of several plain writes to one place, the last wins.
"""

from typing import Literal

from opdialect.api import Number, broadcast, require
from opdialect.libraries.aten.base import Mask, Value, ms, overload
from opdialect.libraries.aten.promotion import as_tensor, is_tensor
from opdialect.libraries.aten.views import scalar_if, with_a_dimension
from opdialect.libraries.common.scatters import combined, numbered
from opdialect.libraries.ms.bodies import along, as_dtype, flat, is_exact
from opdialect.libraries.ms.indexing.indexing import selected_shape
from opdialect.libraries.ms.rules import axis_of, require_dtype, require_shape


def is_void(self: Value, dim: int, index: Value) -> bool:
    """An index without elements names nothing, whatever its rank and its dtype."""
    axis_of(dim, self.ndim, "dim")
    is_usual = max(index.ndim, 1) == max(self.ndim, 1) and index.dtype in ("int32", "int64")
    return not is_usual and index.size == 0


def _scattered(self: Value, dim: int, index: Value, src: Value, reduce: str) -> Value:
    if is_void(self, dim, index):
        return self
    target, places = with_a_dimension(self), with_a_dimension(index)
    if is_tensor(src):
        updates = with_a_dimension(src)
    else:
        updates = ms.fill_scalar(places.shape, src, self.dtype)
    if reduce == "add":
        result = ms.scatter_add_ext(target, dim, places, updates)
    elif reduce == "multiply":
        result = ms.inplace_scatter_src_reduce(ms.clone(target), dim, places, updates, "multiply")
    else:
        result = ms.inplace_scatter_src(ms.clone(target), dim, places, updates)
    return scalar_if(self, result)


@overload("scatter.src", in_place=True)
def scatter(self: Value, dim: int, index: Value, src: Value) -> Value:
    """A copy with `src` at the places that `gather` reads."""
    return _scattered(self, dim, index, src, "none")


@overload("scatter.value", in_place=True)
def scatter_value(self: Value, dim: int, index: Value, value: Number) -> Value:
    """A copy with one number at the places that `gather` reads."""
    return _scattered(self, dim, index, value, "none")


@overload("scatter.reduce", in_place=True)
def scatter_combining(
    self: Value, dim: int, index: Value, src: Value, reduce: Literal["add", "multiply"]
) -> Value:
    """As `scatter.src`, but `src` is added or multiplied in."""
    return _scattered(self, dim, index, src, reduce)


@overload("scatter.value_reduce", in_place=True)
def scatter_value_combining(
    self: Value, dim: int, index: Value, value: Number, reduce: Literal["add", "multiply"]
) -> Value:
    """As `scatter.value`, but the number is added or multiplied in."""
    return _scattered(self, dim, index, value, reduce)


@overload("scatter_add", in_place=True)
def scatter_add(self: Value, dim: int, index: Value, src: Value) -> Value:
    """A copy with `src` added at the places that `gather` reads."""
    return _scattered(self, dim, index, src, "add")


def _scattered_means(start: Value, dim: int, index: Value, src: Value, include_self: bool) -> Value:
    counts = _scattered(ms.zeros(start.shape, "int64"), dim, index, 1, "add")
    divisors = as_dtype(counts + 1 if include_self else ms.maximum(counts, 1), start.dtype)
    sums = _scattered(start, dim, index, src, "add")
    return sums // divisors if is_exact(sums) else sums / divisors


@overload("scatter_reduce.two", in_place=True)
def scatter_reduce(
    self: Value,
    dim: int,
    index: Value,
    src: Value,
    reduce: Literal["sum", "prod", "mean", "amax", "amin"],
    include_self: bool = True,
) -> Value:
    """Reduces the updates for each place, with or without the element that is there."""
    if is_void(self, dim, index):
        return self
    if reduce in ("amax", "amin"):
        # One of a place's own updates is as good a start as minus or plus infinity.
        written = scatter(self, dim, index, src)
        start, at = self if include_self else written, with_a_dimension(index)
        places = ms.gather_d(numbered(with_a_dimension(self).shape), dim, at)
        updates = ms.slice(with_a_dimension(src), [0] * at.ndim, at.shape)
        return combined(start, places, updates, "max" if reduce == "amax" else "min")
    neutral = 1 if reduce == "prod" else 0
    start = self if include_self else scatter_value(self, dim, index, neutral)
    if reduce == "mean":
        return _scattered_means(start, dim, index, src, include_self)
    return _scattered(start, dim, index, src, "multiply" if reduce == "prod" else "add")


def index_vector(index: Value) -> Value:
    require(index.ndim <= 1, f"'index' must have a rank of at most 1, got {index.shape}")
    return with_a_dimension(index)


@overload("index_add", in_place=True)
def index_add(self: Value, dim: int, index: Value, source: Value, alpha: Number = 1) -> Value:
    """A copy with `alpha` times each slice of `source` added to the slice that `index` names."""
    require_dtype(source, self.dtype, "source")
    terms = source if alpha == 1 else source * as_tensor(alpha, self.dtype)
    sums = ms.index_add_ext(
        with_a_dimension(self), index_vector(index), with_a_dimension(terms), dim
    )
    return scalar_if(self, sums)


@overload("index_copy", in_place=True)
def index_copy(self: Value, dim: int, index: Value, source: Value) -> Value:
    """A copy with each slice of `source` in the place of the slice that `index` names."""
    slices, places = with_a_dimension(source), index_vector(index)
    require_shape(slices, selected_shape(with_a_dimension(self).shape, dim, places), "source")
    spread = ms.broadcast_to(along(places, dim, slices.ndim), slices.shape)
    return scatter(self, dim, spread, slices)


@overload("index_fill.int_Tensor", in_place=True)
@overload("index_fill.int_Scalar", numbers=("value",), in_place=True)
def index_fill(self: Value, dim: int, index: Value, value: Value) -> Value:
    """A copy in which the slices that `index` names hold `value`."""
    return ms.index_fill_tensor(self, dim, index_vector(index), as_tensor(value, self.dtype))


@overload("masked_scatter", in_place=True)
def masked_scatter(self: Value, mask: Mask, source: Value) -> Value:
    """A copy that takes the elements of `source`, one after another, where the mask holds."""
    require_dtype(source, self.dtype, "source")
    shape = broadcast(self.shape, mask.shape)
    is_taken = flat(ms.broadcast_to(mask, shape))
    # The other places read a zero that is put in front, so `source` may be empty.
    turns = ms.select(is_taken, ms.cumsum_ext(ms.cast(is_taken, "int64"), 0), 0)
    taken = ms.index_select(ms.constant_pad_nd(flat(source), (1, 0), 0), 0, turns)
    return ms.select(mask, ms.reshape(taken, shape), self)
