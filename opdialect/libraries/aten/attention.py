"""Attention."""

import math

from opdialect.api import require
from opdialect.libraries.aten.activation import gelu, safe_softmax
from opdialect.libraries.aten.base import Floating, Value, ms, overload
from opdialect.libraries.aten.normalization import layer_norm
from opdialect.libraries.aten.views import unflatten
from opdialect.libraries.ms.bodies import positions, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import require_broadcasts_to, require_dtype, require_shape


def _for_each_query_head(heads: Value, query: Value) -> Value:
    count = heads.shape[-3]
    require(query.shape[-3] % count == 0, f"{count} heads cannot serve those of {query.shape}")
    return ms.repeat_interleave_int(heads, query.shape[-3] // count, -3)


def _scores(
    query: Value, key: Value, mask: Value | None, is_causal: bool, scale: float | None
) -> Value:
    factor = max(query.shape[-1], 1) ** -0.5 if scale is None else scale
    scores = (widened(query) * factor) @ ms.transpose_ext(widened(key), -1, -2)
    if is_causal:
        queries, keys = positions(scores.shape[-2]), positions(scores.shape[-1])
        scores = ms.masked_fill(scores, keys > ms.expand_dims(queries, 1), -math.inf)
    if mask is None:
        return scores
    require_broadcasts_to(mask, scores.shape, "attn_mask")
    if mask.dtype == "bool":
        return ms.select(mask, scores, -math.inf)
    return scores + rounded_like(mask, scores)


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
    scores = _scores(query, key, attn_mask, is_causal, scale)
    weights = ms.softmax(scores, (-1,)) if attn_mask is None else safe_softmax(scores, -1)
    return rounded_like(weights @ widened(value), query)


@overload("_scaled_dot_product_flash_attention_for_cpu", results=("output", "logsumexp"))
def attention_with_totals(
    query: Floating,
    key: Floating,
    value: Floating,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> tuple[Value, Value]:
    """`scaled_dot_product_attention`, and the `logsumexp` of each query's scores."""
    output = attention(query, key, value, attn_mask, dropout_p, is_causal, scale, True)
    scores = _scores(query, _for_each_query_head(key, query), attn_mask, is_causal, scale)
    totals = ms.logsumexp(scores, (-1,))
    return output, ms.masked_fill(totals, totals == -math.inf, 0)


def _heads(x: Value, weight: Value, bias: Value, part: int, count: int) -> Value:
    """One of the three projections that `weight` holds, as (batch, heads, steps, width)."""
    width = x.shape[2]
    own = ms.narrow(weight, 0, part * width, width), ms.narrow(bias, 0, part * width, width)
    return ms.transpose_ext(unflatten(ms.dense(x, *own), 2, (count, -1)), 1, 2)


@overload("_native_multi_head_attention")
def multi_head_attention(
    query: Floating,
    key: Floating,
    value: Floating,
    embed_dim: int,
    num_head: int,
    qkv_weight: Floating,
    qkv_bias: Floating,
    proj_weight: Floating,
    proj_bias: Floating,
    mask: Value | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Value, Value]:
    """Attention with its projections, and its weights, which are empty unless they are needed.

    The mask holds where a key is hidden. With a `mask_type` of 1 it has a row for each sample.
    """
    require(query.ndim == 3, f"'query' must have rank 3, got {query.shape}")
    require(query.shape[2] == embed_dim, f"'query' {query.shape} must end in {embed_dim}")
    require_shape(qkv_weight, (3 * embed_dim, embed_dim), "qkv_weight")
    queries = _heads(query, qkv_weight, qkv_bias, 0, num_head)
    scores = _scores(queries, _heads(key, qkv_weight, qkv_bias, 1, num_head), None, False, None)
    if mask is not None:
        is_hidden = ms.cast(mask[:, None, None] if mask_type == 1 else mask, "bool")
        scores = ms.masked_fill(scores, is_hidden, -math.inf)
    weights = rounded_like(ms.softmax(scores, (-1,)), query)
    mixed = ms.transpose_ext(weights @ _heads(value, qkv_weight, qkv_bias, 2, num_head), 1, 2)
    output = ms.dense(ms.reshape(mixed, query.shape), proj_weight, proj_bias)
    if not need_weights:
        return output, ms.new_zeros(query, (0,))
    return output, ms.mean_ext(weights, (1,)) if average_attn_weights else weights


@overload("_transformer_encoder_layer_fwd")
def encoder_layer(
    src: Floating,
    embed_dim: int,
    num_heads: int,
    qkv_weight: Floating,
    qkv_bias: Floating,
    proj_weight: Floating,
    proj_bias: Floating,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Floating,
    norm_bias_1: Floating,
    norm_weight_2: Floating,
    norm_bias_2: Floating,
    ffn_weight_1: Floating,
    ffn_bias_1: Floating,
    ffn_weight_2: Floating,
    ffn_bias_2: Floating,
    mask: Value | None = None,
    mask_type: int | None = None,
) -> Value:
    """Self-attention and a feed-forward block, each with a residual and a layer norm."""
    first_norm = (embed_dim,), norm_weight_1, norm_bias_1, eps
    second_norm = (embed_dim,), norm_weight_2, norm_bias_2, eps
    layer = embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias
    given = layer_norm(src, *first_norm) if norm_first else src
    x = src + multi_head_attention(given, given, given, *layer, mask, False, False, mask_type)[0]
    x = x if norm_first else layer_norm(x, *first_norm)
    hidden = ms.dense(layer_norm(x, *second_norm) if norm_first else x, ffn_weight_1, ffn_bias_1)
    x = x + ms.dense(gelu(hidden) if use_gelu else ms.relu(hidden), ffn_weight_2, ffn_bias_2)
    return x if norm_first else layer_norm(x, *second_norm)
