"""The pure forms of writes through views: a copy of a tensor in which one part is new."""

from opdialect.api import Tensor
from opdialect.libraries.ms.base import INTERNAL, Positive, Value, ms, op
from opdialect.libraries.ms.rules import require_dtype, require_shape
from opdialect.model.dtypes import INT64_MAX


@ms.operator(**INTERNAL)
def slice_scatter(
    input: Tensor, src: Tensor, dim: int, start: int, end: int, step: Positive = 1
) -> Tensor:
    """A copy with `src` in place of the elements that `slice_ext` selects."""
    require_shape(src, op.slice_ext(input, dim, start, end, step).shape, "src")
    require_dtype(src, input.dtype, "src")
    return input


@slice_scatter.body
def _(input: Value, src: Value, dim: int, start: int, end: int, step: int) -> Value:
    if step == 1:
        before = op.slice_ext(input, dim, 0, start, 1)
        # Where it can be, the start of the rest is a constant, which every backend takes.
        is_constant = (start < 0) == (end < 0) or end == INT64_MAX
        rest = max(start, end) if is_constant else before.shape[dim] + src.shape[dim]
        after = op.slice_ext(input, dim, rest, INT64_MAX, 1)
        # The reshape changes nothing, but proves the shape where its sizes are only named.
        return op.reshape(op.concat((before, src, after), dim), input.shape)
    # Each slice of the result is one of `input`, or one of `src`, which comes after those.
    length = input.shape[dim]
    kept = op.arange(0, length, 1)
    new = op.arange(length, length + src.shape[dim], 1)
    places = op.slice_ext(kept, 0, start, end, step)
    sources = op.scatter_add_ext(kept, 0, places, new - places)
    return op.index_select(op.concat((input, src), dim), dim, sources)


@slice_scatter.gradient
def _(dim: int, start: int, end: int, step: int, dout: Value) -> tuple[Value, Value]:
    part = op.slice_ext(dout, dim, start, end, step)
    return op.slice_scatter(dout, op.zeros_like_ext(part), dim, start, end, step), part


@ms.operator(**INTERNAL)
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in place of the elements that `select_ext` selects."""
    require_shape(src, op.select_ext(input, dim, index).shape, "src")
    require_dtype(src, input.dtype, "src")
    return input


@select_scatter.body
def _(input: Value, src: Value, dim: int, index: int) -> Value:
    end = INT64_MAX if index == -1 else index + 1
    return op.slice_scatter(input, op.expand_dims(src, dim), dim, index, end)
