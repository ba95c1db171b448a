"""Kernels that read the elements named by indices or masks, and their adjoints."""

from typing import Any

import numpy as np

from opdialect.core.errors import OperatorError
from opdialect.runtime.kernels import KERNELS, kernel
from opdialect.runtime.kernels.common import Array, as_dtype, widen
from opdialect.runtime.kernels.statistics import norm

Key = tuple[Any, ...]

_FEW_PLACES = 64
"""Below this, numbering the places costs more than `ufunc.at` loses on several axes."""


def bad_index(name: str, error: Exception) -> OperatorError:
    return OperatorError(f"bad '{name}': {str(error).strip()}")


def places_along(dim: int, index: Array) -> Key:
    """The subscript that takes `index` along `dim`, and each place's own position elsewhere."""
    axis, shape = dim % index.ndim, index.shape
    return tuple(
        [
            index if at == axis else np.arange(size).reshape((size,) + (1,) * (len(shape) - 1 - at))
            for at, size in enumerate(shape)
        ]
    )


def combine_at(ufunc: np.ufunc, target: Array, key: Key, values: Array, name: str) -> None:
    """`ufunc.at`, which is fast only on a vector, and so is given one where that pays."""
    try:
        many = values.size >= max(_FEW_PLACES, target.size // 16)
        if many and target.ndim > 1 and target.flags.c_contiguous:
            places = np.arange(target.size).reshape(target.shape)[key]
            values = np.broadcast_to(values, places.shape).ravel()
            target, key = target.reshape(-1), (places.ravel(),)
        ufunc.at(target, key, values)
    except IndexError as error:
        raise bad_index(name, error) from None


def _sums_at(shape: tuple[int, ...], key: Key, terms: Array, name: str) -> Array:
    """Zeros with `terms` added in, in float32 at least."""
    wide = widen(terms)
    sums = np.zeros(shape, wide.dtype)
    combine_at(np.add, sums, key, wide, name)
    return sums


def _taken(input: Array, axis: int | None, index: Array, name: str) -> Array:
    try:
        return input.take(index, axis)
    except IndexError as error:
        raise bad_index(name, error) from None


def gathered(input: Array, dim: int, index: Array, name: str) -> Array:
    if input.ndim <= 1:
        return _taken(input, None, index, name)
    try:
        return input[places_along(dim, index)]
    except IndexError as error:
        raise bad_index(name, error) from None


@kernel
def gather_d(x: Array, dim: int, index: Array) -> Array:
    return gathered(x, dim, index, "index")


@kernel
def gather_d_grad_v2(x: Array, dim: int, index: Array, dout: Array) -> Array:
    if not x.ndim:
        return gather_d(dout, dim, index)
    return as_dtype(_sums_at(x.shape, places_along(dim, index), dout, "index"), dout.dtype)


@kernel
def index_select(input: Array, dim: int, index: Array) -> Array:
    if not input.ndim:
        return _taken(input, None, index.reshape(()), "index")
    return _taken(input, dim, index if index.ndim else index[None], "index")


@kernel
def index(input: Array, indices: tuple[Array, ...]) -> Array:
    try:
        return input[indices]
    except IndexError as error:
        raise bad_index("indices", error) from None


KERNELS["inner_index"] = index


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
        used = np.unique(input)
        rows = widen(_taken(weight, 0, used, "input"))
        norms = norm(rows, norm_type, (1,), False, None)
        long = norms > max_norm
        weight[used[long]] = rows[long] * (max_norm / (norms[long, None] + 1e-7))
    return _taken(weight, 0, input, "input")


@kernel
def embedding_dense_backward(
    grad: Array, indices: Array, num_weights: int, padding_idx: int | None, scale_grad_by_freq: bool
) -> Array:
    rows, width = indices.ravel(), grad.shape[-1]
    table = _sums_at((num_weights, width), (rows,), grad.reshape(len(rows), width), "indices")
    if scale_grad_by_freq and table.size:
        table /= np.maximum(np.bincount(rows % num_weights, None, num_weights), 1)[:, None]
    if padding_idx is not None:
        table[padding_idx] = 0
    return as_dtype(table, grad.dtype)
