"""Extremes, medians, sorting, searching and distinct elements.

Where a result names the position that it came from, the gradient goes there. Where it does not,
the gradient is shared among the elements that tie.
"""

from typing import TypeAlias

from opdialect.api import Tensor, data_dependent, require
from opdialect.libraries.ms.base import (
    IndexTensor,
    IndexType,
    InitBool,
    InitInt,
    Ints,
    Natural,
    Ordered,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.bodies import reduced_count
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.reductions.reduction import Axes, one_or_all, unreduced
from opdialect.libraries.ms.rules import (
    axis_of,
    existing_axis,
    reduced_shape,
    require_shape,
    size_along,
    with_size,
)

Pair: TypeAlias = tuple[Tensor, Tensor]
Distinct: TypeAlias = tuple[Tensor, Tensor, Tensor]


def _picked_shape(input: Tensor, dims: Ints, keep: bool, name: str = "dim") -> Ints:
    require(0 not in input.shape, f"'input' has no element to pick: {input.shape}")
    return reduced_shape(input.shape, dims, keep, name)


def _with_indices(shape: Ints, dtype: str) -> Pair:
    return Tensor(shape, dtype), Tensor(shape, "int64")


def shared_among_ties(input: Value, dims: Ints | None, out: Value, dout: Value) -> Value:
    is_nan = op.not_equal(input, input)
    ties = op.logical_or(op.equal(input, unreduced(out, input, dims)), is_nan)
    return op.select(ties, widened(unreduced(dout, input, dims)) / op.sum_ext(ties, dims, True), 0)


def _sent_back(input: Value, dim: int, index: Value, dout: Value) -> Value:
    """The gradient of a reduction that picked the elements at `index`."""
    index, dout = unreduced(index, input, (dim,)), unreduced(dout, input, (dim,))
    return op.gather_d_grad_v2(input, dim, index, dout)


@ms.operator(name="max", function_name="max_", results="out")
def max_(input: Ordered) -> Tensor:
    """The greatest element."""
    return Tensor(_picked_shape(input, (), False), input.dtype)


@ms.operator(name="min", function_name="min_", results="out")
def min_(input: Ordered) -> Tensor:
    """The least element."""
    return Tensor(_picked_shape(input, (), False), input.dtype)


@ms.operator(has_function=False, results="out")
def median_ext(input: Ordered) -> Tensor:
    """The middle element; of two, the lower."""
    return Tensor(_picked_shape(input, (), False), input.dtype)


@max_.gradient
@min_.gradient
@median_ext.gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    return shared_among_ties(input, (), out, dout)


def _extreme(x: Tensor, axis: Ints, keep_dims: bool) -> Tensor:
    shape = reduced_shape(x.shape, axis, keep_dims, "axis")
    require(reduced_count(x.shape, axis) > 0, f"'x' has no element to pick: {x.shape}")
    return Tensor(shape, x.dtype)


@ms.operator(has_function=False)
def reduce_max(x: Ordered, axis: Axes = (), keep_dims: InitBool = False) -> Tensor:
    """The greatest element over `axis`, or over everything."""
    return _extreme(x, axis, keep_dims)


@ms.operator(has_function=False)
def reduce_min(x: Ordered, axis: Axes = (), keep_dims: InitBool = False) -> Tensor:
    """The least element over `axis`, or over everything."""
    return _extreme(x, axis, keep_dims)


@reduce_max.gradient
@reduce_min.gradient
def _(x: Value, axis: Ints, out: Value, dout: Value) -> Value:
    return shared_among_ties(x, axis, out, dout)


@ms.operator(class_name="ArgMaxExt", differentiable=False)
def argmax_ext(input: Ordered, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first greatest element along `dim`, or in the flattened input."""
    return Tensor(_picked_shape(input, one_or_all(dim), keepdim and dim is not None), "int64")


@ms.operator(class_name="ArgMinExt", differentiable=False)
def argmin_ext(input: Ordered, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first least element along `dim`, or in the flattened input."""
    return Tensor(_picked_shape(input, one_or_all(dim), keepdim and dim is not None), "int64")


@ms.operator(has_function=False, results=("values", "index"))
def max_dim(input: Ordered, dim: int, keepdim: bool = False) -> Pair:
    """The greatest element along `dim`, and its first position."""
    return _with_indices(_picked_shape(input, (dim,), keepdim), input.dtype)


@ms.operator(has_function=False, results=("values", "index"))
def min_dim(input: Ordered, dim: int, keepdim: bool = False) -> Pair:
    """The least element along `dim`, and its first position."""
    return _with_indices(_picked_shape(input, (dim,), keepdim), input.dtype)


@ms.operator(has_function=False, results=("y", "indices"))
def median_dim(input: Ordered, dim: int = -1, keepdim: bool = False) -> Pair:
    """The middle element along `dim`, or the lower of two, and its position."""
    return _with_indices(_picked_shape(input, (dim,), keepdim), input.dtype)


@max_dim.gradient
@min_dim.gradient
@median_dim.gradient
def _(input: Value, dim: int, out: Value, dout: Value) -> Value:
    return _sent_back(input, dim, out[1], dout[0])


@ms.operator(class_name="ArgMaxWithValue", has_function=False, results=("index", "values"))
def argmax_with_value(input: Ordered, axis: InitInt = 0, keep_dims: InitBool = False) -> Pair:
    """The results of `max_dim`, the position first."""
    shape = _picked_shape(input, (axis,), keep_dims, "axis")
    return Tensor(shape, "int64"), Tensor(shape, input.dtype)


@ms.operator(class_name="ArgMinWithValue", has_function=False, results=("index", "values"))
def argmin_with_value(input: Ordered, axis: InitInt = 0, keep_dims: InitBool = False) -> Pair:
    """The results of `min_dim`, the position first."""
    shape = _picked_shape(input, (axis,), keep_dims, "axis")
    return Tensor(shape, "int64"), Tensor(shape, input.dtype)


@ms.operator(results=("values", "indices"))
def cummax(input: Ordered, axis: InitInt) -> Pair:
    """The greatest element so far along `axis`, and its last position."""
    existing_axis(axis, input.ndim, "axis")
    return _with_indices(input.shape, input.dtype)


@cummax.gradient
def _(input: Value, axis: int, out: Value, dout: Value) -> Value:
    return op.gather_d_grad_v2(input, axis, out[1], dout[0])


@ms.operator(results=("values", "indices"))
def cummin_ext(input: Ordered, dim: int) -> Pair:
    """The least element so far along `dim`, and its last position."""
    existing_axis(dim, input.ndim, "dim")
    return _with_indices(input.shape, input.dtype)


@ms.operator(results=("output", "indices"))
def sort_ext(input: Ordered, dim: int = -1, descending: bool = False, stable: bool = False) -> Pair:
    """The elements in order along `dim`, and where each came from. NaN counts as the greatest."""
    axis_of(dim, input.ndim, "dim")
    return _with_indices(input.shape, input.dtype)


@ms.operator(results=("values", "indices"))
def topk_ext(
    input: Ordered, k: Natural, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Pair:
    """The `k` greatest or least elements along `dim`, in order, and their positions."""
    axis = axis_of(dim, input.ndim, "dim")
    length = size_along(input.shape, axis)
    require(k <= length, f"'k' must be at most {length}, got {k}")
    return _with_indices(with_size(input.shape, axis, k) if input.shape else (), input.dtype)


@topk_ext.gradient
def _(input: Value, dim: int, out: Value, dout: Value) -> Value:
    return op.gather_d_grad_v2(input, dim, out[1], dout[0])


@ms.operator(class_name="ArgSort", function_name="argsort_ext", differentiable=False)
def argsort(input: Ordered, dim: int = -1, descending: bool = False) -> Tensor:
    """The positions that put the elements in order along `dim`."""
    axis_of(dim, input.ndim, "dim")
    return Tensor(input.shape, "int64")


@ms.operator(class_name="SearchSorted", has_function=False, differentiable=False)
def searchsorted(
    sorted_sequence: Ordered,
    values: Ordered,
    sorter: IndexTensor | None = None,
    dtype: IndexType = "int64",
    right: InitBool = False,
) -> Tensor:
    """Where each value would go in its row of `sorted_sequence`: before its equals, or after."""
    shape = sorted_sequence.shape
    require(len(shape) > 0, "'sorted_sequence' must not be a scalar")
    require(
        len(shape) == 1 or values.shape[:-1] == shape[:-1],
        f"'values' {values.shape} must have a row for each of 'sorted_sequence' {shape}",
    )
    if sorter is not None:
        require_shape(sorter, shape, "sorter")
    return Tensor(values.shape, dtype)


_distinct = ms.operator(has_function=False, results=("output", "inverse_indices", "counts"))


def _distinct_results(
    input: Tensor, axis: int | None, has_inverse: bool, has_counts: bool, name: str
) -> Distinct:
    """A result that was not asked for is a scalar."""
    shape, inverse = (data_dependent(),), input.shape
    if axis is not None:
        at = existing_axis(axis, input.ndim, name)
        shape, inverse = with_size(input.shape, at, data_dependent()), (input.shape[at],)
    return (
        Tensor(shape, input.dtype),
        Tensor(inverse if has_inverse else (), "int64"),
        Tensor((data_dependent(),) if has_counts else (), "int64"),
    )


def _shared_among_equals(distinct: Value, axis: int | None, dout: Value) -> Value:
    _, inverse, counts = distinct
    if axis is None:
        return op.index(widened(dout) / counts, (inverse,))
    shares = op.transpose_ext(op.transpose_ext(widened(dout), axis, -1) / counts, axis, -1)
    return op.index_select(shares, axis, inverse)


@_distinct
def unique2(
    input: Ordered, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Distinct:
    """The distinct elements in order, each element's position among them, and their counts."""
    return _distinct_results(input, None, True, return_counts, "")


@_distinct
def unique_dim(input: Ordered, sorted: bool, return_inverse: bool, dim: int) -> Distinct:
    """The distinct slices along `dim` in order, each slice's position among them, and counts."""
    return _distinct_results(input, dim, True, True, "dim")


@unique_dim.gradient
def _(dim: int, out: Value, dout: Value) -> Value:
    return _shared_among_equals(out, dim, dout[0])


@_distinct
def unique_consecutive(
    input: Ordered,
    return_idx: InitBool = False,
    return_counts: InitBool = False,
    axis: InitInt | None = None,
) -> Distinct:
    """One of each run of equal elements or slices, the run that each is in, and their lengths."""
    return _distinct_results(input, axis, return_idx, return_counts, "axis")


@unique_consecutive.gradient
def _(input: Value, axis: int | None, dout: Value) -> Value:
    return _shared_among_equals(op.unique_consecutive(input, True, True, axis), axis, dout[0])
