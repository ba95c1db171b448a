"""Joining, repeating, shifting and blanking out, from `concat`, `select` and views."""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import flat, positions, zero_where
from opdialect.libraries.ms.functors import tile_gradient_shapes
from opdialect.libraries.ms.rules import with_new_axis, with_size


@op.stack_ext.body
def _(tensors: Value, dim: int) -> Value:
    return op.concat([op.expand_dims(tensor, dim) for tensor in tensors], dim)


@op.tile.body
def _(input: Value, dims: Ints) -> Value:
    split, axes = tile_gradient_shapes(input.shape, dims)
    once = op.reshape(input, [size if axis % 2 else 1 for axis, size in enumerate(split)])
    copies = op.clone(op.broadcast_to(once, split))
    return op.reshape(copies, [split[axis] * split[axis + 1] for axis in axes])


@op.repeat_interleave_int.body
def _(input: Value, repeats: int, dim: int | None) -> Value:
    x = flat(input) if dim is None else input
    axis = 0 if dim is None else dim % x.ndim
    runs = op.broadcast_to(op.expand_dims(x, axis + 1), with_new_axis(x.shape, axis + 1, repeats))
    return op.reshape(op.clone(runs), with_size(x.shape, axis, x.shape[axis] * repeats))


def _rotated(x: Value, shift: int, axis: int) -> Value:
    size = x.shape[axis]
    cut = size - shift % max(size, 1)
    return op.concat((op.slice_ext(x, axis, cut, size, 1), op.slice_ext(x, axis, 0, cut, 1)), axis)


@op.roll.body
def _(input: Value, shift: Ints, axis: Ints | None) -> Value:
    if not axis:
        return op.reshape(_rotated(flat(input), shift[0], 0), input.shape)
    rolled = _rotated(input, shift[0], axis[0])
    for at in range(1, len(axis)):
        rolled = _rotated(rolled, shift[at], axis[at])
    return rolled


def _diagonals(matrices: Value) -> Value:
    """The number of the diagonal that each element is on."""
    return positions(matrices.shape[-1]) - op.expand_dims(positions(matrices.shape[-2]), 1)


@op.tril_ext.body
def _(input: Value, diagonal: int) -> Value:
    return zero_where(_diagonals(input) > diagonal, input)


@op.triu.body
def _(input: Value, diagonal: int) -> Value:
    return zero_where(_diagonals(input) < diagonal, input)
