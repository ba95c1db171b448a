"""Twins of variances, vector norms and histograms."""

import math
from collections.abc import Callable
from typing import Any

import torch

from . import Draw, Twin
from .reduction import reduction
from .views import Call, some_axes


def _spread(draw: Draw) -> Call:
    input = draw.floats(tuple(max(size, 2) for size in draw.shape(1)))
    return input, draw.choice(some_axes(draw, input.ndim), None), draw.choice(1, 0), draw.flag()


def _spread_twin(function: Callable[..., Any]) -> Twin:
    return Twin(_spread, lambda x, dim, less, keep: function(x, dim, correction=less, keepdim=keep))


def _norm(draw: Draw) -> Call:
    input, dim, keepdim = reduction(draw)
    return input, draw.choice(2.0, 1.0, 3.0, 0.0, 0.5, -1.5, math.inf, -math.inf), dim, keepdim


def _histogram(draw: Draw) -> Call:
    return draw.floats(), draw.choice(100, 1, 5), *draw.choice((-1, 1.5), (0, 0))


def _bincount(draw: Draw) -> Call:
    shape = draw.shape(1, 1)
    return draw.ints(shape, 0, 5), draw.choice(None, draw.floats(shape)), draw.choice(0, 8)


TWINS = {
    "var": _spread_twin(torch.var),
    "std": _spread_twin(torch.std),
    "var_mean": _spread_twin(torch.var_mean),
    "std_mean": _spread_twin(torch.std_mean),
    "norm": Twin(_norm, torch.linalg.vector_norm),
    "linalg_vector_norm": Twin(_norm, torch.linalg.vector_norm),
    "histc_ext": Twin(_histogram, torch.histc, torch_gradient=False),
    "bincount_ext": Twin(_bincount, torch.bincount, torch_gradient=False),
}
