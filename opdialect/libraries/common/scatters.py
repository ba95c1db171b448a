"""Scatters that combine the updates for one place."""

import math

from opdialect.api import require
from opdialect.libraries.common.base import Ints, Value, ms
from opdialect.libraries.ms.bodies import (
    as_dtype,
    flat,
    is_exact,
    positions,
)
from opdialect.model.dtypes import COMPLEXES, FLOATS


def numbered(shape: Ints) -> Value:
    """Each element holds its own place in row-major order."""
    return ms.reshape(positions(math.prod(shape)), shape)


def combined(data: Value, places: Value, updates: Value, reduction: str) -> Value:
    """Reduces each element together with the updates for its place."""
    result, places, updates = ms.clone(flat(data)), flat(places), flat(updates)
    if reduction == "mean":
        return ms.reshape(_means(result, places, updates), data.shape)
    if reduction == "mul":
        result = ms.inplace_scatter_src_reduce(result, 0, places, updates, "multiply")
        return ms.reshape(result, data.shape)
    # Of several writes to one place the last wins, so the extreme one goes last, or else a NaN.
    if reduction == "max":
        order = ms.argsort(updates)
    else:
        order = ms.argsort(~updates if is_exact(updates) else -updates)
    places, updates = ms.index_select(places, 0, order), ms.index_select(updates, 0, order)
    written = ms.reshape(ms.inplace_scatter_src(result, 0, places, updates), data.shape)
    return ms.maximum(data, written) if reduction == "max" else ms.minimum(data, written)


def _means(data: Value, places: Value, updates: Value) -> Value:
    require(data.dtype not in ("bool", *COMPLEXES), f"there is no mean of {data.dtype}")
    wide = "float64" if data.dtype in FLOATS else "uint64" if data.dtype == "uint64" else "int64"
    own, given = as_dtype(data, wide), as_dtype(updates, wide)
    counts = ms.scatter_add_ext(ms.ones_like_ext(own), 0, places, ms.ones_like_ext(given))
    if not is_exact(data):
        return as_dtype(ms.scatter_add_ext(own, 0, places, given) / counts, data.dtype)
    # Quotients and remainders are summed apart, since the sum itself may overflow.
    shares = ms.index_select(counts, 0, places)
    quotients = ms.scatter_add_ext(own // counts, 0, places, given // shares)
    remainders = ms.scatter_add_ext(own % counts, 0, places, given % shares)
    return as_dtype(quotients + remainders // counts, data.dtype)
