"""Twins of the operators that write the elements named by indices."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import Draw, Twin
from .assembly import resized
from .indexing import gathering, selection, subscripted
from .views import Call, with_axis


def _with_source(draw: Draw) -> Call:
    input, dim, index = gathering(draw)
    return input, dim, index, draw.floats(index.shape)


def _written_once(draw: Draw) -> Call:
    """PyTorch would give a gradient also to a write that a later one replaces."""
    input, dim = with_axis(draw)
    size = input.shape[dim]
    index = draw.floats(input.shape).argsort(dim).take(range(draw.choice(size, 1)), dim)
    return input, dim, index, draw.floats(index.shape)


def _any_scatter(draw: Draw) -> Call:
    reduce = draw.choice("none", "add", "multiply")
    return *(_written_once if reduce == "none" else _with_source)(draw), reduce


def _with_value(draw: Draw) -> Call:
    return *gathering(draw), draw.number()


def _reducing(call: Callable[[Draw], Call], *choices: str) -> Callable[[Draw], Call]:
    return lambda draw: (*call(draw), draw.choice(*choices))


def _scatter_(input: Any, dim: int, index: Any, src: Any, reduce: str = "none") -> Any:
    if reduce == "none":
        return input.scatter_(dim, index, src)
    if isinstance(src, float):
        src = input.new_full(index.shape, src)
    return input.scatter_reduce_(dim, index, src, "sum" if reduce == "add" else "prod")


def _scatter(input: Any, *rest: Any) -> Any:
    return _scatter_(input.clone(), *rest)


def _index_add(draw: Draw) -> Call:
    input, dim, index = selection(draw)
    source = draw.floats(resized(input.shape, dim, len(index)))
    return input, dim, index, source, draw.choice(1, draw.number())


def _index_add_ext(draw: Draw) -> Call:
    input, dim, index, source, alpha = _index_add(draw)
    return input, index, source, dim, alpha


def _put(draw: Draw) -> Call:
    input, indices = subscripted(draw)
    places = np.arange(input.size).reshape(input.shape)[indices]
    accumulate = draw.flag() or len(np.unique(places)) < places.size
    return input, indices, draw.floats(draw.narrowed(places.shape)), accumulate


TWINS = {
    "scatter": Twin(_any_scatter, _scatter),
    "scatter_value": Twin(_reducing(_with_value, "none", "add", "multiply"), _scatter),
    "scatter_add_ext": Twin(_with_source, torch.scatter_add),
    "inplace_scatter_add": Twin(_with_source, torch.Tensor.scatter_add_),
    "inplace_scatter_src": Twin(_written_once, torch.Tensor.scatter_),
    "inplace_scatter_src_reduce": Twin(_reducing(_with_source, "add", "multiply"), _scatter_),
    "inplace_scatter_value": Twin(_with_value, torch.Tensor.scatter_),
    "inplace_scatter_value_reduce": Twin(_reducing(_with_value, "add", "multiply"), _scatter_),
    "index_fill_scalar": Twin(lambda draw: (*selection(draw), draw.number()), torch.index_fill),
    "index_fill_tensor": Twin(lambda draw: (*selection(draw), draw.floats(())), torch.index_fill),
    "index_add_ext": Twin(
        _index_add_ext, lambda x, index, source, dim, k: x.index_add(dim, index, source, alpha=k)
    ),
    "inplace_index_add": Twin(
        _index_add, lambda x, *rest: x.index_add_(*rest[:-1], alpha=rest[-1])
    ),
    "inplace_index_put": Twin(_put, torch.Tensor.index_put_),
    "inner_inplace_index_put": Twin(_put, torch.Tensor.index_put_),
}
