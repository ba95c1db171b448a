"""Twins of the operators that make a tensor from a shape and a few numbers."""

from collections.abc import Callable
from typing import Any

import torch

from . import Draw, Twin
from .views import Call


def _dtype(draw: Draw) -> str | None:
    return draw.choice(None, "float64", "int32", "bool")


def _typed(function: Callable[..., Any]) -> Callable[..., Any]:
    """The last argument is the name of a dtype, or None."""
    return lambda *given: function(*given[:-1], dtype=given[-1] and getattr(torch, given[-1]))


def _shaped(draw: Draw) -> Call:
    return draw.shape(), _dtype(draw)


def _like(draw: Draw) -> Call:
    return draw.floats(), _dtype(draw)


def _new(draw: Draw) -> Call:
    return draw.floats((2,)), *_shaped(draw)


def _fill(draw: Draw) -> Call:
    return draw.choice(draw.number(), draw.integer(-9, 9), True), _dtype(draw)


def _arange(draw: Draw) -> Call:
    start, step = draw.choice(0, -3, 0.5), draw.choice(1, -2, 3, 0.75)
    end = start + step * draw.size(512**2, 0, 16) + draw.choice(0, 1 if step > 0 else -1)
    return start, end, step, draw.choice(None, "float64")


def _lin_space(draw: Draw) -> Call:
    return draw.number(), draw.number(), draw.size(512**2, 1, 16), draw.dtype


def _one_hot(draw: Draw) -> Call:
    classes = draw.ints(draw.shape(), 0, 3)
    axis = draw.choice(-1, draw.integer(0, classes.ndim))
    return classes, draw.choice(4, 6, -1), draw.floats(()), draw.floats(()), axis


def _hot(classes: Any, count: int, on: Any, off: Any, axis: int) -> Any:
    return torch.where(torch.nn.functional.one_hot(classes, count) == 1, on, off).movedim(-1, axis)


TWINS = {
    "zeros": Twin(_shaped, _typed(torch.zeros)),
    "ones": Twin(_shaped, _typed(torch.ones)),
    "zeros_like_ext": Twin(_like, _typed(torch.zeros_like)),
    "ones_like_ext": Twin(_like, _typed(torch.ones_like)),
    "new_zeros": Twin(_new, _typed(torch.Tensor.new_zeros)),
    "new_ones": Twin(_new, _typed(torch.Tensor.new_ones)),
    "full_like": Twin(
        lambda draw: (draw.floats(), *_fill(draw)),
        _typed(lambda x, value, dtype: torch.full(x.shape, value, dtype=dtype)),
    ),
    "fill_scalar": Twin(lambda draw: (draw.shape(), *_fill(draw)), _typed(torch.full)),
    "fill_tensor": Twin(
        lambda draw: (draw.shape(), draw.floats(())), lambda size, value: value.expand(size).clone()
    ),
    "tuple_to_tensor": Twin(lambda d: (d.shape(), d.dtype), _typed(torch.tensor)),
    "eye": Twin(lambda d: (d.size(512, 0), d.size(512, 0), d.dtype), _typed(torch.eye)),
    "arange": Twin(_arange, _typed(torch.arange)),
    "lin_space_ext": Twin(_lin_space, _typed(torch.linspace)),
    "one_hot_ext": Twin(_one_hot, _hot),
}
