"""Comparisons and logic, from `equal`, `less`, `less_equal` and the bitwise operators."""

import math

from opdialect.api import promote
from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import as_dtype, is_exact, is_nan, widest
from opdialect.libraries.ms.gradients import in_float64
from opdialect.model.dtypes import COMPLEXES


@op.not_equal.body
def _(input: Value, other: Value) -> Value:
    return op.logical_not(input == other)


@op.ne_scalar.body
def _(input: Value, other: float) -> Value:
    return op.not_equal(input, other)


@op.greater.body
def _(input: Value, other: Value) -> Value:
    return other < input


@op.greater_equal.body
def _(input: Value, other: Value) -> Value:
    return other <= input


@op.equal_ext.body
def _(input: Value, other: Value) -> Value:
    if input.shape != other.shape:
        return op.zeros((1,), "bool")
    if input.dtype == other.dtype:
        are_equal = input == other
    elif is_exact(input) and is_exact(other):
        # No dtype holds all integers, but their low bits and their signs tell them apart.
        have_same_bits = op.cast(input, "int64") == op.cast(other, "int64")
        are_equal = have_same_bits & ((input < 0) == (other < 0))
    else:
        dtype = "complex128" if input.dtype in COMPLEXES or other.dtype in COMPLEXES else "float64"
        are_equal = as_dtype(input, dtype) == as_dtype(other, dtype)
    return op.reshape(op.reduce_all(are_equal), (1,))


def _magnitude(tensor: Value) -> Value:
    return in_float64(op.abs(tensor))


@op.isclose.body
def _(input: Value, other: Value, rtol: float, atol: float, equal_nan: bool) -> Value:
    if is_exact(input):
        # The gap between two integers always fits uint64, where it is exact.
        greater, lesser = op.maximum(input, other), op.minimum(input, other)
        gap = in_float64(op.cast(greater, "uint64") - op.cast(lesser, "uint64"))
        size = op.abs(in_float64(other))
    else:
        gap, size = _magnitude(widest(input) - widest(other)), _magnitude(widest(other))
    close = ((gap <= size * rtol + atol) & op.isfinite(gap)) | (input == other)
    return close | (is_nan(input) & is_nan(other)) if equal_nan else close


@op.all_finite.body
def _(tensors: list[Value]) -> Value:
    are_finite = op.ones((), "bool")
    for tensor in tensors:
        are_finite = op.logical_and(are_finite, op.reduce_all(op.isfinite(tensor)))
    return op.logical_not(are_finite)


@op.isfinite.body
def _(input: Value) -> Value:
    # The magnitude of a finite complex number may overflow.
    return input - input == 0 if input.dtype in COMPLEXES else op.abs(input) < math.inf


@op.isinf.body
def _(input: Value) -> Value:
    is_huge = op.abs(input) == math.inf
    return is_huge & ~op.isfinite(input) if input.dtype in COMPLEXES else is_huge


@op.isneginf.body
def _(input: Value) -> Value:
    return input == -math.inf


@op.logical_not.body
def _(input: Value) -> Value:
    return op.equal(input, False)


@op.logical_and.body
def _(x: Value, y: Value) -> Value:
    return as_dtype(x, "bool") & as_dtype(y, "bool")


@op.logical_or.body
def _(x: Value, y: Value) -> Value:
    return as_dtype(x, "bool") | as_dtype(y, "bool")


@op.logical_xor.body
def _(input: Value, other: Value) -> Value:
    return as_dtype(input, "bool") ^ as_dtype(other, "bool")


@op.bitwise_not.body
def _(input: Value) -> Value:
    return op.logical_not(input) if input.dtype == "bool" else -1 - input


def _low_bits(number: int, beside: Value) -> Value:
    """As many bits of a number as the result has. A sum wraps round, where a cast would refuse."""
    return op.zeros((), promote(beside.dtype, number)) + number


@op.bitwise_and_scalar.body
def _(input: Value, other: int) -> Value:
    return input & _low_bits(other, input)


@op.bitwise_or_scalar.body
def _(input: Value, other: int) -> Value:
    return input | _low_bits(other, input)


@op.bitwise_xor_scalar.body
def _(input: Value, other: int) -> Value:
    return input ^ _low_bits(other, input)
