"""The two layers of a transformer's feed-forward network, with or without experts."""

import math
from typing import Annotated, Literal, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import PRIM_INIT, Sizes, ms
from opdialect.libraries.ms.rules import like, require_shape
from opdialect.libraries.ms.serving.rules import (
    FloatsOrInt8,
    Precision,
    per_column,
    require_absent,
    require_bias,
    require_offset,
    require_weight,
)

Tokens: TypeAlias = Annotated[FloatTensor, Constraint(ranks=tuple(range(2, 9)))]
Weight: TypeAlias = Annotated[FloatsOrInt8, Constraint(ranks=(2, 3))]
Counts: TypeAlias = Annotated[Sizes, Constraint(minimum=0, casts=("tensor",))]
Activation: TypeAlias = Annotated[
    Literal["fastgelu", "gelu", "relu", "silu", "geglu", "reglu", "swiglu"], PRIM_INIT
]

GATED = ("geglu", "reglu", "swiglu")


@ms.operator(results="y", class_name="FFNExt")
def ffn_ext(
    x: Tokens,
    weight1: Weight,
    weight2: Weight,
    expertTokens: Counts | None = None,
    bias1: FloatTensor | None = None,
    bias2: FloatTensor | None = None,
    scale: Tensor | None = None,
    offset: Tensor | None = None,
    deqScale1: Tensor | None = None,
    deqScale2: Tensor | None = None,
    antiquant_scale1: FloatTensor | None = None,
    antiquant_scale2: FloatTensor | None = None,
    antiquant_offset1: FloatTensor | None = None,
    antiquant_offset2: FloatTensor | None = None,
    activation: Activation = "fastgelu",
    inner_precise: Precision = 0,
) -> Tensor:
    """`activation(x @ weight1 + bias1) @ weight2 + bias2`.

    With `expertTokens`, the weights and biases are stacked, and each expert takes that many of the
    tokens in turn. An int8 weight stands for `(weight + antiquant_offset) * antiquant_scale`.
    "fastgelu" is `x * sigmoid(1.702 * x)`, and "gelu" is the tanh approximation. A gated
    activation multiplies the first half of its input by the activated second half, which is the
    other way round from the operator `swiglu`.
    """
    require_absent(scale, "scale")
    require_absent(offset, "offset")
    require_absent(deqScale1, "deqScale1")
    require_absent(deqScale2, "deqScale2")
    experts: Sizes = ()
    if expertTokens is not None:
        tokens, experts = math.prod(x.shape[:-1]), (len(expertTokens),)
        require(len(expertTokens) > 0, "'expertTokens' must not be empty")
        require(sum(expertTokens) == tokens, f"'expertTokens' must add up to the {tokens} tokens")
    width, hidden = x.shape[-1], weight2.shape[-2]
    columns = 2 * hidden if activation in GATED else hidden
    require_shape(weight1, (*experts, width, columns), "weight1")
    require_shape(weight2, (*experts, hidden, width), "weight2")
    require_weight(weight1, antiquant_scale1, x.dtype, "weight1", "antiquant_scale1")
    require_weight(weight2, antiquant_scale2, x.dtype, "weight2", "antiquant_scale2")
    require_offset(antiquant_offset1, antiquant_scale1, "antiquant_offset1")
    require_offset(antiquant_offset2, antiquant_scale2, "antiquant_offset2")
    require_bias(bias1, per_column(weight1), x.dtype, "bias1")
    require_bias(bias2, per_column(weight2), x.dtype, "bias2")
    return like(x)
