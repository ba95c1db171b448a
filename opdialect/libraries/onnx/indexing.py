"""Operators that read or write the elements which a tensor of indices names."""

from typing import Literal, TypeAlias

from opdialect.api import Tensor, data_dependent, require
from opdialect.libraries.common.scatters import combined, numbered
from opdialect.libraries.ms.bodies import along, as_dtype, flat, positions
from opdialect.libraries.ms.rules import (
    axis_of,
    existing_axis,
    require_shape,
    with_new_axis,
    with_size,
    without,
)
from opdialect.libraries.onnx.base import Ints, Value, body, ms, rule

Reduction: TypeAlias = Literal["none", "add", "mul", "max", "min", "mean"]


@body("Gather")
def gather(data: Value, indices: Value, axis: int) -> Value:
    at = existing_axis(axis, data.ndim, "axis")
    if indices.ndim == 1:
        return ms.index_select(data, at, indices)
    taken = ms.index_select(data, at, ms.reshape(indices, (indices.size,)))
    return ms.reshape(taken, (*data.shape[:at], *indices.shape, *data.shape[at + 1 :]))


@body("GatherElements")
def gather_elements(data: Value, indices: Value, axis: int) -> Value:
    return ms.gather_d(data, existing_axis(axis, data.ndim, "axis"), indices)


@body("GatherND")
def gather_nd(data: Value, indices: Value, batch_dims: int = 0) -> Value:
    whole, coordinates = _with_coordinates(data, indices, batch_dims)
    return ms.index(whole, coordinates)


@rule("GatherND")
def _(data: Tensor, indices: Tensor, batch_dims: int) -> Tensor:
    return Tensor(_addressed_shape(data, indices, batch_dims), data.dtype)


def _addressed_shape(data: Value, indices: Value, batch_dims: int) -> Ints:
    """That of the slices of `data` which the rows of `indices` name, taken together."""
    ranks = min(data.ndim, indices.ndim)
    require(0 <= batch_dims < ranks, f"'batch_dims' must be in [0, {ranks}), got {batch_dims}")
    require(
        data.shape[:batch_dims] == indices.shape[:batch_dims],
        f"'data' {data.shape} and 'indices' {indices.shape} must have the same batch sizes",
    )
    depth, most = indices.shape[-1], data.ndim - batch_dims
    require(depth <= most, f"the last size of 'indices' must be at most {most}, got {depth}")
    return (*indices.shape[:-1], *data.shape[batch_dims + depth :])


def _with_coordinates(data: Value, indices: Value, batch_dims: int) -> tuple[Value, list[Value]]:
    """`data`, and a tensor of positions for each of its leading axes."""
    rank, depth = indices.ndim - 1, indices.shape[-1]
    batches = [along(positions(data.shape[axis]), axis, rank) for axis in range(batch_dims)]
    if depth == 0:
        # A row without indices names everything, which is the one slice of a new axis.
        return ms.expand_dims(data, batch_dims), [*batches, ms.zeros(indices.shape[:-1], "int64")]
    return data, [*batches, *[ms.select_ext(indices, -1, at) for at in range(depth)]]


@body("ScatterND")
def scatter_nd(data: Value, indices: Value, updates: Value, reduction: Reduction = "none") -> Value:
    whole, coordinates = _with_coordinates(data, indices, 0)
    if reduction in ("none", "add"):
        written = ms.inplace_index_put(ms.clone(whole), coordinates, updates, reduction == "add")
        return ms.reshape(written, data.shape)
    return combined(data, ms.index(numbered(whole.shape), coordinates), updates, reduction)


@rule("ScatterND")
def _(data: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    require_shape(updates, _addressed_shape(data, indices, 0), "updates")
    return data


@body("ScatterElements", "Scatter")
def scatter_elements(
    data: Value, indices: Value, updates: Value, axis: int, reduction: Reduction = "none"
) -> Value:
    at = existing_axis(axis, data.ndim, "axis")
    require_shape(updates, indices.shape, "updates")
    if reduction == "none":
        return ms.inplace_scatter_src(ms.clone(data), at, indices, updates)
    if reduction == "add":
        return ms.scatter_add_ext(data, at, indices, updates)
    return combined(data, ms.gather_d(numbered(data.shape), at, indices), updates, reduction)


@body("TensorScatter")
def tensor_scatter(
    past_cache: Value,
    update: Value,
    write_indices: Value | None,
    axis: int,
    mode: Literal["linear", "circular"],
) -> Value:
    rank = past_cache.ndim
    at = existing_axis(axis, rank, "axis")
    require(at > 0, "'axis' must not be that of the batch")
    require(
        update.ndim == rank and without(update.shape, at) == without(past_cache.shape, at),
        f"'update' {update.shape} may differ from 'past_cache' {past_cache.shape} only in 'axis'",
    )
    length, capacity = update.shape[at], past_cache.shape[at]
    require(length <= capacity, f"'update' has {length} steps, and the cache only {capacity}")
    require_shape(write_indices, past_cache.shape[:1], "write_indices")
    steps = along(positions(length), at, rank)
    if write_indices is not None:
        steps = steps + along(write_indices, 0, rank)
    if mode == "circular":
        steps = steps % capacity
    places = ms.broadcast_to(steps, update.shape)
    return ms.inplace_scatter_src(ms.clone(past_cache), at, places, update)


@body("ReverseSequence")
def reverse_sequence(input: Value, sequence_lens: Value, batch_axis: int, time_axis: int) -> Value:
    require(input.ndim >= 2, f"'input' must have rank 2 or more, got {input.shape}")
    require(
        sorted([batch_axis, time_axis]) == [0, 1],
        f"of 'batch_axis' and 'time_axis' one must be 0 and one 1, got {batch_axis}, {time_axis}",
    )
    require_shape(sequence_lens, (input.shape[batch_axis],), "sequence_lens")
    steps = along(positions(input.shape[time_axis]), time_axis, input.ndim)
    lengths = along(sequence_lens, batch_axis, input.ndim)
    sources = ms.select(steps < lengths, lengths - 1 - steps, steps)
    return ms.gather_d(input, time_axis, ms.broadcast_to(sources, input.shape))


@body("OneHot")
def one_hot(indices: Value, depth: int, values: Value, axis: int) -> Value:
    require(depth > 0, f"'depth' must be positive, got {depth}")
    require_shape(values, (2,), "values")
    at = axis_of(axis, indices.ndim + 1, "axis")
    classes = ms.reshape(as_dtype(indices, "int64"), with_new_axis(indices.shape, at, 1))
    classes = ms.select(classes < 0, classes + depth, classes)
    is_hot = ms.equal(classes, along(positions(depth), at, indices.ndim + 1))
    return ms.select(is_hot, values[1], values[0])


@body("TopK")
def top_k(X: Value, K: int, axis: int, largest: int = 1, sorted: int = 1) -> tuple[Value, Value]:
    """ONNX leaves the order open unless `sorted` is set, so it is always sorted."""
    return ms.topk_ext(X, K, existing_axis(axis, X.ndim, "axis"), largest != 0)


@body("NonZero", differentiable=False)
def non_zero(X: Value) -> Value:
    return ms.non_zero(X).T


@rule("NonZero")
def _(X: Tensor) -> Tensor:
    return Tensor((X.ndim, data_dependent()), "int64")


@body("Compress")
def compress(input: Value, condition: Value, axis: int | None) -> Value:
    chosen = flat(ms.non_zero(condition))
    if axis is None:
        return ms.index_select(flat(input), 0, chosen)
    return ms.index_select(input, axis, chosen)


@rule("Compress")
def _(input: Tensor, condition: Tensor, axis: int | None) -> Tensor:
    require(condition.ndim == 1, f"'condition' must have rank 1, got {condition.shape}")
    return _some_slices(input, axis)


def _some_slices(input: Tensor, axis: int | None) -> Tensor:
    """As many slices along `axis` as the data decide. Without an axis, they are elements."""
    if axis is None:
        return Tensor((data_dependent(),), input.dtype)
    at = existing_axis(axis, input.ndim, "axis")
    return Tensor(with_size(input.shape, at, data_dependent()), input.dtype)


@body("Unique")
def unique(X: Value, axis: int | None, sorted: int) -> tuple[Value, Value, Value, Value]:
    if axis is None:
        distinct, inverse, counts = ms.unique2(flat(X), True, True, True)
    else:
        distinct, inverse, counts = ms.unique_dim(X, True, True, axis)
    # Written from the back, the first occurrence of each is the one that stays.
    backwards = ms.arange(inverse.size - 1, -1, -1)
    owners = ms.reverse_v2(inverse, (0,))
    firsts = ms.inplace_scatter_src(ms.zeros_like_ext(counts), 0, owners, backwards)
    if not sorted:
        order = ms.argsort(firsts)
        distinct = ms.index_select(distinct, 0 if axis is None else axis, order)
        firsts, counts = ms.index_select(firsts, 0, order), ms.index_select(counts, 0, order)
        inverse = ms.index_select(ms.argsort(order), 0, inverse)
    return distinct, firsts, inverse, counts


@rule("Unique")
def _(X: Tensor, axis: int | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    distinct, one_each = _some_slices(X, axis), Tensor((data_dependent(),), "int64")
    inverse = Tensor((X.size if axis is None else X.shape[axis],), "int64")
    return distinct, one_each, inverse, one_each
