"""Extremes, medians and sorted elements: find the positions, then gather from them."""

from typing import TypeAlias

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import flat, is_exact, is_nan
from opdialect.libraries.ms.rules import reduced_shape

Pair: TypeAlias = tuple[Value, Value]


def _upside_down(x: Value) -> Value:
    """Reverses the order of all values. The lowest integer has no negative, but a complement."""
    return ~x if is_exact(x) else -x


@op.max.body
def _(input: Value) -> Value:
    return op.reduce_max(input)


@op.min.body
def _(input: Value) -> Value:
    return op.reduce_min(input)


@op.argmin_ext.body
def _(input: Value, dim: int | None, keepdim: bool) -> Value:
    return op.argmax_ext(_upside_down(input), dim, keepdim)


@op.cummin_ext.body
def _(input: Value, dim: int) -> Pair:
    values, indices = op.cummax(_upside_down(input), dim)
    return _upside_down(values), indices


def _picked(input: Value, dim: int, index: Value, keepdim: bool) -> Pair:
    """The elements at `index`, which has all the dimensions, and their positions."""
    shape = reduced_shape(input.shape, (dim,), keepdim)
    return op.reshape(op.gather_d(input, dim, index), shape), op.reshape(index, shape)


@op.max_dim.body
def _(input: Value, dim: int, keepdim: bool) -> Pair:
    return _picked(input, dim, op.argmax_ext(input, dim, True), keepdim)


@op.min_dim.body
def _(input: Value, dim: int, keepdim: bool) -> Pair:
    return _picked(input, dim, op.argmin_ext(input, dim, True), keepdim)


@op.argmax_with_value.body
def _(input: Value, axis: int, keep_dims: bool) -> Pair:
    values, index = op.max_dim(input, axis, keep_dims)
    return index, values


@op.argmin_with_value.body
def _(input: Value, axis: int, keep_dims: bool) -> Pair:
    values, index = op.min_dim(input, axis, keep_dims)
    return index, values


@op.median_dim.body
def _(input: Value, dim: int, keepdim: bool) -> Pair:
    middle = op.argsort(input, dim)
    if input.ndim:
        middle = op.narrow(middle, dim, (input.shape[dim] - 1) // 2, 1)
    nans = is_nan(input)
    index = op.select(op.reduce_any(nans, (dim,), True), op.argmax_ext(nans, dim, True), middle)
    return _picked(input, dim, index, keepdim)


@op.median_ext.body
def _(input: Value) -> Value:
    return op.median_dim(flat(input))[0]


@op.sort_ext.body
def _(input: Value, dim: int, descending: bool) -> Pair:
    order = op.argsort(input, dim, descending)
    return op.gather_d(input, dim, order), order


@op.topk_ext.body
def _(input: Value, k: int, dim: int, largest: bool) -> Pair:
    order = op.argsort(input, dim, largest)
    if input.ndim:
        order = op.narrow(order, dim, 0, k)
    return op.gather_d(input, dim, order), order


@op.unique2.body
def _(input: Value, return_counts: bool) -> tuple[Value, Value, Value]:
    distinct, inverse, counts = op.unique_dim(flat(input), True, True, 0)
    wanted_counts = counts if return_counts else op.zeros((), "int64")
    return distinct, op.reshape(inverse, input.shape), wanted_counts
