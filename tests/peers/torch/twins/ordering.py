"""Twins of extremes, medians, sorting, searching and distinct elements."""

from typing import Any

import numpy as np
import torch

from . import Draw, Twin
from .reduction import over_axes, reduction
from .views import Call, with_axis


def _floats_or_ties(draw: Draw, min_rank: int = 0) -> Any:
    shape = draw.shape(min_rank)
    return draw.choice(draw.floats(shape), draw.ints(shape, 0, 2))


def _along(draw: Draw, min_rank: int = 0) -> Call:
    input = _floats_or_ties(draw, min_rank)
    return input, draw.axis(input.ndim)


def _flagged(draw: Draw) -> Call:
    return *_along(draw), draw.flag()


def _position(draw: Draw) -> Call:
    input, dim, keepdim = _flagged(draw)
    return input, *draw.choice((dim, keepdim), (None, False))


def _topk(draw: Draw) -> Call:
    input, dim = draw.choice(with_axis(draw), (draw.floats((70,)), 0))
    return input, draw.choice(2, 1, 0) % (input.shape[dim] + 1), dim, not draw.flag()


def _search(draw: Draw) -> Call:
    rows = draw.floats(draw.shape(1)).round()
    values = draw.floats((*rows.shape[:-1], draw.size(512))).round()
    rows, sorter = draw.choice((np.sort(rows), None), (rows, rows.argsort()))
    return rows, values, sorter, "int64", draw.flag()


def _consecutive(draw: Draw) -> Call:
    input, dim = _along(draw, 1)
    return input, True, True, draw.choice(None, dim)


def _unique_dim(draw: Draw) -> Call:
    input, dim = _along(draw, 1)
    return input, True, True, dim


TWINS = {
    "max": Twin(lambda draw: (draw.floats(),), torch.max),
    "min": Twin(lambda draw: (draw.floats(),), torch.min),
    "median_ext": Twin(lambda draw: (draw.floats(),), torch.median),
    "reduce_max": Twin(lambda draw: over_axes(reduction(draw)), torch.amax),
    "reduce_min": Twin(lambda draw: over_axes(reduction(draw)), torch.amin),
    "argmax_ext": Twin(_position, torch.argmax),
    "argmin_ext": Twin(_position, torch.argmin),
    "max_dim": Twin(_flagged, torch.max),
    "min_dim": Twin(_flagged, torch.min),
    "median_dim": Twin(_flagged, torch.median),
    "argmax_with_value": Twin(_flagged, lambda *given: torch.max(*given)[::-1]),
    "argmin_with_value": Twin(_flagged, lambda *given: torch.min(*given)[::-1]),
    "cummax": Twin(lambda draw: _along(draw, 1), torch.cummax),
    "cummin_ext": Twin(lambda draw: _along(draw, 1), torch.cummin),
    "sort_ext": Twin(_flagged, lambda x, dim, down: x.sort(dim=dim, descending=down, stable=True)),
    "argsort": Twin(
        _flagged, lambda x, dim, down: x.argsort(dim=dim, descending=down, stable=True)
    ),
    "topk_ext": Twin(_topk, torch.topk),
    "searchsorted": Twin(
        _search,
        lambda rows, x, sorter, _, right: torch.searchsorted(rows, x, right=right, sorter=sorter),
    ),
    "unique2": Twin(
        lambda draw: (_floats_or_ties(draw), True, True, True), torch.unique, torch_gradient=False
    ),
    "unique_dim": Twin(
        _unique_dim, lambda x, _, __, dim: x.unique(True, True, True, dim), torch_gradient=False
    ),
    "unique_consecutive": Twin(_consecutive, torch.unique_consecutive, torch_gradient=False),
}
