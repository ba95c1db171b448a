"""Kernels of extremes, medians, sorting, searching and distinct elements.

Sorts are always stable. Half-precision floats are widened first: NumPy compares them slowly, and
sorts a bfloat16 NaN nowhere in particular.
"""

from collections.abc import Callable
from math import prod

import numpy as np

from opdialect.libraries.ms.indexing.indexing_kernels import gather_d, gathered
from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.arrays import Array, Ints, along, as_dtype, shape_along, widen
from opdialect.libraries.ms.reductions.reduction_kernels import axes_or_all

Pair = tuple[Array, Array]
Distinct = tuple[Array, Array, Array]

_SHORT_ROW = 64
"""Up to this length, a plain stable sort of a row beats anything that takes more calls."""

_FEW_ROWS = 16
"""So many rows are searched faster one by one than all at once."""


def _of_scalar(input: Array) -> Pair:
    return input.copy(), np.zeros((), np.int64)


def _register_extreme(name: str, ufunc: np.ufunc, position: Callable[..., Array]) -> None:
    reduce = ufunc.reduce

    def overall(input: Array) -> Array:
        # A search starts in half the time that a reduction needs.
        flat = input.ravel()
        return flat[position(widen(flat))]

    def over(x: Array, axis: Ints, keep_dims: bool) -> Array:
        return reduce(x, axes_or_all(x, axis), keepdims=keep_dims)

    def where(input: Array, dim: int | None, keepdim: bool) -> Array:
        if keepdim and dim is not None and input.ndim:
            return position(widen(input), dim, keepdims=True)
        return position(widen(input), dim)

    def with_index(input: Array, dim: int, keepdim: bool) -> Pair:
        return reduce(input, dim, keepdims=keepdim), where(input, dim, keepdim)

    KERNELS[name] = overall
    KERNELS[f"reduce_{name}"] = over
    KERNELS[f"arg{name}_ext"] = where
    KERNELS[f"{name}_dim"] = with_index


_register_extreme("max", np.maximum, np.ndarray.argmax)
_register_extreme("min", np.minimum, np.ndarray.argmin)


def _running(ufunc: np.ufunc, input: Array, dim: int) -> Pair:
    values = widen(input)
    extremes = ufunc.accumulate(values, dim)
    steps = np.arange(input.shape[dim]).reshape(shape_along(dim, -1, input.ndim))
    reached = (values == extremes) | (values != values)
    return as_dtype(extremes, input.dtype), np.maximum.accumulate(reached * steps, dim)


@kernel
def cummax(input: Array, axis: int) -> Pair:
    return _running(np.maximum, input, axis)


def _stable_order(values: Array, dim: int) -> Array:
    if values.shape[dim] <= _SHORT_ROW or values.dtype.kind != "f":
        return values.argsort(dim, "stable")
    # The unstable sorts are several times as fast, and floats tie in few rows.
    rows = values.swapaxes(dim, -1)
    ranked = np.sort(rows)
    has_ties = ~(ranked[..., :-1] < ranked[..., 1:]).all(-1)
    if has_ties.all():
        return values.argsort(dim, "stable")
    order = rows.argsort()
    order[has_ties] = rows[has_ties].argsort(-1, "stable")
    return order.swapaxes(dim, -1)


@kernel
def argsort(input: Array, dim: int, descending: bool) -> Array:
    if not input.ndim:
        return np.zeros((), np.int64)
    if not descending:
        return _stable_order(widen(input), dim)
    # Reversing twice keeps equal elements in their order.
    backwards = along(dim, slice(None, None, -1))
    return input.shape[dim] - 1 - _stable_order(widen(input)[backwards], dim)[backwards]


def _extreme_places(rows: Array, k: int, largest: bool) -> Array:
    """In rising order, the places of the `k` elements that a stable sort of each row puts first."""
    edge, side = (rows.shape[-1] - k, slice(-k, None)) if largest else (k - 1, slice(k))
    parted = rows.argpartition(edge)
    places = parted[..., side]
    last_taken = gather_d(rows, -1, parted[..., edge, None])
    # Where the last element taken ties with one left out, a partition takes either.
    reaches = ~(rows < last_taken) if largest else rows <= last_taken
    is_tied = np.count_nonzero(reaches, -1) != k
    if is_tied.any():
        places[is_tied] = argsort(rows[is_tied], -1, largest)[..., :k]
    return np.sort(places)


@kernel
def topk_ext(input: Array, k: int, dim: int, largest: bool, sorted: bool) -> Pair:
    if not input.ndim:
        return _of_scalar(input)
    length = input.shape[dim]
    if length <= _SHORT_ROW or not k:
        order = argsort(input, dim, largest)[along(dim, slice(k))]
    else:
        chosen = _extreme_places(widen(input).swapaxes(dim, -1), k, largest).swapaxes(dim, -1)
        order = gather_d(chosen, dim, argsort(gather_d(input, dim, chosen), dim, largest))
    return gather_d(input, dim, order), order


@kernel
def median_ext(input: Array) -> Array:
    values, middle = widen(input).flatten(), (input.size - 1) // 2
    values.partition(middle)
    greatest = np.maximum.reduce(values[middle:])
    return as_dtype(values[middle] if greatest == greatest else greatest, input.dtype)


@kernel
def median_dim(input: Array, dim: int, keepdim: bool) -> Pair:
    if not input.ndim:
        return _of_scalar(input)
    middle = (input.shape[dim] - 1) // 2
    index = argsort(input, dim, False)[along(dim, slice(middle, middle + 1))]
    if np.count_nonzero(is_nan := input != input):
        index = np.where(is_nan.any(dim, keepdims=True), is_nan.argmax(dim, keepdims=True), index)
    values = gather_d(input, dim, index)
    return (values, index) if keepdim else (values.squeeze(dim), index.squeeze(dim))


def _sorts_before(left: Array, right: Array) -> Array:
    return (left < right) | ((left == left) & (right != right))


def _search_rows(rows: Array, values: Array, right: bool) -> Array:
    """A binary search of all rows at once, which sets one bit of each answer per step."""
    length, flat = rows.shape[-1], rows.ravel()
    starts = (np.arange(prod(rows.shape[:-1])) * length - 1).reshape((*rows.shape[:-1], 1))
    found = np.zeros(values.shape, np.int64)
    for bit in reversed(range(length.bit_length())):
        probe = np.minimum(found + (1 << bit), length)
        element = flat.take(starts + probe)
        advances = ~_sorts_before(values, element) if right else _sorts_before(element, values)
        found = np.where(advances, probe, found)
    return found


@kernel
def searchsorted(
    sorted_sequence: Array, values: Array, sorter: Array | None, dtype: str, right: bool
) -> Array:
    rows = widen(sorted_sequence)
    if sorter is not None:
        rows = gathered(rows, -1, sorter, "sorter")
    values, side = widen(values), "right" if right else "left"
    if rows.ndim == 1:
        found = rows.searchsorted(values, side)
    elif rows.ndim == 2 and 0 < len(rows) <= max(_FEW_ROWS, values.shape[1]):
        found = np.array([row.searchsorted(values[at], side) for at, row in enumerate(rows)])
    else:
        found = _search_rows(rows, values, right)
    return found.astype(dtype, copy=False)


def _as_rows(input: Array, axis: int | None) -> Array:
    """Each slice along `axis`, or else each element, as one row of a matrix."""
    if axis is None:
        return widen(input).reshape(input.size, 1)
    slices = widen(input)[None].swapaxes(0, axis % input.ndim + 1)
    return slices.reshape(len(slices), prod(slices.shape[1:]))


def _runs(rows: Array) -> Distinct:
    """Where each run of equal rows starts, the run that each row is in, and their lengths."""
    is_first = np.ones(len(rows) + 1, bool)
    is_first[1:-1] = np.logical_or.reduce(rows[1:] != rows[:-1], 1)
    (bounds,) = is_first.nonzero()
    return bounds[:-1], is_first[:-1].cumsum() - 1, bounds[1:] - bounds[:-1]


def _row_order(rows: Array) -> Array:
    """Lexicographic. Each column costs a sort, and the first few usually settle the order."""
    if not rows.size:
        return np.arange(len(rows))
    head = rows[:, :8]
    order = np.lexsort(head.T[::-1])
    is_settled = head.size == rows.size or len(_runs(head[order])[0]) == len(rows)
    # NaN is unequal to itself, yet ties with itself in a sort.
    return order if is_settled and (head == head).all() else np.lexsort(rows.T[::-1])


def _element_order(values: Array) -> Array:
    """An unstable sort is faster. Only NaNs stay apart though they tie, so only they need order."""
    order = values.argsort()
    order[np.count_nonzero(values == values) :].sort()
    return order


def _distinct(input: Array, axis: int | None) -> Distinct:
    rows = _as_rows(input, axis)
    order = _element_order(rows.ravel()) if rows.shape[1] == 1 else _row_order(rows)
    starts, runs, counts = _runs(rows.take(order, 0))
    inverse = np.empty_like(runs)
    inverse[order] = runs
    return input.take(order[starts], axis), inverse, counts


def _if_wanted(wanted: bool, result: Array) -> Array:
    return result if wanted else np.zeros((), np.int64)


@kernel
def unique_dim(input: Array, sorted: bool, return_inverse: bool, dim: int) -> Distinct:
    return _distinct(input, dim)


@kernel
def unique_consecutive(
    input: Array, return_idx: bool, return_counts: bool, axis: int | None
) -> Distinct:
    starts, runs, counts = _runs(_as_rows(input, axis))
    inverse = runs.reshape(input.shape) if axis is None else runs
    return (
        input.take(starts, axis),
        _if_wanted(return_idx, inverse),
        _if_wanted(return_counts, counts),
    )
