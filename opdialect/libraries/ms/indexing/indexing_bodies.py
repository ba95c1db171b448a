"""Masks and the adjoints of gathers, from `index`, `non_zero` and scatters."""

import math

from opdialect.api import broadcast
from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import flat, positions, rounded_like, sums_at, zero_where
from opdialect.libraries.ms.gradients import in_float64


@op.gather_d_grad_v2.body
def _(x: Value, dim: int, index: Value, dout: Value) -> Value:
    return op.scatter_add_ext(op.zeros(x.shape, dout.dtype), dim, index, dout)


@op.inner_index.body
def _(input: Value, indices: Value) -> Value:
    return op.index(input, indices)


@op.masked_select.body
def _(input: Value, mask: Value) -> Value:
    shape = broadcast(input.shape, mask.shape)
    return flat(op.broadcast_to(input, shape))[flat(op.broadcast_to(mask, shape))]


@op.masked_select_grad.body
def _(input: Value, mask: Value, grad: Value) -> Value:
    shape = broadcast(input.shape, mask.shape)
    (places,) = op.non_zero_ext(flat(op.broadcast_to(mask, shape)))
    return op.reshape(sums_at(grad, 0, places, math.prod(shape)), shape)


@op.inner_non_zero.body
def _(input: Value) -> Value:
    return op.transpose(op.non_zero(input), (1, 0))


@op.non_zero_ext.body
def _(input: Value) -> list[Value]:
    rank = max(input.ndim, 1)
    coordinates = op.non_zero(input if input.ndim else flat(input))
    return [op.clone(op.select_ext(coordinates, 1, axis)) for axis in range(rank)]


@op.embedding_dense_backward.body
def _(
    grad: Value, indices: Value, num_weights: int, padding_idx: int | None, scale_grad_by_freq: bool
) -> Value:
    rows, terms = flat(indices), op.reshape(grad, (indices.size, grad.shape[-1]))
    if scale_grad_by_freq:
        counts = sums_at(op.ones((indices.size, 1), "int64"), 0, rows, num_weights)
        means = sums_at(in_float64(terms), 0, rows, num_weights) / op.maximum(counts, 1)
        table = rounded_like(means, grad)
    else:
        table = sums_at(terms, 0, rows, num_weights)
    if padding_idx is None:
        return table
    return zero_where(op.expand_dims(positions(num_weights), 1) == padding_idx % num_weights, table)
