"""Padding, resizing and grid sampling."""

from functools import partial
from typing import Any

import torch

from tests.peers.torch.twins import Draw, Twin
from tests.peers.torch.twins.images import each, extents, images, with_dout

aten = torch.ops.aten

MODES = {"bilinear": 0, "nearest": 1}
OUTSIDES = {"zeros": 0, "border": 1, "reflection": 2}


def constant_call(draw: Draw) -> tuple[Any, ...]:
    x = draw.floats(draw.shape(1))
    sizes = x.shape[::-1][: draw.choice(2, 1, 3)]
    padding = [
        amount for size in sizes for amount in (draw.choice(1, 0, 1 - size), draw.choice(2, 0))
    ]
    return x, tuple(padding), draw.number()


def edge_padding(kind: str, rank: int) -> dict[str, Twin]:
    def call(draw: Draw) -> tuple[Any, ...]:
        sizes = extents(draw, rank, 3)
        return images(draw, sizes), tuple(draw.choice(1, 0, 2, -1) for _ in sizes * 2)

    name = f"{kind}_pad{rank}d"
    forward = Twin(call, getattr(torch._C._nn, name))
    backward = Twin(with_dout(forward, lambda *call: call), getattr(aten, f"{name}_backward"))
    return {f"{kind}_pad_{rank}d": forward, f"{kind}_pad_{rank}d_grad": backward}


def upsampling(method: str, rank: int) -> dict[str, Twin]:
    name = f"upsample_{method}{rank}d"

    def call(draw: Draw) -> tuple[Any, ...]:
        x = images(draw, extents(draw, rank, 2), batched=True)
        scales = tuple(draw.choice(2.0, 1.0, 1.5, 2.75, 0.5) for _ in range(rank))
        target = draw.choice((None, scales), (each(rank, partial(draw.integer, 1, 7)), None))
        return x, *target, *([] if method == "nearest" else [draw.flag()])

    def resize(x: Any, output_size: Any, scales: Any, *corners: bool) -> Any:
        return getattr(torch._C._nn, name)(x, output_size, *corners, scales)

    def unresize(dy: Any, input_size: Any, _: Any, scales: Any, *corners: bool) -> Any:
        backward = getattr(aten, f"{name}_backward")
        return backward(dy, dy.shape[2:], input_size, *corners, *(scales or ()))

    forward = Twin(call, resize)
    gradient_call = with_dout(forward, lambda dy, x, *options: (dy, x.shape, *options))
    return {name: forward, f"{name}_grad": Twin(gradient_call, unresize)}


def grid_sampling(rank: int) -> dict[str, Twin]:
    name = f"grid_sampler_{rank}d"

    def call(draw: Draw) -> tuple[Any, ...]:
        x, reach = images(draw, extents(draw, rank), batched=True), draw.choice(1.0, 1.5, 5.0)
        grid = draw.floats((len(x), *extents(draw, rank), rank), -reach, reach)
        # PyTorch rounds pixel coordinates to float32. For odd multiples of 1/4096 that is exact.
        grid = ((grid * 2048) // 1 + 0.5) / 2048
        return x, grid, draw.choice(*MODES, "bilinear"), draw.choice(*OUTSIDES), draw.flag()

    def sample(x: Any, grid: Any, mode: str, outside: str, corners: bool) -> Any:
        return getattr(torch, name)(x, grid, MODES[mode], OUTSIDES[outside], corners)

    def unsample(grad: Any, x: Any, grid: Any, mode: str, outside: str, corners: bool) -> Any:
        backward = getattr(aten, f"{name}_backward")
        return backward(grad, x, grid, MODES[mode], OUTSIDES[outside], corners, [True, True])

    forward = Twin(call, sample)
    return {name: forward, f"{name}_grad": Twin(with_dout(forward, lambda *call: call), unsample)}


TWINS = {"constant_pad_nd": Twin(constant_call, torch.constant_pad_nd)}
for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    TWINS |= edge_padding("reflection", _rank) | edge_padding("replication", _rank)
    TWINS |= upsampling("nearest", _rank) | upsampling(_linear, _rank)
TWINS |= upsampling("bicubic", 2) | grid_sampling(2) | grid_sampling(3)
