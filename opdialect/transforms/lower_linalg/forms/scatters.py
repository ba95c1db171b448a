"""Primitives that write the elements which a tensor names.

`linalg` computes each element of a result by itself. So the writes are sorted by their place, and
each element then goes through the run of its own, in the order in which they were given.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from opdialect.transforms.lower_linalg.calculations import Calculation
from opdialect.transforms.lower_linalg.conversions import convert, summed_dtype
from opdialect.transforms.lower_linalg.emitter import INDEX
from opdialect.transforms.lower_linalg.forms.gathers import Subscripts
from opdialect.transforms.lower_linalg.forms.ordering import first_where, stable_order
from opdialect.transforms.lower_linalg.forms.positions import checked_positions, numbered
from opdialect.transforms.lower_linalg.loops import loop_over
from opdialect.transforms.lower_linalg.reshaping import flattened, replaced, reshaped, sliced
from opdialect.transforms.lower_linalg.scalars import (
    Number,
    Scalar,
    all_of,
    equal,
    product,
    require,
)
from opdialect.transforms.lower_linalg.tensors import (
    Tensor,
    mapped,
    pointwise,
    stretched,
    tabulate,
    turns,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers

_COMBINERS: dict[str, Callable[[Any, Any], Number]] = {
    "none": lambda old, new: new,
    "add": operator.add,
    "multiply": operator.mul,
}


def scattered(target: Tensor, places: Tensor, values: Tensor, reduce: str) -> Tensor:
    """`target`, with each slice of `values` written at its place along the first dimension.

    `places` is a vector of int64. A place past the end is passed over.
    """
    emit, count = target.emit, places.size
    if 0 in values.shape or 0 in target.shape:
        return target
    order = stable_order(emit, (count,), 0, lambda left, right: places[left] < places[right])

    def start_of(place: Scalar) -> Number:
        wanted = convert(place, "int64")
        return first_where(emit, count, lambda at: places[convert(order[at], INDEX)] >= wanted)

    starts = tabulate(emit, (target.shape[0] + 1,), "int64", start_of)
    dtype = target.dtype if reduce == "none" else summed_dtype(target.dtype)

    def element(old: Scalar) -> Number:
        place, *within = turns(emit, target.rank)

        def write(at: Scalar, so_far: Scalar) -> list[Number]:
            new = values[(convert(order[at], INDEX), *within)]
            return [_COMBINERS[reduce](so_far, convert(new, dtype))]

        first, end = (convert(starts[at], INDEX) for at in (place, place + 1))
        return loop_over(emit, first, end, [convert(old, dtype)], write)[0]

    return mapped(target, target.dtype, element)


@lowers("scatter", "scatter_add_ext")
def _scatter(use: Use, input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    target, named = (each if each.rank else flattened(each) for each in (input, index))
    if 0 in named.shape:
        return input
    axis = dim % target.rank
    position_of = checked_positions(named, target.shape[axis], "index")

    def place(at: Scalar) -> Number:
        return numbered(replaced(turns(use.emit, named.rank), axis, position_of(at)), target.shape)

    values = sliced(src, (0,) * src.rank, named.shape) if src.rank else stretched(src, named.shape)
    places, reduce = flattened(mapped(named, "int64", place)), use.arguments.get("reduce", "add")
    return reshaped(scattered(flattened(target), places, flattened(values), reduce), use.shape)


@lowers("inplace_index_put")
def _put(
    use: Use, input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool
) -> Tensor:
    emit, subscripts = use.emit, Subscripts.of(input, indices)
    covered, rest = input.shape[: len(subscripts.tensors)], input.shape[len(subscripts.tensors) :]
    shape = subscripts.shape + rest
    # How many places a mask names is beyond the shape rule.
    common = Calculation(emit).broadcast(None, values.shape, shape)
    fits = len(common) == len(shape) and all_of(map(equal, common, shape))
    require(emit, fits, f"bad 'values': {values.shape} does not broadcast to {shape}")

    def place(*named: Scalar) -> Number:
        return numbered(subscripts.position(named), covered)

    places = flattened(pointwise(emit, subscripts.shape, "int64", subscripts.tensors, place))
    rows = reshaped(stretched(values, shape), (places.size, *rest))
    target = reshaped(input, (product(covered), *rest))
    return reshaped(scattered(target, places, rows, "add" if accumulate else "none"), input.shape)
