"""What kernels that work element by element share: promotion, masks and a working dtype."""

from functools import cache, wraps
from inspect import unwrap
from typing import Any

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, Kernel
from opdialect.libraries.ms.kernels.arrays import (
    EXACT,
    FLOAT32,
    LARGE,
    NATIVE,
    Array,
    as_dtype,
    constant,
    widen,
)
from opdialect.model.dtypes import promote_tensors
from opdialect.runtime.numpy.dtypes import numpy_dtype

ZERO, HALF, ONE = (constant(value, FLOAT32) for value in (0, 0.5, 1))

_BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}

_where = unwrap(np.where)
"""Without the search for `__array_function__`, which no plain array needs."""


@cache
def common_dtype(left: np.dtype[Any], right: np.dtype[Any]) -> np.dtype[Any]:
    return numpy_dtype(promote_tensors(left.name, right.name))


def promoted(left: Array, right: Array) -> tuple[Array, Array]:
    if left.dtype is right.dtype:
        return left, right
    dtype = common_dtype(left.dtype, right.dtype)
    return as_dtype(left, dtype), as_dtype(right, dtype)


def masked(values: Array, keep: Array) -> Array:
    """`values`, and zero where `keep` is false.

    Multiplying the bits is several times as fast as `np.where`, which branches on each element,
    and unlike a float product it also clears infinities and NaN.
    """
    if values.size < LARGE or values.itemsize not in _BITS:
        return _where(keep, values, constant(0, values.dtype))
    return (values.view(_BITS[values.itemsize]) * keep).view(values.dtype)


def chosen(condition: Array, left: Array, right: Array) -> Array:
    """`np.where` for tensors of one dtype, without its branches on large ones."""
    if condition.size < LARGE or left.itemsize not in _BITS:
        return _where(condition, left, right)
    bits = _BITS[left.itemsize]
    result = np.multiply(left.view(bits) ^ right.view(bits), condition, dtype=bits)
    result ^= right.view(bits)
    return result.view(left.dtype)


def clamped(input: Array, low: Array | None, high: Array | None, out: Array | None = None) -> Array:
    """Bounds of rank 0, at least one of them given."""
    if input.size >= LARGE and input.dtype in NATIVE:
        # With one bound `clip` hands over to `maximum`, whose loop for a scalar is slower.
        return input.clip(-np.inf if low is None else low, np.inf if high is None else high, out)
    # With the bound first, a zero that equals it keeps its sign, as it does in `clip`.
    if low is not None:
        input = np.maximum(low, input, out=out)
    return input if high is None else np.minimum(high, input, out=out)


def formula(function: Kernel) -> Kernel:
    """Lets a real formula assume float32 or float64 tensors of at least one dimension.

    So it rounds once, and its intermediate values are arrays that `out=` can reuse. The result has
    the first argument's dtype, or float32 for integers.
    """

    @wraps(function)
    def adapted(first: Array, *others: Any) -> Array:
        dtype = first.dtype
        if dtype in NATIVE and first.ndim:
            result = function(first, *others) if others else function(first)
            return result if result.dtype is dtype else result.astype(dtype)
        arguments = (first, *others)
        result = function(*map(_widened, arguments))
        if not any(getattr(argument, "ndim", 0) for argument in arguments):
            result = result.reshape(())
        return as_dtype(result, FLOAT32 if dtype in EXACT else dtype)

    return adapted


def _widened(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    value = value.astype(FLOAT32) if value.dtype in EXACT else widen(value)
    return value if value.ndim else value.reshape(1)


def in_place(function: Kernel) -> Kernel:
    """A kernel that writes the result of `function` into its first argument."""

    def write(input: Array, *others: Any) -> Array:
        input[...] = function(input, *others)
        return input

    return write


def formula_kernel(function: Kernel) -> Kernel:
    """`@kernel` and `@formula` together. The name stays bound to the plain formula."""
    KERNELS[function.__name__] = formula(function)
    return function
