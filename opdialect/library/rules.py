"""Pieces of shape rules that several families share."""

from opdialect import require


def axis_of(dim: int, rank: int, name: str) -> int:
    """`dim` counted from the front. A scalar takes 0 and -1, as if it had one dimension."""
    bound = max(rank, 1)
    require(-bound <= dim < bound, f"'{name}' must be in [{-bound}, {bound}), got {dim}")
    return dim + bound if dim < 0 else dim


def axes_of(dims: tuple[int, ...], rank: int, name: str) -> list[int]:
    axes = [axis_of(dim, rank, name) for dim in dims]
    require(len(set(axes)) == len(axes), f"'{name}' repeats a dimension: {dims}")
    return axes
