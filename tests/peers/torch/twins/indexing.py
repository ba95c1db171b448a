"""Twins of the operators that read the elements named by indices or masks."""

from typing import Any

import torch

from . import Draw, Twin
from .assembly import resized
from .views import Call, with_axis


def gathering(draw: Draw) -> Call:
    """An input, a dimension and an index, which may name a place several times."""
    input, dim = with_axis(draw)
    shape = tuple(draw.choice(size, draw.integer(1, size)) for size in input.shape)
    index = draw.ints(resized(shape, dim, draw.size(512)), 0, input.shape[dim] - 1)
    return input, dim, index


def selection(draw: Draw) -> Call:
    input, dim = with_axis(draw)
    return input, dim, draw.ints((draw.size(512),), 0, input.shape[dim] - 1)


def subscripted(draw: Draw) -> Call:
    input, common = draw.floats(draw.shape(1)), draw.choice((draw.size(512),), draw.shape(0, 2))
    covered = input.shape[: draw.choice(1, draw.integer(1, input.ndim))]
    integers = tuple(draw.ints(draw.narrowed(common), -size, size - 1) for size in covered)
    return input, draw.choice(integers, integers, (draw.bools(covered),))


def _gather_grad(draw: Draw) -> Call:
    input, dim, index = gathering(draw)
    return input, dim, index, draw.floats(index.shape)


def _masked(draw: Draw) -> Call:
    shape = draw.shape()
    return draw.floats(draw.narrowed(shape)), draw.bools(draw.narrowed(shape))


def _masked_grad(draw: Draw) -> Call:
    input = draw.floats()
    mask = draw.bools(input.shape)
    return input, mask, draw.floats((int(mask.sum()),))


def _embedding(draw: Draw) -> Call:
    weight = draw.floats(draw.shape(2, 2))
    input = draw.ints(draw.choice((draw.size(512),), draw.shape(0, 2)), 0, len(weight) - 1)
    return input, weight


def _embedding_grad(draw: Draw) -> Call:
    input, weight = _embedding(draw)
    grad = draw.floats((*input.shape, weight.shape[1]))
    return grad, input, len(weight), draw.choice(None, 0), draw.flag()


def _table_gradient(grad: Any, input: Any, rows: int, padding: int | None, scale: bool) -> Any:
    backward = torch.ops.aten.embedding_dense_backward
    return backward(grad, input, rows, -1 if padding is None else padding, scale)


TWINS = {
    "gather_d": Twin(gathering, torch.gather),
    "gather_d_grad_v2": Twin(
        _gather_grad, lambda x, *rest: torch.zeros_like(x).scatter_add_(*rest)
    ),
    "index_select": Twin(selection, torch.index_select),
    "index": Twin(subscripted, torch.Tensor.__getitem__),
    "inner_index": Twin(subscripted, torch.Tensor.__getitem__),
    "masked_select": Twin(_masked, torch.masked_select),
    "masked_select_grad": Twin(
        _masked_grad, lambda x, mask, grad: torch.zeros_like(x).masked_scatter_(mask, grad)
    ),
    "non_zero": Twin(lambda draw: (draw.bools(),), torch.nonzero),
    "inner_non_zero": Twin(lambda draw: (draw.bools(),), lambda x: x.nonzero().T),
    "non_zero_ext": Twin(lambda draw: (draw.bools(),), lambda x: x.nonzero(as_tuple=True)),
    "embedding": Twin(_embedding, torch.nn.functional.embedding),
    "embedding_dense_backward": Twin(_embedding_grad, _table_gradient),
}
