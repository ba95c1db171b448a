"""Kernels that write the elements named by indices. Those that return a copy write into one."""

import numpy as np

from opdialect.libraries.ms.indexing.indexing_kernels import (
    MANY_TERMS,
    Key,
    as_key,
    bad_index,
    combine_at,
    index_select,
    places_along,
    sums_of_rows,
)
from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.arrays import (
    FLOAT32,
    HALVES,
    Array,
    Ints,
    converted,
    shape_along,
    stretched,
)
from opdialect.libraries.ms.kernels.numbers import element, scaled, wrapping
from opdialect.model.errors import OperatorError
from opdialect.runtime.numpy.sums import wide_dtype

_COMBINERS = {"add": np.add, "multiply": np.multiply}


def _write(target: Array, key: Key, values: Array, reduce: str, name: str) -> None:
    if reduce != "none":
        combine_at(_COMBINERS[reduce], target, key, values, name)
        return
    # NumPy writes in the order of memory, so the last write wins only if that is row-major.
    key = tuple([part if part.flags.c_contiguous else part.copy() for part in key])
    # NumPy 1 also does not notice when the values are part of the target.
    if not values.flags.c_contiguous or np.may_share_memory(target, values):
        values = values.copy()
    try:
        target[key] = values
    except IndexError as error:
        raise bad_index(name, error) from None


def _write_along(
    target: Array, dim: int, index: Array, extent: Ints, values: Array, reduce: str
) -> Array:
    _write(*places_along(target, dim, index, extent, "index"), values, reduce, "index")
    return target


def _add_slices(target: Array, index: Array, terms: Array) -> None:
    """Along the first axis. Whole slices add up several times as fast as single elements."""
    used, slots = np.unique(index_select(np.arange(len(target)), 0, index), return_inverse=True)
    sums = sums_of_rows(slots, len(used), terms.reshape(len(index), -1))
    sums = sums.reshape(len(used), *terms.shape[1:])
    sums += target[used]
    target[used] = sums


def _write_slices(target: Array, dim: int, index: Array, values: Array, reduce: str) -> Array:
    if not target.size:
        # NumPy checks no index where there is nothing to write.
        index_select(target, dim, index)
    is_narrow_float = target.dtype in (FLOAT32, *HALVES)
    if reduce == "add" and is_narrow_float and values.ndim > 1 and values.size >= MANY_TERMS:
        _add_slices(target.swapaxes(0, dim), index.ravel(), values.swapaxes(0, dim))
        return target
    extent: list[int] = list(target.shape or (1,))
    extent[dim] = index.size
    column = index.reshape(shape_along(dim, index.size, len(extent)))
    return _write_along(target, dim, column, tuple(extent), values, reduce)


def _operand(name: str, number: float, dtype: np.dtype, reduce: str) -> Array:
    """A number to write is rounded to `dtype`. One to add or multiply by keeps its value."""
    if reduce == "none":
        return element(name, number, dtype)
    if dtype.kind not in "biu":
        return element(name, number, wide_dtype(dtype))
    if not isinstance(number, int) and not number.is_integer():
        raise OperatorError(
            f"'{name}' {number} must be whole for a tensor of {dtype}; cast 'input' to floats"
        )
    return wrapping(int(number), dtype)


@kernel
def inplace_scatter_src_reduce(
    input: Array, dim: int, index: Array, src: Array, reduce: str
) -> Array:
    if src.ndim and src.shape != index.shape:
        src = src[tuple(map(slice, index.shape))]
    return _write_along(input, dim, index, index.shape, src, reduce)


@kernel
def inplace_scatter_value_reduce(
    input: Array, dim: int, index: Array, value: float, reduce: str
) -> Array:
    source = _operand("value", value, input.dtype, reduce)
    return inplace_scatter_src_reduce(input, dim, index, source, reduce)


@kernel
def inplace_scatter_src(input: Array, dim: int, index: Array, src: Array) -> Array:
    return inplace_scatter_src_reduce(input, dim, index, src, "none")


@kernel
def inplace_scatter_value(input: Array, dim: int, index: Array, value: float) -> Array:
    return inplace_scatter_value_reduce(input, dim, index, value, "none")


@kernel
def scatter(input: Array, dim: int, index: Array, src: Array, reduce: str) -> Array:
    return inplace_scatter_src_reduce(input.copy(), dim, index, src, reduce)


@kernel
def scatter_value(input: Array, dim: int, index: Array, src: float, reduce: str) -> Array:
    return scatter(input, dim, index, _operand("src", src, input.dtype, reduce), reduce)


@kernel
def scatter_add_ext(input: Array, dim: int, index: Array, src: Array) -> Array:
    return inplace_scatter_src_reduce(input.copy(), dim, index, src, "add")


@kernel
def index_fill_tensor(input: Array, dim: int, index: Array, value: Array) -> Array:
    return _write_slices(input.copy(), dim, index, converted(value, input.dtype), "none")


@kernel
def index_fill_scalar(input: Array, dim: int, index: Array, value: float) -> Array:
    return index_fill_tensor(input, dim, index, element("value", value, input.dtype))


@kernel
def inplace_index_add(input: Array, dim: int, index: Array, source: Array, alpha: float) -> Array:
    if alpha != 1:
        source = scaled(source, alpha)
    return _write_slices(input, dim, index, source, "add")


@kernel
def index_add_ext(input: Array, index: Array, source: Array, axis: int, alpha: float) -> Array:
    return inplace_index_add(input.copy(), axis, index, source, alpha)


@kernel
def inplace_index_put(
    input: Array, indices: tuple[Array, ...], values: Array, accumulate: bool
) -> Array:
    if accumulate and len(indices) == 1 and indices[0].dtype.kind == "i":
        # Whole rows, as in the gradient of a look-up, have a faster way.
        rows = stretched(values, indices[0].shape + input.shape[1:])
        rows = rows.reshape((indices[0].size, *input.shape[1:]))
        return _write_slices(input, 0, indices[0], rows, "add")
    try:
        _write(input, as_key(indices), values, "add" if accumulate else "none", "indices")
    except OperatorError:
        raise
    except (TypeError, ValueError) as error:
        # How many places a mask names is beyond the shape rule.
        raise bad_index("values", error) from None
    return input
