"""Linear maps that act on one dimension, for the bodies of pooling and interpolation.

Such a map is given by its *taps*: for each element of the result, a row of the positions that it
reads and a row of their float64 weights. A position of weight 0 may lie outside.
"""

from typing import TypeAlias

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import flat, positions, sums_at, zero_where
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.rules import with_size

Taps: TypeAlias = tuple[Value, Value]


def column(vector: Value) -> Value:
    return op.expand_dims(vector, 1)


def window_positions(count: int, stride: int, kernel: int, dilation: int) -> Value:
    """For each of `count` windows, a row of the positions that it covers."""
    return column(positions(count) * stride) + positions(kernel) * dilation


def even_cover(size: int, count: int) -> Taps:
    """`count` windows that cover `size` elements evenly."""
    edges, parts = column(positions(count)) * size, max(count, 1)
    starts, ends = edges // parts, (edges + (size + parts - 1)) // parts
    places = starts + positions(min(size // parts + 2, size))
    return places, in_float64(places < ends) / (ends - starts)


def _weighted(values: Value, weights: Value, axis: int) -> Value:
    """`values` has the taps' two dimensions from `axis` on. An infinity counts only where read."""
    weights = op.reshape(weights, (*weights.shape, *[1] * (values.ndim - axis - 2)))
    return zero_where(weights == 0, values * weights)


def _inside(places: Value, size: int) -> Value:
    return flat(op.clamp_scalar(places, 0, size - 1))


def resampled(x: Value, axis: int, taps: Taps) -> Value:
    """In float64. `axis` counts from the front."""
    places, weights = taps
    values = op.index_select(x, axis, _inside(places, x.shape[axis]))
    values = op.reshape(values, (*x.shape[:axis], *places.shape, *x.shape[axis + 1 :]))
    return op.sum_ext(_weighted(values, weights, axis), (axis + 1,))


def unresampled(dy: Value, axis: int, taps: Taps, size: int) -> Value:
    """The transpose of `resampled` from a dimension of `size` elements."""
    places, weights = taps
    shares = _weighted(op.expand_dims(dy, axis + 1), weights, axis)
    shares = op.reshape(shares, with_size(dy.shape, axis, places.size))
    return sums_at(shares, axis, _inside(places, size), size)
