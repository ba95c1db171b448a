"""The functions of one tensor that follow from others."""

import math

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import as_dtype, floated, is_exact
from opdialect.libraries.ms.pointwise.signatures import floating
from opdialect.model.dtypes import COMPLEXES

_SINC_FLAT = 1e-9
"""Within this of zero, `sinc` rounds to 1 in every dtype."""


@op.type_as.body
def _(input: Value, other: Value) -> Value:
    return op.cast(input, other.dtype)


@op.sign.body
def _(input: Value) -> Value:
    if input.dtype == "bool":
        return input
    if is_exact(input):
        return op.clamp_scalar(input, -1, 1)
    zero_or_nan = op.stop_gradient(op.abs(input))
    return op.select(input > 0, 1, op.select(input < 0, -1, zero_or_nan))


@op.ceil.body
def _(input: Value) -> Value:
    return input if is_exact(input) else -op.floor(-input)


@op.trunc.body
def _(input: Value) -> Value:
    return input if is_exact(input) else op.select(input < 0, op.ceil(input), op.floor(input))


@op.frac.body
def _(input: Value) -> Value:
    return input - op.trunc(input)


@op.square.body
def _(input: Value) -> Value:
    return input * input


@op.reciprocal.body
def _(input: Value) -> Value:
    return 1 / input


@op.rsqrt.body
def _(input: Value) -> Value:
    return as_dtype(1 / op.sqrt(floated(input)), floating(input.dtype))


@op.exp2.body
def _(input: Value) -> Value:
    return 2.0**input


def _real(tensor: Value) -> Value:
    return op.cast(tensor, "float64") if tensor.dtype in COMPLEXES else tensor


@op.sinc.body
def _(input: Value) -> Value:
    x = floated(input)
    # Half turns come off exactly, before the product with pi rounds. Each changes the sign.
    half_turns = op.round(_real(x))
    sine = op.sin((x - half_turns) * math.pi)
    sine = op.select(op.frac(half_turns * 0.5) == 0, sine, -sine)
    is_flat = _real(op.abs(x)) < _SINC_FLAT
    ratio = sine / math.pi / op.select(is_flat, 1, x)
    return as_dtype(op.select(is_flat, 1, ratio), floating(input.dtype))


@op.inplace_floor.body
def _(input: Value) -> Value:
    return op.floor(input)


@op.inplace_exp.body
def _(input: Value) -> Value:
    return op.exp(input)


@op.inplace_tanh.body
def _(input: Value) -> Value:
    return op.tanh(input)


@op.inplace_erfinv.body
def _(input: Value) -> Value:
    return op.erfinv(input)
