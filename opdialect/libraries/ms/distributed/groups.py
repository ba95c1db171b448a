"""The argument types and the pieces of shape rules that collectives share.

A group has `rank_size` processes, numbered from 0. `rank_id` is the number of the calling one.
"""

from typing import Any

from opdialect.api import Tensor, require
from opdialect.libraries.ms.base import INTERNAL, Sizes
from opdialect.libraries.ms.rules import require_type, size_along

COLLECTIVE: dict[str, Any] = {"collective": True, **INTERNAL}


def placeholder(dtype: str = "float32") -> Tensor:
    """The result of a collective that has nothing to return. Its value means nothing."""
    return Tensor((), dtype)


def require_reduction(op_type: str) -> None:
    require(
        op_type in ("sum", "prod", "min", "max"),
        f"'op_type' must be sum, prod, min or max, got {op_type}",
    )


def is_root(root: int, name: str, rank_id: int, rank_size: int) -> bool:
    """Whether the caller is the process `root`, which collects the parts or hands them out."""
    require(root < rank_size, f"'{name}' must be below 'rank_size', {rank_size}, got {root}")
    require(rank_id < rank_size, f"'rank_id' must be below 'rank_size', {rank_size}, got {rank_id}")
    return root == rank_id


def require_one_each(count: int, name: str, rank_size: int) -> None:
    require(
        count == rank_size,
        f"'{name}' must have an entry for each process, {rank_size} in all, got {count}",
    )


def require_parts(parts: tuple[Tensor, ...], name: str, model: Tensor, rank_size: int) -> None:
    """There is one for each process, with the shape and the dtype of `model`."""
    require_one_each(len(parts), name, rank_size)
    for part in parts:
        require_type(part, model.shape, model.dtype, name)


def gathered(input: Tensor, rank_size: int) -> Tensor:
    """The inputs of all processes, joined along the first dimension."""
    return Tensor((size_along(input.shape, 0) * rank_size, *input.shape[1:]), input.dtype)


def scattered(input: Tensor, rank_size: int) -> Tensor:
    """One process's share of the first dimension."""
    require(input.ndim > 0, "'input' must not be a scalar")
    rows = input.shape[0]
    require(rows % rank_size == 0, f"{rank_size} processes cannot share {rows} rows of 'input'")
    return Tensor((rows // rank_size, *input.shape[1:]), input.dtype)


def exchanged(input: Tensor, sent: Sizes, received: Sizes, rank_size: int, is_even: bool) -> Tensor:
    """All that a process receives, end to end. MindSpore makes that a scalar if it is nothing."""
    require_one_each(len(sent), "send_numel_list", rank_size)
    require_one_each(len(received), "recv_numel_list", rank_size)
    require(
        sum(sent) <= input.size,
        f"'send_numel_list' adds up to {sum(sent)}, but 'input' has {input.size} elements",
    )
    if is_even:
        _require_even_split(input, (*sent, *received), rank_size)
    count = sum(received)
    return Tensor((count,) if count > 0 else (), input.dtype)


def _require_even_split(input: Tensor, counts: Sizes, rank_size: int) -> None:
    """An even exchange ignores the counts, but they still decide the size of its result."""
    for count in counts:
        require(
            count * rank_size == input.size,
            f"with 'split_sizes_empty', each count must be an equal share of the {input.size} "
            f"elements of 'input', got {count}",
        )
