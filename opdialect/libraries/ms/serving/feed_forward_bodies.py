"""The feed-forward network. It computes in float64, so that its hidden layer stays in range."""

import math

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import rounded_like
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.serving.bodies import dequantized_columns
from opdialect.libraries.ms.serving.feed_forward import GATED
from opdialect.libraries.ms.serving.tiles import affine

FAST_GELU_SLOPE = 1.702


def _pointwise(hidden: Value, activation: str) -> Value:
    if activation == "fastgelu":
        return op.silu(hidden * FAST_GELU_SLOPE) / FAST_GELU_SLOPE
    if activation in ("gelu", "geglu"):
        return op.gelu(hidden)
    return op.relu(hidden) if activation in ("relu", "reglu") else op.silu(hidden)


def _activated(hidden: Value, activation: str) -> Value:
    if activation not in GATED:
        return _pointwise(hidden, activation)
    half = hidden.shape[1] // 2
    return op.narrow(hidden, 1, 0, half) * _pointwise(op.narrow(hidden, 1, half, half), activation)


@op.ffn_ext.body
def _(
    x: Value,
    weight1: Value,
    weight2: Value,
    expertTokens: Ints | None,
    bias1: Value,
    bias2: Value,
    antiquant_scale1: Value,
    antiquant_scale2: Value,
    antiquant_offset1: Value,
    antiquant_offset2: Value,
    activation: str,
) -> Value:
    counts = None if expertTokens is None else op.tuple_to_tensor(expertTokens, "int64")
    first = dequantized_columns(weight1, antiquant_scale1, antiquant_offset1, "float64")
    second = dequantized_columns(weight2, antiquant_scale2, antiquant_offset2, "float64")
    tokens = op.reshape(in_float64(x), (math.prod(x.shape[:-1]), x.shape[-1]))
    hidden = _activated(affine(tokens, first, bias1, counts), activation)
    return op.reshape(rounded_like(affine(hidden, second, bias2, counts), x), x.shape)
