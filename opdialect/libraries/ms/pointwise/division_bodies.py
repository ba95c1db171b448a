"""Quotients and remainders, from `div`, `divmod` and `fmod_tensor`."""

from opdialect.api import promote
from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import as_dtype, is_exact
from opdialect.model.dtypes import FLOATS


@op.divs.body
@op.inplace_div.body
@op.inplace_divs.body
def _(input: Value, other: Value) -> Value:
    return input / other


@op.divmods.body
@op.inplace_divmod.body
@op.inplace_divmods.body
def _(input: Value, other: Value, rounding_mode: str | None) -> Value:
    return op.divmod(input, other, rounding_mode)


@op.remainder_tensor_tensor.body
def _(input: Value, other: Value) -> Value:
    rest = op.fmod_tensor(input, other)
    rest = op.select((rest != 0) & ((rest < 0) != (other < 0)), rest + other, rest)
    if is_exact(rest):
        return rest
    # A zero has the sign of `other` too. Adding it to 0, or taking it from 0, gives a positive one.
    return op.select(other < 0, -(0 - rest), rest + 0)


def _left_over(operator: Value, input: Value, other: Value, dtype: str) -> Value:
    """Of a tensor and a number, in a dtype that holds both."""
    working = "float64" if dtype in FLOATS else "uint64" if dtype == "uint64" else "int64"
    return as_dtype(operator(op.cast(input, working), op.cast(other, working)), dtype)


@op.fmod_scalar.body
def _(input: Value, other: float) -> Value:
    return _left_over(op.fmod_tensor, input, other, promote(input.dtype, other))


@op.remainder_tensor_scalar.body
def _(input: Value, other: float) -> Value:
    return _left_over(op.remainder_tensor_tensor, input, other, promote(input.dtype, other))


@op.remainder_scalar_tensor.body
def _(input: float, other: Value) -> Value:
    return _left_over(op.remainder_tensor_tensor, input, other, promote(other.dtype, input))
