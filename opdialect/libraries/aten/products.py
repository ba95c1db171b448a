"""Products of matrices, and attention."""

import math

from opdialect.api import Number, require
from opdialect.libraries.aten.activation import safe_softmax
from opdialect.libraries.aten.base import Floating, Value, ms, overload
from opdialect.libraries.ms.bodies import positions, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import require_broadcasts_to, require_dtype


@overload("mm")
def mm(self: Value, mat2: Value) -> Value:
    """The product of two matrices."""
    return ms.mm_ext(self, mat2)


@overload("bmm")
def bmm(self: Value, mat2: Value) -> Value:
    """The products of two batches of matrices."""
    return ms.bmm_ext(self, mat2)


@overload("matmul")
def matmul(self: Value, other: Value) -> Value:
    """`self @ other`"""
    return self @ other


@overload("addmm", in_place=True)
def addmm(self: Value, mat1: Value, mat2: Value, beta: Number = 1, alpha: Number = 1) -> Value:
    """`beta * self + alpha * (mat1 @ mat2)`"""
    return ms.addmm(self, mat1, mat2, beta, alpha)


@overload("baddbmm", in_place=True)
def baddbmm(
    self: Value, batch1: Value, batch2: Value, beta: Number = 1, alpha: Number = 1
) -> Value:
    """As `addmm`, for batches of matrices."""
    return ms.baddbmm(self, batch1, batch2, beta, alpha)


@overload("linear")
def linear(input: Value, weight: Value, bias: Value | None = None) -> Value:
    """`input @ weight.T + bias`"""
    return ms.dense(input, weight, bias)


@overload("outer")
def outer(self: Value, vec2: Value) -> Value:
    """The products of all pairs of elements of two vectors."""
    return ms.outer(self, vec2)


def _for_each_query_head(heads: Value, query: Value) -> Value:
    count = heads.shape[-3]
    require(query.shape[-3] % count == 0, f"{count} heads cannot serve those of {query.shape}")
    return ms.repeat_interleave_int(heads, query.shape[-3] // count, -3)


def _attention_weights(scores: Value, mask: Value | None, is_causal: bool) -> Value:
    if is_causal:
        queries, keys = positions(scores.shape[-2]), positions(scores.shape[-1])
        scores = ms.masked_fill(scores, keys > ms.expand_dims(queries, 1), -math.inf)
    if mask is None:
        return ms.softmax(scores, (-1,))
    require_broadcasts_to(mask, scores.shape, "attn_mask")
    if mask.dtype == "bool":
        return safe_softmax(ms.select(mask, scores, -math.inf), -1)
    return safe_softmax(scores + rounded_like(mask, scores), -1)


@overload("scaled_dot_product_attention")
def attention(
    query: Floating,
    key: Floating,
    value: Floating,
    attn_mask: Value | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    """`softmax(scale * query @ key.mT + attn_mask) @ value`. A query that sees no key gives zeros.

    Dropout is refused, so that the operator has no side effect.
    """
    require(dropout_p == 0, "attention with dropout is not supported; export in eval() mode")
    require(min(query.ndim, key.ndim, value.ndim) >= 2, "it needs matrices, or batches of them")
    require_dtype(key, query.dtype, "key")
    require_dtype(value, query.dtype, "value")
    if enable_gqa:
        key, value = _for_each_query_head(key, query), _for_each_query_head(value, query)
    factor = max(query.shape[-1], 1) ** -0.5 if scale is None else scale
    scores = (widened(query) * factor) @ ms.transpose_ext(widened(key), -1, -2)
    return rounded_like(_attention_weights(scores, attn_mask, is_causal) @ widened(value), query)
