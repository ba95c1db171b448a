"""Primitives that count or repeat elements, from sorts, scans, gathers and scatters."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from opdialect.model.scalars import INTEGER_RANGES
from opdialect.transforms.lower_linalg.conversions import as_scalar, convert, widened
from opdialect.transforms.lower_linalg.elementary import is_inf
from opdialect.transforms.lower_linalg.forms.gathers import runs_of, taken, true_places
from opdialect.transforms.lower_linalg.forms.ordering import precedes, stable_order
from opdialect.transforms.lower_linalg.forms.reductions import greatest, least, scanned, total
from opdialect.transforms.lower_linalg.forms.scatters import scattered
from opdialect.transforms.lower_linalg.loops import loop_over
from opdialect.transforms.lower_linalg.reshaping import flattened, replaced, reshaped, transposed
from opdialect.transforms.lower_linalg.scalars import (
    Int,
    Number,
    Scalar,
    Truth,
    compare,
    equal,
    maximum,
    minimum,
    negated,
    product,
    require,
    select,
)
from opdialect.transforms.lower_linalg.tensors import (
    Tensor,
    as_dtype,
    filled,
    mapped,
    pointwise,
    reduced,
    require_none,
    size_from_data,
    stretched,
    tabulate,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers


def _sums_at(places: Tensor, count: Int, terms: Tensor) -> Tensor:
    zeros = filled(terms.emit, replaced(terms.shape, 0, count), terms.dtype, 0)
    return scattered(zeros, places, terms, "add")


def _counts(places: Tensor, count: Int) -> Tensor:
    return _sums_at(places, count, filled(places.emit, places.shape, "int64", 1))


def _naturals(numbers: Tensor, name: str) -> Tensor:
    vector = as_dtype(flattened(numbers), "int64")
    require_none(vector, lambda number: number < 0, f"'{name}' must not be negative")
    return vector


def _axis_first(source: Tensor, axis: int) -> Tensor:
    return transposed(source, [axis, *replaced(range(source.rank), axis)])


@lowers("repeat_interleave_tensor", computed=("output_size",))
def _repeat(
    use: Use, input: Tensor, repeats: Tensor, dim: int | None, output_size: "Int | None"
) -> Tensor:
    source = flattened(input) if dim is None or not input.rank else input
    axis = (dim or 0) % source.rank
    lengths = stretched(_naturals(repeats, "repeats"), (source.shape[axis],))
    count = size_from_data(total(lengths, [0], "int64"))
    if output_size is not None:
        message = f"'output_size' must be the sum of 'repeats', got {output_size}"
        require(use.emit, equal(count, output_size), message)
        count = output_size
    return taken(source, axis, runs_of(lengths, count))


@lowers("repeat_interleave_grad")
def _sum_runs(use: Use, input: Tensor, repeats: Tensor, dim: int) -> Tensor:
    axis, given = dim % input.rank, _naturals(repeats, "repeats")
    length, added = input.shape[axis], size_from_data(total(given, [0], "int64"))
    is_shared = equal(given.size, 1)
    count = select(is_shared & (added > 0), length // maximum(added, 1), given.size)
    message = f"'repeats' do not add up to the {length} slices of 'input'"
    require(use.emit, equal(select(is_shared, added * count, added), length), message)
    sums = _sums_at(runs_of(stretched(given, (count,)), length), count, _axis_first(input, axis))
    return transposed(sums, [*range(1, axis + 1), 0, *range(axis + 1, input.rank)])


@lowers("bincount_ext", computed=("minlength",))
def _bincount(use: Use, input: Tensor, weights: Tensor | None, minlength: Int) -> Tensor:
    places = _naturals(input, "input")
    ends = mapped(places, "int64", lambda place: place + 1)
    count = maximum(size_from_data(reduced(ends, [0], "int64", 0, maximum)), minlength)
    if weights is None:
        return _counts(places, count)
    return as_dtype(_sums_at(places, count, as_dtype(weights, "float64")), use.dtype)


@lowers("histc_ext", computed=("bins",))
def _histogram(use: Use, input: Tensor, bins: Int, min: float, max: float) -> Tensor:
    if input.dtype in ("int64", "uint64"):
        message = "'input' is too large to be sorted into bins in float64"
        require_none(input, lambda x: abs(convert(x, "float64")) >= 2.0**53, message)
    emit, values = use.emit, as_dtype(flattened(input), "float64")
    ends = [filled(emit, (), "float64", end) for end in (min, max)]
    if min == max:
        ends = [least(values, [0]), greatest(values, [0])]
        spans = pointwise(emit, values.shape, "float64", ends, operator.sub)
        message = "'input' has no finite range for bins to cover"
        require_none(spans, lambda span: negated(abs(span) < math.inf), message)

    def place(value: Scalar, low: Scalar, high: Scalar) -> Number:
        # Equal elements get a range of 1 to either side.
        is_point, count = equal(low, high), as_scalar(emit, bins, "float64")
        offset, width = select(is_point, 1, value - low), select(is_point, 2, high - low)
        scale = select(is_inf(width * count), 2.0**-64, 1.0)
        found = minimum(offset * scale * count / (width * scale), count - 1)
        return select((value >= low) & (value <= high), found, count)

    counts = _counts(pointwise(emit, values.shape, "int64", [values, *ends], place), bins)
    if (most := INTEGER_RANGES.get(use.dtype, (0, math.inf))[1]) < 2**63 - 1:
        message = f"a count does not fit {use.dtype}; cast 'input' to a wider dtype"
        require_none(counts, lambda count: count > most, message)
    return as_dtype(counts, use.dtype)


def _as_rows(source: Tensor, axis: int) -> Tensor:
    return reshaped(
        _axis_first(source, axis), (source.shape[axis], product(replaced(source.shape, axis)))
    )


def _runs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where each run of equal rows starts, the run that each row is in, and their lengths."""
    emit, count = rows.emit, rows.shape[0]

    def differs(row: Scalar, column: Scalar) -> Number:
        own, previous = (widened(rows[at, column]) for at in (row, maximum(row - 1, 0)))
        return compare("!=", own, previous)

    changes = reduced(tabulate(emit, rows.shape, "bool", differs), [1], "int64", 0, maximum)
    is_start = tabulate(emit, (count,), "int64", lambda at: select(at > 0, changes[at], 1))
    runs = mapped(scanned(is_start, 0, operator.add), "int64", lambda so_far: so_far - 1)
    starts = true_places(is_start)
    return starts, runs, _counts(runs, starts.size)


@lowers("unique_consecutive")
def _unique_runs(
    use: Use, input: Tensor, return_idx: bool, return_counts: bool, axis: int | None
) -> Sequence[Tensor]:
    source = flattened(input) if axis is None else input
    along, unwanted = (axis or 0) % source.rank, filled(use.emit, (), "int64", 0)
    starts, runs, counts = _runs(_as_rows(source, along))
    inverse = reshaped(runs, input.shape) if axis is None else runs
    distinct = taken(source, along, starts)
    return distinct, inverse if return_idx else unwanted, counts if return_counts else unwanted


@lowers("unique_dim")
def _unique(use: Use, input: Tensor, dim: int) -> Sequence[Tensor]:
    emit, axis = use.emit, dim % input.rank
    rows = _as_rows(input, axis)
    count, width = rows.shape

    def is_before(first: Sequence[Int], second: Sequence[Int]) -> Truth:
        def compare_column(at: Scalar, is_less: Scalar, is_decided: Scalar) -> list[Any]:
            left, right = rows[first[0], at], rows[second[0], at]
            is_less = select(is_decided, is_less, precedes(left, right))
            return [is_less, is_decided | is_less | precedes(right, left)]

        return loop_over(emit, 0, width, [False, False], compare_column)[0]

    order = stable_order(emit, (count,), 0, is_before)
    starts, runs, counts = _runs(taken(rows, 0, order))
    inverse = scattered(filled(emit, (count,), "int64", 0), order, runs, "none")
    return taken(input, axis, taken(order, 0, starts)), inverse, counts
