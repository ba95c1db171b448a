"""Twins of sums, products and truth over dimensions."""

import numpy as np
import torch

from . import Draw, Twin
from .views import Call, some_axes, with_axis


def reduction(draw: Draw) -> Call:
    """An input, some dimensions or None, and whether to keep them."""
    input = draw.floats()
    return input, draw.choice(some_axes(draw, input.ndim) or None, None), draw.flag()


def over_axes(call: Call) -> Call:
    """For the operators that spell all dimensions as ()."""
    input, dims, keepdim = call
    return input, dims or (), keepdim


def _with_nan(draw: Draw) -> Call:
    input, *rest = reduction(draw)
    return np.where(input > 1, np.nan, input).astype(input.dtype), *rest


def _with_zeros(draw: Draw) -> Call:
    input, *rest = reduction(draw)
    return np.asarray(input * (input > -1)), *rest


def _product(draw: Draw) -> Call:
    input, dims, keepdim = _with_zeros(draw)
    return input, dims and dims[0], keepdim and bool(dims)


def _logsumexp(draw: Draw) -> Call:
    input = draw.floats(draw.shape(1))
    return input, some_axes(draw, input.ndim), draw.flag()


TWINS = {
    "sum_ext": Twin(reduction, torch.sum),
    "nansum": Twin(_with_nan, torch.nansum),
    "mean_ext": Twin(reduction, torch.mean),
    "prod_ext": Twin(_product, lambda x, dim, keep: x.prod() if dim is None else x.prod(dim, keep)),
    "logsumexp": Twin(_logsumexp, torch.logsumexp),
    "cumsum_ext": Twin(lambda draw: with_axis(draw, 0), torch.cumsum),
    "count_nonzero": Twin(lambda draw: _with_zeros(draw)[:2], torch.count_nonzero),
    "reduce_all": Twin(_with_zeros, torch.all),
    "reduce_any": Twin(
        lambda draw: over_axes(_with_zeros(draw)), lambda x, d, k: x.any(d or None, k)
    ),
}
