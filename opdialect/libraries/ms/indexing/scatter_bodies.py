"""Scatters of numbers, of whole slices and in place, from `scatter` and `scatter_add_ext`."""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import (
    along,
    flat,
    rounded_like,
    scaled,
    sums_at,
    widest,
)


def _scattered(input: Value, dim: int, index: Value, src: Value, reduce: str) -> Value:
    """Unlike `scatter`, it takes an empty input."""
    if reduce == "add" or input.size == 0:
        return op.scatter_add_ext(input, dim, index, src)
    return op.scatter(input, dim, index, src, reduce)


def _scattered_number(input: Value, dim: int, index: Value, number: float, reduce: str) -> Value:
    """A number to write is rounded to the dtype. One to add or multiply by keeps its value."""
    if reduce == "none":
        return _scattered(input, dim, index, op.full_like(index, number, input.dtype), reduce)
    numbers = scaled(op.ones(index.shape, input.dtype), number)
    return rounded_like(_scattered(widest(input), dim, index, numbers, reduce), input)


@op.scatter_value.body
def _(input: Value, dim: int, index: Value, src: float, reduce: str) -> Value:
    return _scattered_number(input, dim, index, src, reduce)


@op.inplace_scatter_add.body
def _(input: Value, dim: int, index: Value, src: Value) -> Value:
    return op.scatter_add_ext(input, dim, index, src)


@op.inplace_scatter_src.body
def _(input: Value, dim: int, index: Value, src: Value) -> Value:
    return _scattered(input, dim, index, src, "none")


@op.inplace_scatter_src_reduce.body
def _(input: Value, dim: int, index: Value, src: Value, reduce: str) -> Value:
    return _scattered(input, dim, index, src, reduce)


@op.inplace_scatter_value.body
def _(input: Value, dim: int, index: Value, value: float) -> Value:
    return _scattered_number(input, dim, index, value, "none")


@op.inplace_scatter_value_reduce.body
def _(input: Value, dim: int, index: Value, value: float, reduce: str) -> Value:
    return _scattered_number(input, dim, index, value, reduce)


@op.index_fill_tensor.body
@op.index_fill_scalar.body
def _(input: Value, dim: int, index: Value, value: Value) -> Value:
    size = input.shape[dim] if input.ndim else 1
    is_named = sums_at(op.ones((index.size,), "int64"), 0, flat(index), size) > 0
    mask = along(is_named, dim, input.ndim) if input.ndim else op.reshape(is_named, ())
    return op.masked_fill(input, mask, value)


@op.index_add_ext.body
def _(input: Value, index: Value, source: Value, axis: int, alpha: float) -> Value:
    column = along(index, axis, input.ndim) if input.ndim else op.reshape(index, ())
    places = op.broadcast_to(column, source.shape)
    if alpha == 1:
        return op.scatter_add_ext(input, axis, places, source)
    sums = op.scatter_add_ext(widest(input), axis, places, scaled(source, alpha))
    return rounded_like(sums, input)


@op.inplace_index_add.body
def _(input: Value, dim: int, index: Value, source: Value, alpha: float) -> Value:
    return op.index_add_ext(input, index, source, dim, alpha)


@op.inner_inplace_index_put.body
def _(input: Value, indices: Value, values: Value, accumulate: bool) -> Value:
    return op.inplace_index_put(input, indices, values, accumulate)
