"""Rows of a table, summed up in bags."""

from opdialect.api import require
from opdialect.libraries.aten.base import Floating, Value, ms, overload
from opdialect.libraries.aten.scatters import scatter_reduce
from opdialect.libraries.ms.bodies import as_dtype, looked_up, positions, rounded_like, sums_at
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.images.taps import column
from opdialect.libraries.ms.rules import require_type

_SUM, _MEAN, _MAX = 0, 1, 2


def _maxima(rows: Value, bags: Value, indices: Value, count: int) -> tuple[Value, Value]:
    """Those of `count` bags, and the index that first gives each. An empty bag has zeros."""
    places, shape = ms.broadcast_to(column(bags), rows.shape), (count, rows.shape[1])
    maxima = scatter_reduce(ms.zeros(shape, rows.dtype), 0, places, rows, "amax", False)
    is_winner = ms.equal(rows, ms.gather_d(maxima, 0, places))
    turns = ms.select(is_winner, column(positions(bags.size)), bags.size)
    firsts = scatter_reduce(ms.fill_scalar(shape, bags.size, "int64"), 0, places, turns, "amin")
    return maxima, looked_up(ms.constant_pad_nd(indices, (0, 1), 0), firsts)


@overload("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    weight: Floating,
    indices: Value,
    offsets: Value,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Floating | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Value, Value, Value, Value]:
    """The sum, the mean or the maximum of the rows in each bag, for a `mode` of 0, 1 or 2.

    `offsets` tells where in `indices` each bag starts. The other results serve the backward pass:
    the bag of each index, the size of each bag, and the index of each maximum.
    """
    require(indices.ndim == 1 and offsets.ndim == 1, "'indices' and 'offsets' must have rank 1")
    require(_SUM <= mode <= _MAX, f"there is no mode {mode}")
    require(mode == _SUM or per_sample_weights is None, "only a sum takes 'per_sample_weights'")
    require_type(per_sample_weights, indices.shape, weight.dtype, "per_sample_weights")
    count = offsets.size - int(include_last_offset)
    starts = as_dtype(offsets, "int64")
    owners = ms.searchsorted(starts, positions(indices.size), None, "int64", True) - 1
    # One more bag takes what counts for none.
    bags = ms.select(indices == padding_idx, count, owners)
    rows = widened(ms.embedding(indices, weight))
    if per_sample_weights is not None:
        rows = rows * column(per_sample_weights)
    sizes = sums_at(ms.ones_like_ext(bags), 0, bags, count + 1)[:count]
    if mode == _MAX:
        maxima, winners = _maxima(rows, bags, indices, count + 1)
        pooled, winners = maxima[:count], winners[:count]
    else:
        pooled, winners = sums_at(rows, 0, bags, count + 1)[:count], ms.zeros_like_ext(sizes)
    if mode == _MEAN:
        pooled = pooled / column(ms.maximum(sizes, 1))
    if mode == _SUM and padding_idx < 0 and weight.dtype != "float64":
        owners = owners[:0]  # PyTorch leaves them out here, and exported programs say so.
    return (
        rounded_like(pooled, weight),
        rounded_like(owners, indices),
        rounded_like(sizes, indices),
        rounded_like(winners, indices),
    )


@overload("embedding_bag.padding_idx")
def embedding_bag_with_padding(
    weight: Floating,
    indices: Value,
    offsets: Value,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Floating | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> tuple[Value, Value, Value, Value]:
    """As `_embedding_bag`. Here a negative `padding_idx` counts from the end."""
    padding = -1
    if padding_idx is not None:
        rows = weight.shape[0]
        require(-rows <= padding_idx < rows, f"'padding_idx' {padding_idx} is no row of 'weight'")
        padding = padding_idx % rows
    options = scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset
    return embedding_bag(weight, indices, offsets, *options, padding)
