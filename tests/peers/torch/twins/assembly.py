"""Twins of the operators that join, repeat, shift or blank out parts of tensors."""

from typing import Any

import torch

from . import Draw, Twin
from .views import Call, some_axes, with_axis


def resized(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return tuple(size if at == axis % len(shape) else n for at, n in enumerate(shape))


def _concat(draw: Draw) -> Call:
    first, axis = with_axis(draw)
    others = [resized(first.shape, axis, draw.size(512, 0)) for _ in range(draw.choice(1, 0, 2))]
    return [first, *map(draw.floats, others)], axis


def _stack(draw: Draw) -> Call:
    shape = draw.shape()
    tensors = [draw.floats(shape) for _ in range(draw.choice(2, 1, 3))]
    return tensors, draw.choice(0, draw.axis(len(shape) + 1))


def _repeat_int(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    return input, draw.choice(2, 0, 1, 3), draw.choice(dim, None)


def _repeat_tensor(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    dim = draw.choice(dim, None)
    count = input.size if dim is None else input.shape[dim]
    return input, draw.ints(draw.choice((count,), (count,), (1,), ()), 0, 3), dim


def _runs(draw: Draw) -> Call:
    shape = draw.shape(1)
    dim = draw.axis(len(shape))
    repeats = draw.ints((shape[dim] + 1,), 0, 3)
    return draw.floats(resized(shape, dim, int(repeats.sum()))), repeats, dim


def _sum_runs(grad: Any, repeats: Any, dim: int) -> Any:
    sums = grad.new_zeros(resized(grad.shape, dim, len(repeats)))
    return sums.index_add_(dim, torch.repeat_interleave(repeats), grad)


def _flip(draw: Draw) -> Call:
    input = draw.floats(draw.shape(1))
    return input, some_axes(draw, input.ndim)


def _roll(draw: Draw) -> Call:
    input, axes = _flip(draw)
    shifts = tuple(draw.integer(-5, 5) for _ in axes)
    return input, *draw.choice((shifts, axes), (shifts[:1], None))


def _triangle(draw: Draw) -> Call:
    return draw.floats(draw.shape(2)), draw.choice(0, draw.integer(-5, 5))


def _slice_scatter(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    start, end, step = draw.choice(0, 1, -2), draw.choice(9, -1, 1), draw.choice(1, 2)
    kept = len(range(input.shape[dim])[start:end:step])
    return input, draw.floats(resized(input.shape, dim, kept)), dim, start, end, step


def _select_scatter(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    index = draw.axis(input.shape[dim])
    return input, draw.floats(input.take(index, dim).shape), dim, index


TWINS = {
    "slice_scatter": Twin(_slice_scatter, torch.slice_scatter),
    "select_scatter": Twin(_select_scatter, torch.select_scatter),
    "concat": Twin(_concat, torch.cat),
    "stack_ext": Twin(_stack, torch.stack),
    "tile": Twin(
        lambda d: (d.floats(), d.choice((2, 2), (3,), (1,), (2, 1, 2), (0, 2))), torch.tile
    ),
    "repeat_interleave_int": Twin(_repeat_int, torch.repeat_interleave),
    "repeat_interleave_tensor": Twin(_repeat_tensor, torch.repeat_interleave),
    "repeat_interleave_grad": Twin(_runs, _sum_runs),
    "reverse_v2": Twin(_flip, torch.flip),
    "roll": Twin(_roll, lambda x, shifts, axes: x.roll(shifts, axes or ())),
    "tril_ext": Twin(_triangle, torch.tril),
    "triu": Twin(_triangle, torch.triu),
}
