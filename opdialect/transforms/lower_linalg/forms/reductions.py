"""Reductions and scans."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from opdialect.model.dtypes import FLOATS
from opdialect.model.scalars import INTEGER_RANGES
from opdialect.transforms.lower_linalg.conversions import (
    convert,
    summed_dtype,
    widened,
    working_dtype,
)
from opdialect.transforms.lower_linalg.emitter import INDEX
from opdialect.transforms.lower_linalg.loops import refined
from opdialect.transforms.lower_linalg.reshaping import flattened, replaced, reshaped
from opdialect.transforms.lower_linalg.scalars import (
    Number,
    Scalar,
    equal,
    is_nan,
    maximum,
    minimum,
    product,
    select,
)
from opdialect.transforms.lower_linalg.tensors import (
    Access,
    Tensor,
    as_dtype,
    filled,
    generic,
    mapped,
    pointwise,
    reduced,
    tabulate,
    turn,
    whole,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers

Combine = Callable[[Any, Any], Number]

NO_POSITION = 2**63 - 1


def _axes(source: Tensor, dims: Sequence[int] | int | None) -> list[int]:
    """No dimensions stand for all. A scalar has the dimensions 0 and -1, which reduce nothing."""
    dims = (dims,) if isinstance(dims, int) else dims
    return [dim % source.rank for dim in dims] if dims and source.rank else [*range(source.rank)]


def value_range(dtype: str) -> tuple[Any, Any]:
    return (-math.inf, math.inf) if dtype in FLOATS else INTEGER_RANGES[dtype]


def total(source: Tensor, axes: Sequence[int], dtype: str) -> Tensor:
    return reduced(source, axes, dtype, 0, operator.add)


def greatest(source: Tensor, axes: Sequence[int]) -> Tensor:
    return reduced(source, axes, working_dtype(source.dtype), value_range(source.dtype)[0], maximum)


def least(source: Tensor, axes: Sequence[int]) -> Tensor:
    return reduced(source, axes, working_dtype(source.dtype), value_range(source.dtype)[1], minimum)


def _as_result(use: Use, found: Tensor) -> Tensor:
    return reshaped(as_dtype(found, use.dtype), use.shape)


@lowers("sum_ext")
def _sum(use: Use, input: Tensor, dim: Sequence[int] | None) -> Tensor:
    return _as_result(use, total(input, _axes(input, dim), summed_dtype(use.dtype)))


@lowers("mean_ext")
def _mean(use: Use, input: Tensor, dim: Sequence[int] | None) -> Tensor:
    axes = _axes(input, dim)
    count = product(input.shape[axis] for axis in axes)
    sums = total(input, axes, "float64")
    return _as_result(use, mapped(sums, use.dtype, lambda x: x / convert(count, "float64")))


@lowers("prod_ext")
def _product(use: Use, input: Tensor, dim: int | None) -> Tensor:
    dtype = summed_dtype(use.dtype)
    return _as_result(use, reduced(input, _axes(input, dim), dtype, 1, operator.mul))


@lowers("reduce_max")
def _greatest(use: Use, x: Tensor, axis: Sequence[int]) -> Tensor:
    return _as_result(use, greatest(x, _axes(x, axis)))


@lowers("reduce_min")
def _least(use: Use, x: Tensor, axis: Sequence[int]) -> Tensor:
    return _as_result(use, least(x, _axes(x, axis)))


def reaches(element: Scalar, extreme: Scalar) -> Any:
    """NaN is greater than any number."""
    return equal(widened(element), widened(extreme)) | is_nan(widened(element))


@lowers("argmax_ext")
def _argmax(use: Use, input: Tensor, dim: int | None) -> Tensor:
    """Two plain reductions, which engines may split and vectorise as they like."""
    source = flattened(input) if dim is None or not input.rank else input
    axis, emit = (dim or 0) % source.rank, use.emit
    maxima = greatest(source, [axis])
    kept = replaced(range(source.rank), axis)

    def earlier(element: Scalar, extreme: Scalar, so_far: Scalar) -> Number:
        position = convert(turn(emit, axis), "int64")
        return minimum(select(reaches(element, extreme), position, NO_POSITION), so_far)

    first = Access(filled(emit, maxima.shape, "int64", NO_POSITION), kept)
    found = generic(source.rank, [whole(source), Access(maxima, kept)], first, earlier)
    return reshaped(found, use.shape)


def scanned(source: Tensor, axis: int, combine: Combine) -> Tensor:
    """The running results. Each turn doubles how far back they reach, for all elements at once."""
    emit, length = source.emit, source.shape[axis]
    if 0 in source.shape or length == 1:
        return source

    def double(reach: Scalar, so_far: Callable[..., Scalar]) -> list[Any]:
        def element(*position: Scalar) -> Number:
            own, back = so_far(position), position[axis] - reach
            earlier = so_far(replaced(position, axis, maximum(back, 0)))
            return select(back >= 0, combine(earlier, own), own)

        return [reach * 2, tabulate(emit, source.shape, source.dtype, element)]

    return refined(emit, source, [1], lambda reach: reach < length, double)


@lowers("cumsum_ext")
def _cumsum(use: Use, input: Tensor, dim: int) -> Tensor:
    terms = as_dtype(input, summed_dtype(use.dtype))
    sums = scanned(terms, dim % input.rank, operator.add) if input.rank else terms
    return as_dtype(sums, use.dtype)


@lowers("cummax")
def _cummax(use: Use, input: Tensor, axis: int) -> Sequence[Tensor]:
    def position_if_reached(element: Scalar, extreme: Scalar) -> Number:
        return select(reaches(element, extreme), turn(use.emit, axis), 0, INDEX)

    axis %= input.rank
    maxima = scanned(as_dtype(input, working_dtype(input.dtype)), axis, maximum)
    reached = pointwise(use.emit, input.shape, "int64", [input, maxima], position_if_reached)
    return as_dtype(maxima, use.dtype), scanned(reached, axis, maximum)
