"""What the families that work on images share."""

from collections.abc import Callable
from typing import Any

from tests.peers.torch.twins import Draw, Shape, Twin, to_torch

_LARGE_SIDES = {1: 4096, 2: 64, 3: 16}


def extents(draw: Draw, rank: int, low: int = 1) -> Shape:
    return tuple(draw.size(_LARGE_SIDES[rank], low, low + 3) for _ in range(rank))


def images(draw: Draw, sizes: Shape, batched: bool = False) -> Any:
    """With about 2 ** 18 elements at the large size, and one or two planes at the small one."""
    batch = (draw.size(4, 1, 2),) if batched or not draw.flag() else ()
    return draw.floats((*batch, draw.size(16, 1, 2), *sizes))


def each(rank: int, make: Callable[[], int]) -> Shape:
    return tuple(make() for _ in range(rank))


def with_dout(forward: Twin, arrange: Callable[..., tuple[Any, ...]]) -> Callable[[Draw], Any]:
    """Calls of a gradient operator. `arrange` takes a `dout`, then the forward arguments."""

    def call(draw: Draw) -> tuple[Any, ...]:
        assert forward.torch is not None
        arguments = forward.call(draw)
        result = forward.torch(*to_torch(arguments))
        result = result[0] if isinstance(result, tuple) else result
        return arrange(draw.floats(tuple(result.shape)), *arguments)

    return call
