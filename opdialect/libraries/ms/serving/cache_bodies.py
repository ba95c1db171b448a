"""Updates of the cache of keys and values."""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import along, positions
from opdialect.libraries.ms.serving.bodies import unwrapped


@op.kv_cache_scatter_update.body
def _(var: Value, indices: Value, updates: Value, axis: int) -> Value:
    starts = along(unwrapped(indices, var.shape[axis]), 0, var.ndim)
    places = starts + along(positions(updates.shape[axis]), axis, var.ndim)
    return op.inplace_scatter_src(var, axis, op.broadcast_to(places, updates.shape), updates)
