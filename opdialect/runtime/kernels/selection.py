"""Choosing, limiting, blending and overwriting elements."""

from functools import cache
from typing import Any

import numpy as np

from opdialect.runtime.kernels import KERNELS, kernel
from opdialect.runtime.kernels.common import Array, as_dtype, constant, widen
from opdialect.runtime.kernels.elementwise import (
    EXACT,
    ONE,
    chosen,
    clamped,
    converted,
    dtype_with,
    formula_kernel,
    in_place,
    masked,
    promoted,
    scalar,
)

KERNELS["select"] = chosen


@kernel
def select_v2(condition: Array, input: Array, other: Array) -> Array:
    return chosen(condition, *promoted(input, other))


@kernel
def masked_fill(input: Array, mask: Array, value: Array) -> Array:
    return chosen(mask, converted(value, input.dtype), input)


@kernel
def inplace_masked_fill_tensor(input: Array, mask: Array, value: Array) -> Array:
    np.copyto(input, converted(value, input.dtype), where=mask)
    return input


@kernel
def inplace_masked_fill_scalar(input: Array, mask: Array, value: float) -> Array:
    return inplace_masked_fill_tensor(input, mask, scalar(value, input.dtype))


@kernel
def inplace_copy(variable: Array, value: Array) -> Array:
    variable[...] = converted(value, variable.dtype)
    return variable


KERNELS["inplace_fill_tensor"] = inplace_copy


@kernel
def inplace_fill_scalar(input: Array, value: float) -> Array:
    input[...] = scalar(value, input.dtype)
    return input


@kernel
def inplace_zero(input: Array) -> Array:
    input.fill(0)
    return input


def _bound(number: float | None, dtype: np.dtype[Any]) -> Array | None:
    """A bound beyond an integer dtype stops at the dtype's end."""
    if number is None:
        return None
    if dtype in EXACT:
        limits = np.iinfo(dtype)
        number = min(max(number, limits.min), limits.max)
    return np.array(number, dtype)


@kernel
def clamp_scalar(
    input: Array, low: float | None, high: float | None, out: Array | None = None
) -> Array:
    dtype = input.dtype
    if dtype in EXACT and float in (type(low), type(high)):
        input = input.astype(dtype := dtype_with(dtype, float))
    return clamped(input, _bound(low, dtype), _bound(high, dtype), out)


@kernel
def inplace_clamp_scalar(input: Array, low: float | None, high: float | None) -> Array:
    return clamp_scalar(input, low, high, input)


KERNELS.update(hardtanh=clamp_scalar, inplace_hardtanh=inplace_clamp_scalar)


@kernel
def clamp_tensor(input: Array, low: Array | None, high: Array | None) -> Array:
    if low is not None:
        input = np.maximum(*promoted(input, low))
    return input if high is None else np.minimum(*promoted(input, high))


KERNELS["inplace_clamp_tensor"] = in_place(clamp_tensor)


@cache
def _largest(dtype: np.dtype[Any]) -> float:
    if dtype.name != "bfloat16":
        return float(np.finfo(dtype).max)
    import ml_dtypes

    return float(ml_dtypes.finfo(dtype).max)


@kernel
def nan_to_num(
    input: Array, nan: float | None, posinf: float | None, neginf: float | None
) -> Array:
    dtype = input.dtype
    if dtype in EXACT:
        return input.copy()
    values, largest = widen(input), _largest(dtype)
    result = clamped(values, constant(-largest, values.dtype), constant(largest, values.dtype))
    for special, substitute in ((np.inf, posinf), (-np.inf, neginf)):
        if substitute is not None:
            result = chosen(values == special, np.array(substitute, values.dtype), result)
    if nan:
        return as_dtype(chosen(values == values, result, np.array(nan, values.dtype)), dtype)
    return as_dtype(masked(result, values == values), dtype)


@formula_kernel
def lerp(start: Array, end: Array, weight: Array) -> Array:
    # Unlike start + weight * (end - start), this gives `end` exactly at a weight of 1.
    weight = as_dtype(weight, start.dtype).reshape(weight.shape or 1)
    return start * (ONE - weight) + end * weight


@formula_kernel
def lerp_scalar(start: Array, end: Array, weight: float) -> Array:
    result = end - start
    result *= weight if weight < 0.5 else weight - 1
    result += start if weight < 0.5 else end
    return result
