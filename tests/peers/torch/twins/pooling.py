"""Pooling and unpooling."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import opdialect
from tests.peers.torch.twins import Draw, Twin, to_torch
from tests.peers.torch.twins.images import each, extents, images, with_dout

aten = torch.ops.aten


def pooling(draw: Draw, rank: int, batched: bool = False, gap: int = 1) -> tuple[Any, ...]:
    """An image, a kernel, a stride and a padding."""
    kernel, stride = (each(rank, partial(draw.choice, 2, 1, 3)) for _ in range(2))
    padding = tuple(draw.choice(0, size // 2) for size in kernel)
    sizes = tuple(max(n, gap * k) for n, k in zip(extents(draw, rank, 2), kernel, strict=True))
    return images(draw, sizes, batched), kernel, stride, padding


def averaging(draw: Draw, rank: int) -> tuple[Any, ...]:
    return *pooling(draw, rank), draw.flag(), not draw.flag()


def maximising(draw: Draw) -> tuple[Any, ...]:
    gap = draw.choice(1, 2)
    return *pooling(draw, 2, True, gap), (gap, 1), draw.flag()


def with_winners(name: str) -> Any:
    """Calls of the gradient of the maximum pooling `name`."""

    def call(draw: Draw) -> tuple[Any, ...]:
        x, *window = arguments = maximising(draw)
        maxima, winners = getattr(opdialect.load("ms").stubs(), name)(*arguments)
        return x, draw.floats(maxima.shape), winners, *window

    return call


def max_backward(x: Any, grad: Any, indices: Any, *window: Any) -> Any:
    return aten.max_pool2d_with_indices_backward(grad, x, *window, indices)


def mask_backward(x: Any, grad: Any, _: Any, *window: Any) -> Any:
    return max_backward(x, grad, aten.max_pool2d_with_indices(x, *window)[1], *window)


def unpooling(draw: Draw) -> tuple[Any, ...]:
    image, kernel, _, _ = pooling(draw, 2)
    maxima, indices = map(np.asarray, aten.max_pool2d_with_indices(to_torch(image), kernel))
    return maxima, indices, kernel, draw.choice(None, kernel), (0, 0), image.shape[-2:]


def adaptive(rank: int, twin: Any) -> Twin:
    def call(draw: Draw) -> tuple[Any, ...]:
        counts = each(rank, partial(draw.choice, 3, 1, 1, 2, 7))
        return images(draw, extents(draw, rank, 2)), counts if rank > 1 else counts[0]

    return Twin(call, twin)


def adaptive_backward(forward: Twin, twin: Any) -> Twin:
    return Twin(with_dout(forward, lambda dout, input, _: (dout, input)), twin)


_average = Twin(lambda draw: (*averaging(draw, 2), draw.choice(None, 3)), functional.avg_pool2d)
_adaptive2d = adaptive(2, functional.adaptive_avg_pool2d)
_adaptive3d = adaptive(3, functional.adaptive_avg_pool3d)

TWINS = {
    "avg_pool1d": Twin(partial(averaging, rank=1), functional.avg_pool1d),
    "avg_pool2d": _average,
    "avg_pool2d_grad": Twin(with_dout(_average, lambda *call: call), aten.avg_pool2d_backward),
    "adaptive_avg_pool1d": adaptive(1, functional.adaptive_avg_pool1d),
    "adaptive_avg_pool2d_ext": _adaptive2d,
    "adaptive_avg_pool3d_ext": _adaptive3d,
    "adaptive_avg_pool2d_grad_ext": adaptive_backward(
        _adaptive2d, aten._adaptive_avg_pool2d_backward
    ),
    "adaptive_avg_pool3d_grad_ext": adaptive_backward(
        _adaptive3d, aten._adaptive_avg_pool3d_backward
    ),
    "max_pool_with_indices": Twin(maximising, functional.max_pool2d_with_indices),
    "max_pool_with_mask": Twin(maximising, lambda *call: (torch.max_pool2d(*call), None)),
    "max_pool_grad_with_indices": Twin(with_winners("max_pool_with_indices"), max_backward),
    "max_pool_grad_with_mask": Twin(with_winners("max_pool_with_mask"), mask_backward),
    "max_unpool2d_ext": Twin(unpooling, functional.max_unpool2d),
}
