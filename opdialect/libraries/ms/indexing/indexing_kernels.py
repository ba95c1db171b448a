"""Kernels that read the elements named by indices or masks, and their adjoints."""

from functools import lru_cache
from math import prod
from operator import mul
from typing import Any

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.arrays import NARROW, Array, Ints, as_dtype, stretched, to_wide
from opdialect.libraries.ms.reductions.statistics_kernels import norm
from opdialect.model.errors import OperatorError
from opdialect.runtime.numpy.arrays import check_writable

Key = tuple[Any, ...]

_INT64 = np.dtype(np.int64)
_FEW_PLACES = 256
"""NumPy's subscripts are much faster on one axis than on several. From this many places on, that
pays for numbering them."""

_SORTING_COST = 128
"""Sorting out one term's place takes as long as widening this many elements."""

MANY_TERMS = 2**16
"""From here on, building a sparse matrix takes less time than it saves."""


def bad_index(name: str, error: object) -> OperatorError:
    return OperatorError(f"bad '{name}': {str(error).strip()}")


def _grids(extent: Ints, axis: int) -> tuple[Key, Key]:
    """The coordinates before and after `axis` of each place in `extent`, ready to broadcast."""
    grids = np.indices((*extent[:axis], 0, *extent[axis + 1 :]), sparse=True)
    return grids[:axis], grids[axis + 1 :]


_small_grids = lru_cache(_FEW_PLACES)(_grids)


def places_along(
    array: Array, dim: int, index: Array, extent: Ints, name: str
) -> tuple[Array, Key]:
    """A view of `array`, and the subscript that names an element for each place in `extent`.

    `index`, which broadcasts to `extent`, gives the position along `dim`; the place gives the rest.
    """
    if array.ndim <= 1:
        return array.reshape(-1), (index,)
    axis, is_small = dim % array.ndim, prod(extent) < _FEW_PLACES
    before, after = (_small_grids if is_small else _grids)(extent, axis)
    if is_small or not array.flags.c_contiguous:
        return array, (*before, index, *after)
    size, least, greatest = array.shape[axis], int(index.min()), int(index.max())
    if least < -size or greatest >= size:
        raise bad_index(name, f"it runs from {least} to {greatest}, but the size is {size}")
    steps = [prod(array.shape[at + 1 :]) for at in range(array.ndim)]
    starts = sum(map(mul, (*before, 0, *after), steps))
    index = as_dtype(index, _INT64) % size if least < 0 else as_dtype(index, _INT64)
    return array.reshape(-1), (starts + (index if steps[axis] == 1 else index * steps[axis]),)


def combine_at(ufunc: np.ufunc, target: Array, key: Key, values: Array, name: str) -> None:
    """`ufunc.at`, which rounds each element of `target` once, however often `key` names it."""
    if target.ndim == 1 and key[0].ndim > 1:
        key, values = (key[0].ravel(),), stretched(values, key[0].shape).ravel()
    try:
        if target.dtype not in NARROW:
            ufunc.at(target, key, values)
        elif _widens_whole(target, key):
            wide = to_wide(target)
            ufunc.at(wide, key, to_wide(values))
            target[...] = wide
        else:
            _combine_named(ufunc, target, key, values)
    except IndexError as error:
        raise bad_index(name, error) from None


def _widens_whole(target: Array, key: Key) -> bool:
    """Whether to widen all of `target`, rather than find the places that `key` names."""
    if any(part.dtype == bool for part in key):
        return True
    if not target.flags.forc:
        # Its elements may overlap, and then an unchanged one would overwrite a changed one.
        return False
    return target.size < MANY_TERMS or target.size <= np.broadcast(*key).size * _SORTING_COST


def _combine_named(ufunc: np.ufunc, target: Array, key: Key, values: Array) -> None:
    """Works on a wide copy of each distinct slice that `key` names."""
    named = target[key]
    places = np.ravel_multi_index(key, target.shape[: len(key)], "wrap").ravel()
    _, firsts, slots = np.unique(places, return_index=True, return_inverse=True)
    shape = len(places), prod(target.shape[len(key) :])
    slices = to_wide(named.reshape(shape)[firsts])
    terms = np.empty(named.shape, slices.dtype)
    terms[...] = values
    ufunc.at(slices, slots, terms.reshape(shape))
    target[key] = slices[slots].reshape(named.shape)


def sums_of_rows(places: Array, count: int, rows: Array) -> Array:
    """`count` rows of zeros with `rows` added in, in float64."""
    wide, length = to_wide(rows), len(rows)
    if rows.size < MANY_TERMS:
        sums = np.zeros((count, rows.shape[1]))
        combine_at(np.add, *places_along(sums, 0, places[:, None], rows.shape, ""), wide, "")
        return sums
    from scipy.sparse import csc_array

    # A sparse product adds the same terms in the same order, but whole rows in vectors.
    return csc_array((np.ones(length), places, np.arange(length + 1)), (count, length)) @ wide


def _taken(input: Array, axis: int | None, index: Array, name: str) -> Array:
    try:
        if not input.size and axis is not None:
            # `take` checks no index where there is nothing to copy.
            np.broadcast_to(False, input.shape[axis])[index]
        return input.take(index, axis)
    except IndexError as error:
        raise bad_index(name, error) from None


def gathered(input: Array, dim: int, index: Array, name: str) -> Array:
    view, key = places_along(input, dim, index, index.shape, name)
    try:
        return view.take(key[0]) if view.ndim == 1 else view[key]
    except IndexError as error:
        raise bad_index(name, error) from None


@kernel
def gather_d(x: Array, dim: int, index: Array) -> Array:
    return gathered(x, dim, index, "index")


@kernel
def index_select(input: Array, dim: int, index: Array) -> Array:
    if not input.ndim:
        return _taken(input, None, index.reshape(()), "index")
    return _taken(input, dim, index if index.ndim else index[None], "index")


def as_key(indices: tuple[Array, ...]) -> Key:
    """uint8 marks a mask, which NumPy would take for positions."""
    for each in indices:
        if each.dtype.kind == "u":
            return tuple([part.astype(bool) if part.itemsize == 1 else part for part in indices])
    return indices


@kernel
def index(input: Array, indices: tuple[Array, ...]) -> Array:
    try:
        return input[as_key(indices)]
    except IndexError as error:
        raise bad_index("indices", error) from None


@kernel
def masked_select(input: Array, mask: Array) -> Array:
    if input.shape != mask.shape:
        input, mask = np.broadcast_arrays(input, mask)
    return input.take(mask.ravel().nonzero()[0])


@kernel
def masked_select_grad(input: Array, mask: Array, grad: Array) -> Array:
    if input.shape != mask.shape:
        input, mask = np.broadcast_arrays(input, mask)
    (places,) = mask.ravel().nonzero()
    if len(grad) != len(places):
        raise OperatorError(f"'mask' selects {len(places)} elements, but 'grad' has {len(grad)}")
    spread = np.zeros(mask.size, grad.dtype)
    spread[places] = grad
    return spread.reshape(mask.shape)


@kernel
def non_zero_ext(input: Array) -> list[Array]:
    return list(input.astype(bool, copy=False).reshape(input.shape or 1).nonzero())


@kernel
def non_zero(input: Array) -> Array:
    return np.array(non_zero_ext(input))[: input.ndim].T


@kernel
def embedding(
    input: Array,
    weight: Array,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
) -> Array:
    if max_norm is not None and weight.size:
        check_writable("weight", weight)
        used = np.unique(input)
        rows = to_wide(_taken(weight, 0, used, "input"))
        norms = norm(rows, norm_type, (1,), False, None)
        long = norms > max_norm
        weight[used[long]] = rows[long] * (max_norm / (norms[long, None] + 1e-7))
    return _taken(weight, 0, input, "input")


@kernel
def embedding_dense_backward(
    grad: Array, indices: Array, num_weights: int, padding_idx: int | None, scale_grad_by_freq: bool
) -> Array:
    places = _taken(np.arange(num_weights), 0, indices.ravel(), "indices")
    counts = np.bincount(places, None, num_weights)
    # Only the rows that were looked up are held in float64.
    (used,) = counts.nonzero()
    terms = grad.reshape(len(places), grad.shape[-1])
    sums = sums_of_rows(used.searchsorted(places), len(used), terms)
    if scale_grad_by_freq:
        sums /= counts[used, None]
    table = np.zeros((num_weights, grad.shape[-1]), grad.dtype)
    table[used] = sums
    if padding_idx is not None:
        table[padding_idx] = 0
    return table
