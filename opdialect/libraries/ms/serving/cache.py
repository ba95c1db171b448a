"""Updates of the cache of keys and values."""

from typing import Annotated, Literal, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.libraries.ms.base import IndexTensor, ms
from opdialect.libraries.ms.rules import existing_axis, require_shape, with_size

Starts: TypeAlias = Annotated[IndexTensor, Constraint(ranks=(1,))]


@ms.operator(
    results="out",
    inplace="var",
    class_name="KVCacheScatterUpdate",
    dtype_groups=[("var", "updates"), ("indices",)],
)
def kv_cache_scatter_update(
    var: Tensor,
    indices: Starts,
    updates: Tensor,
    axis: int,
    reduce: Literal["none", "update"] = "none",
) -> Tensor:
    """Writes `updates[b]` into `var[b]`, from position `indices[b]` on along `axis`.

    Both values of `reduce` mean that the old elements are replaced.
    """
    along = existing_axis(axis, var.ndim, "axis")
    require(along > 0, "'axis' must not be the batch dimension")
    require(updates.ndim == var.ndim, f"'updates' must have rank {var.ndim}, got {updates.ndim}")
    length = updates.shape[along]
    require_shape(updates, with_size(var.shape, along, length), "updates")
    require(length <= var.shape[along], f"'updates' is longer than 'var' along 'axis': {length}")
    require_shape(indices, var.shape[:1], "indices")
    return var
