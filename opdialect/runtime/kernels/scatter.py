"""Kernels that write the elements named by indices. Those that return a copy write into one."""

import numpy as np

from opdialect.core.errors import OperatorError
from opdialect.runtime.kernels import KERNELS, kernel
from opdialect.runtime.kernels.common import Array, along, as_dtype
from opdialect.runtime.kernels.elementwise import scalar
from opdialect.runtime.kernels.indexing import Key, bad_index, combine_at, places_along

_COMBINERS = {"add": np.add, "multiply": np.multiply}


def _write(target: Array, key: Key, values: Array, reduce: str, name: str = "index") -> None:
    if reduce != "none":
        combine_at(_COMBINERS[reduce], target, key, values, name)
        return
    try:
        # NumPy 1 does not notice when the values are part of the target.
        target[key] = values.copy() if np.may_share_memory(target, values) else values
    except IndexError as error:
        raise bad_index(name, error) from None


def _with_axis(array: Array) -> Array:
    """A scalar as a vector in the same memory."""
    return array if array.ndim else array[None]


@kernel
def inplace_scatter_src_reduce(
    input: Array, dim: int, index: Array, src: Array, reduce: str
) -> Array:
    if src.ndim and src.shape != index.shape:
        src = src[tuple(map(slice, index.shape))]
    _write(_with_axis(input), places_along(dim, _with_axis(index)), src, reduce)
    return input


@kernel
def inplace_scatter_value_reduce(
    input: Array, dim: int, index: Array, value: float, reduce: str
) -> Array:
    return inplace_scatter_src_reduce(input, dim, index, scalar(value, input.dtype), reduce)


@kernel
def inplace_scatter_src(input: Array, dim: int, index: Array, src: Array) -> Array:
    return inplace_scatter_src_reduce(input, dim, index, src, "none")


@kernel
def inplace_scatter_add(input: Array, dim: int, index: Array, src: Array) -> Array:
    return inplace_scatter_src_reduce(input, dim, index, src, "add")


@kernel
def inplace_scatter_value(input: Array, dim: int, index: Array, value: float) -> Array:
    return inplace_scatter_value_reduce(input, dim, index, value, "none")


@kernel
def scatter(input: Array, dim: int, index: Array, src: Array, reduce: str) -> Array:
    return inplace_scatter_src_reduce(input.copy(), dim, index, src, reduce)


@kernel
def scatter_value(input: Array, dim: int, index: Array, src: float, reduce: str) -> Array:
    return inplace_scatter_value_reduce(input.copy(), dim, index, src, reduce)


@kernel
def scatter_add_ext(input: Array, dim: int, index: Array, src: Array) -> Array:
    return inplace_scatter_src_reduce(input.copy(), dim, index, src, "add")


@kernel
def index_fill_tensor(input: Array, dim: int, index: Array, value: Array) -> Array:
    filled = input.copy()
    _write(_with_axis(filled), along(dim, index), as_dtype(value, input.dtype), "none")
    return filled


@kernel
def index_fill_scalar(input: Array, dim: int, index: Array, value: float) -> Array:
    return index_fill_tensor(input, dim, index, scalar(value, input.dtype))


@kernel
def inplace_index_add(input: Array, dim: int, index: Array, source: Array, alpha: float) -> Array:
    if alpha != 1:
        source = source * scalar(alpha, source.dtype)
    _write(_with_axis(input), along(dim, _with_axis(index)), source, "add")
    return input


@kernel
def index_add_ext(input: Array, index: Array, source: Array, axis: int, alpha: float) -> Array:
    return inplace_index_add(input.copy(), axis, index, source, alpha)


@kernel
def inplace_index_put(
    input: Array, indices: tuple[Array, ...], values: Array, accumulate: bool
) -> Array:
    try:
        _write(input, indices, values, "add" if accumulate else "none", "indices")
    except OperatorError:
        raise
    except (TypeError, ValueError) as error:
        # How many places a mask names is beyond the shape rule.
        raise bad_index("values", error) from None
    return input


KERNELS["inner_inplace_index_put"] = inplace_index_put
