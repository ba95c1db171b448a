"""Choosing, limiting, blending and overwriting elements."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tests.peers.torch.twins import Draw, Twin
from tests.peers.torch.twins.arithmetic import pair


def _three(draw: Draw, third: Callable[..., Any]) -> tuple[Any, Any, Any]:
    left, right = pair(draw)
    return left, right, third(draw.narrowed(np.broadcast_shapes(left.shape, right.shape)))


def _choice(draw: Draw) -> tuple[Any, ...]:
    return _three(draw, draw.bools)[::-1]


def _masking(draw: Draw) -> tuple[Any, Any, Any]:
    shape = draw.shape()
    return draw.floats(shape), draw.bools(draw.narrowed(shape)), draw.floats(())


def _some_bounds(draw: Draw, low: Any, high: Any) -> tuple[Any, Any]:
    return draw.choice((low, high), (low, None), (None, high))


def _number_bounds(draw: Draw) -> tuple[Any, ...]:
    return draw.floats(), *_some_bounds(draw, draw.choice(-0.5, -1, 1.25), draw.choice(0.75, 1))


def _tensor_bounds(draw: Draw) -> tuple[Any, ...]:
    shape = draw.shape()
    low, high = draw.floats(draw.narrowed(shape), high=1), draw.floats(draw.narrowed(shape), -1)
    return draw.floats(shape), *_some_bounds(draw, low, high)


def _with_holes(draw: Draw) -> tuple[Any, ...]:
    input = draw.floats()
    for hole in (np.nan, np.inf, -np.inf):
        input[draw.ints(input.shape, 0, 7) == 0] = hole
    return input, draw.choice(None, 0.5), 3.0, -4.0


TWINS = {
    "select": Twin(_choice, torch.where),
    "select_v2": Twin(_choice, torch.where),
    "masked_fill": Twin(_masking, torch.masked_fill),
    "inplace_masked_fill_tensor": Twin(_masking, Tensor.masked_fill_),
    "inplace_masked_fill_scalar": Twin(
        lambda draw: (*_masking(draw)[:2], draw.number()), Tensor.masked_fill_
    ),
    "inplace_fill_scalar": Twin(lambda draw: (draw.floats(), draw.number()), Tensor.fill_),
    "inplace_fill_tensor": Twin(lambda draw: (draw.floats(), draw.floats(())), Tensor.fill_),
    "inplace_zero": Twin(lambda draw: (draw.floats(),), Tensor.zero_),
    "inplace_copy": Twin(lambda draw: pair(draw, in_place=True), Tensor.copy_),
    "clamp_scalar": Twin(_number_bounds, torch.clamp),
    "inplace_clamp_scalar": Twin(_number_bounds, Tensor.clamp_),
    "clamp_tensor": Twin(_tensor_bounds, torch.clamp),
    "inplace_clamp_tensor": Twin(_tensor_bounds, Tensor.clamp_),
    "nan_to_num": Twin(_with_holes, torch.nan_to_num),
    "lerp": Twin(lambda draw: _three(draw, draw.floats), torch.lerp),
    "lerp_scalar": Twin(lambda draw: (*pair(draw), draw.number(0, 1)), torch.lerp),
}
