"""Primitives that read the elements which a tensor names."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from opdialect.transforms.lower_linalg.calculations import Calculation
from opdialect.transforms.lower_linalg.conversions import convert
from opdialect.transforms.lower_linalg.emitter import INDEX, CannotLower
from opdialect.transforms.lower_linalg.forms.ordering import first_where
from opdialect.transforms.lower_linalg.forms.positions import checked_positions
from opdialect.transforms.lower_linalg.forms.reductions import scanned, total
from opdialect.transforms.lower_linalg.reshaping import flattened, replaced, reshaped
from opdialect.transforms.lower_linalg.scalars import Int, Number, Scalar, maximum, product, select
from opdialect.transforms.lower_linalg.tensors import (
    Access,
    Shape,
    Tensor,
    as_dtype,
    empty,
    generic,
    mapped,
    pointwise,
    size_from_data,
    tabulate,
    turn,
    turns,
    whole,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers


def taken(
    source: Tensor,
    axis: int,
    index: Tensor,
    position_of: Callable[[Scalar], Any] = lambda named: convert(named, INDEX),
) -> Tensor:
    """The slices along `axis` that `index` names. Its dimensions take the place of that one."""
    emit, shape = source.emit, replaced(source.shape, axis, *index.shape)
    loops = range(axis, axis + index.rank)

    def element(named: Scalar, _: Scalar) -> Number:
        position = turns(emit, len(shape))
        return source[(*position[: loops.start], position_of(named), *position[loops.stop :])]

    target = whole(empty(emit, shape, source.dtype))
    return generic(len(shape), [Access(index, tuple(loops))], target, element)


@lowers("index_select")
def _index_select(use: Use, input: Tensor, dim: int, index: Tensor) -> Tensor:
    source = input if input.rank else flattened(input)
    axis = dim % source.rank
    position_of = checked_positions(index, source.shape[axis], "index")
    return reshaped(taken(source, axis, index, position_of), use.shape)


@lowers("embedding")
def _embedding(use: Use, input: Tensor, weight: Tensor, max_norm: float | None) -> Tensor:
    if max_norm is not None:
        raise CannotLower("with 'max_norm' it writes 'weight'")
    return taken(weight, 0, input, checked_positions(input, weight.shape[0], "input"))


@lowers("gather_d")
def _gather(use: Use, x: Tensor, dim: int, index: Tensor) -> Tensor:
    source, named = (each if each.rank else flattened(each) for each in (x, index))
    axis = dim % source.rank
    position_of = checked_positions(named, source.shape[axis], "index")

    def element(at: Scalar) -> Number:
        return source[replaced(turns(use.emit, source.rank), axis, position_of(at))]

    return reshaped(mapped(named, use.dtype, element), use.shape)


def runs_of(lengths: Tensor, count: "Int | None" = None) -> Tensor:
    """Each position of a vector of int64, as often as its element says. `count` is their sum."""
    emit, ends = lengths.emit, scanned(lengths, 0, operator.add)
    count = size_from_data(total(lengths, [0], "int64")) if count is None else count

    def run_of(at: Scalar) -> Number:
        return first_where(
            emit, maximum(ends.size - 1, 0), lambda x: ends[x] > convert(at, "int64")
        )

    return tabulate(emit, (count,), "int64", run_of)


def true_places(flags: Tensor) -> Tensor:
    """The places in row-major order of the elements that are not zero."""
    return runs_of(as_dtype(as_dtype(flattened(flags), "bool"), "int64"))


def _coordinate(place: Scalar, shape: Shape, axis: int) -> Any:
    stride, size = maximum(product(shape[axis + 1 :]), 1), maximum(shape[axis], 1)
    return convert(place, "uint64") // convert(stride, "uint64") % convert(size, "uint64")


@lowers("non_zero")
def _non_zero(use: Use, input: Tensor) -> Tensor:
    def coordinate(place: Scalar) -> Number:
        found: Number = 0
        for axis in range(input.rank):
            found = select(turn(use.emit, 1) >= axis, _coordinate(place, input.shape, axis), found)
        return found

    places = true_places(input)
    column = reshaped(places, (places.size, 1))
    return pointwise(use.emit, (places.size, input.rank), "int64", [column], coordinate)


class Subscripts(NamedTuple):
    """NumPy's advanced subscripts, over the leading dimensions of a tensor."""

    tensors: Sequence[Tensor]
    """Of integers, one for each of those dimensions."""
    shape: Shape
    """To which they broadcast."""
    checked: Sequence[Callable[[Scalar], Any]]

    @classmethod
    def of(cls, source: Tensor, indices: Sequence[Tensor]) -> "Subscripts":
        tensors: list[Tensor] = []
        for index in indices:
            if index.dtype not in ("bool", "uint8"):
                tensors.append(index)
                continue
            places = true_places(index)
            for axis in range(index.rank):
                coordinate = partial(_coordinate, shape=index.shape, axis=axis)
                tensors.append(mapped(places, "int64", coordinate))
        broadcast = partial(Calculation(source.emit).broadcast, None)
        shape = reduce(broadcast, [each.shape for each in tensors])
        sizes = zip(tensors, source.shape, strict=False)
        return cls(tensors, shape, [checked_positions(*pair, "indices") for pair in sizes])

    def position(self, elements: Sequence[Scalar]) -> list[Any]:
        return [checked(each) for checked, each in zip(self.checked, elements, strict=True)]


@lowers("index")
def _index(use: Use, input: Tensor, indices: Sequence[Tensor]) -> Tensor:
    subscripts = Subscripts.of(input, indices)
    rest = input.shape[len(subscripts.tensors) :]
    shape = subscripts.shape + rest

    def element(*named: Scalar) -> Number:
        within = turns(use.emit, len(shape))[len(subscripts.shape) :]
        return input[(*subscripts.position(named), *within)]

    columns = [reshaped(each, each.shape + (1,) * len(rest)) for each in subscripts.tensors]
    return pointwise(use.emit, shape, use.dtype, columns, element)
