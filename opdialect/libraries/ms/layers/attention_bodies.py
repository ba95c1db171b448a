"""Attention, which computes in float64, and rotary position embedding."""

import math

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import (
    as_dtype,
    greatest,
    positions,
    rounded_like,
    summed_to,
    unpacked_bits,
)
from opdialect.libraries.ms.gradients import in_float64, widened
from opdialect.libraries.ms.layers.attention_layouts import (
    BAND_FROM_END,
    CAUSAL_FROM_END,
    CAUSAL_FROM_START,
    FUSED_HEADS,
    MASK_IN_BAND,
    MASK_ONLY,
    PACKED,
    STATISTIC_COPIES,
)
from opdialect.model.scalars import FLOAT_FORMATS

_LARGEST_FLOAT32 = FLOAT_FORMATS["float32"].largest
_LARGEST_FLOAT64 = FLOAT_FORMATS["float64"].largest


def _by_head(tokens: Value, layout: str, heads: int) -> Value:
    """In float64, as BNSD: batch, head, position and depth."""
    x = in_float64(tokens)
    if layout in PACKED:
        x = op.expand_dims(x, 0)
    if layout in FUSED_HEADS:
        x = op.reshape(x, (x.shape[0], x.shape[1], heads, x.shape[2] // heads))
    if layout == "BNSD":
        return x
    return op.transpose(x, (1, 2, 0, 3) if layout == "SBH" else (0, 2, 1, 3))


def _laid_out(by_head: Value, model: Value, layout: str) -> Value:
    """Undoes `_by_head`. The result has the type of `model`, but for its last size."""
    _, heads, _, depth = by_head.shape
    x = rounded_like(by_head, model)
    if layout != "BNSD":
        x = op.transpose(x, (2, 0, 1, 3) if layout == "SBH" else (0, 2, 1, 3))
    return op.reshape(x, (*model.shape[:-1], heads * depth if layout in FUSED_HEADS else depth))


def _heads(query: Value, key: Value, value: Value, count: int, layout: str) -> Value:
    # Only the layouts with fused heads need to be told how many there are.
    shared = key.shape[-1] * count // query.shape[-1]
    return (
        _by_head(query, layout, count),
        _by_head(key, layout, shared),
        _by_head(value, layout, shared),
    )


def _stacked(rows: Value, key: Value) -> Value:
    """The heads that share a head of `key`, as one long run of rows."""
    batch, heads, length, last = rows.shape
    return op.reshape(rows, (batch, key.shape[1], heads // key.shape[1] * length, last))


def _product(rows: Value, shared: Value, is_transposed: bool) -> Value:
    """Each head of `rows` times the head of a key or a value that it shares with others."""
    product = op.batch_mat_mul(_stacked(rows, shared), shared, False, is_transposed)
    return op.reshape(product, (*rows.shape[:3], product.shape[3]))


def _sequences(ends: Ints | None, total: int, from_end: bool) -> tuple[Value, Value]:
    """The sequence of each token, and its position there."""
    tokens = positions(total)
    sequence, origin, start = op.zeros_like_ext(tokens), op.zeros_like_ext(tokens), 0
    for end in ends or (total,):
        has_begun = tokens >= start
        sequence = sequence + has_begun
        origin = op.select(has_begun, end if from_end else start, origin)
        start = end
    return sequence, tokens - origin


def _hidden(mask: Value, queries: int, keys: int, ends: Value, band: Value) -> Value:
    """Which keys each query does not see."""
    mode, behind, ahead = band
    query_sequence, query_at = _sequences(ends[0], queries, mode >= CAUSAL_FROM_END)
    key_sequence, key_at = _sequences(ends[1], keys, mode >= CAUSAL_FROM_END)
    lead = key_at - op.expand_dims(query_at, 1)
    hidden = key_sequence != op.expand_dims(query_sequence, 1)
    if mode in (CAUSAL_FROM_START, CAUSAL_FROM_END):
        return hidden | (lead > 0)
    if mode == BAND_FROM_END or (mode == MASK_IN_BAND and mask is not None):
        hidden = hidden | (lead > ahead) | (-lead > behind)
    if mode <= MASK_ONLY and mask is not None:
        hidden = hidden | as_dtype(mask, "bool")
    return hidden


def _softmax(query: Value, key: Value, shift: Value, hidden: Value, scale: float) -> Value:
    """The weights, then each row's greatest score and its sum of exponentials."""
    scores, common = _product(query, key, True), op.zeros((), "float64")
    if shift is not None:
        # What a row's shifts have in common changes no weight, but would swallow the scores.
        sign = 1 if scale > 0 else -1
        leading = greatest(op.select(hidden, -math.inf, in_float64(shift) * sign), (3,))
        common = op.select(op.isfinite(leading), leading * sign, 0)
        scores = scores + (shift - common)
    scores = op.select(hidden, -math.inf, scores * scale)
    # With these floors, a query that sees no key gets weights of 0 rather than NaN.
    maxima = op.maximum(greatest(scores, (3,)), -_LARGEST_FLOAT64)
    terms = op.exp(scores - maxima)
    sums = op.sum_ext(terms, (3,), True)
    return terms / op.clamp_scalar(sums, 1), maxima + common * scale, sums


def _dropped(scores: Value, bits: Value, keep_prob: float) -> Value:
    if bits is None:
        return scores
    return scores * unpacked_bits(bits, scores.shape[3]) / (keep_prob if keep_prob > 0 else 1.0)


def _row_statistic(rows: Value, layout: str, query: Value) -> Value:
    batch, heads, length, _ = rows.shape
    if query.dtype != "float64":
        rows = op.cast(op.clamp_scalar(rows, -_LARGEST_FLOAT32, _LARGEST_FLOAT32), "float32")
    copies = op.broadcast_to(rows, (batch, heads, length, STATISTIC_COPIES))
    if layout not in PACKED:
        return op.stop_gradient(copies)
    by_token = op.stop_gradient(op.transpose_ext(copies[0], 0, 1))
    return op.reshape(by_token, (length, heads * STATISTIC_COPIES)) if layout == "TH" else by_token


@op.flash_attention_score.body
def _(
    query: Value,
    key: Value,
    value: Value,
    real_shift: Value,
    drop_mask: Value,
    attn_mask: Value,
    actual_seq_qlen: Ints | None,
    actual_seq_kvlen: Ints | None,
    head_num: int,
    keep_prob: float,
    scale_value: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    sparse_mode: int,
) -> Value:
    queries, keys, values = _heads(query, key, value, head_num, input_layout)
    ends, band = (actual_seq_qlen, actual_seq_kvlen), (sparse_mode, pre_tokens, next_tokens)
    hidden = _hidden(attn_mask, queries.shape[2], keys.shape[2], ends, band)
    weights, maxima, sums = _softmax(queries, keys, real_shift, hidden, scale_value)
    output = _product(_dropped(weights, drop_mask, keep_prob), values, False)
    return (
        _row_statistic(maxima, input_layout, query),
        _row_statistic(sums, input_layout, query),
        op.new_zeros(query, (1,)),
        _laid_out(output, query, input_layout),
    )


@op.flash_attention_score_grad.body
def _(
    query: Value,
    key: Value,
    value: Value,
    dy: Value,
    pse_shift: Value,
    drop_mask: Value,
    atten_mask: Value,
    actual_seq_qlen: Ints | None,
    actual_seq_kvlen: Ints | None,
    head_num: int,
    keep_prob: float,
    scale_value: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    sparse_mode: int,
) -> Value:
    queries, keys, values = _heads(query, key, value, head_num, input_layout)
    ends, band = (actual_seq_qlen, actual_seq_kvlen), (sparse_mode, pre_tokens, next_tokens)
    hidden = _hidden(atten_mask, queries.shape[2], keys.shape[2], ends, band)
    weights = _softmax(queries, keys, pse_shift, hidden, scale_value)[0]
    dout = _by_head(dy, input_layout, head_num)
    dweights = _dropped(_product(dout, values, True), drop_mask, keep_prob)
    # Where one weight is nearly 1, its cotangent cancels against the mean. A second pass recovers
    # what the first lost.
    once = dweights - op.sum_ext(dweights * weights, (3,), True)
    dscores = op.softmax_backward(once, weights) * scale_value
    kept = _dropped(weights, drop_mask, keep_prob)
    dkeys = op.batch_mat_mul(_stacked(dscores, keys), _stacked(queries, keys), True)
    dvalues = op.batch_mat_mul(_stacked(kept, keys), _stacked(dout, keys), True)
    return (
        _laid_out(_product(dscores, keys, False), query, input_layout),
        _laid_out(dkeys, key, input_layout),
        _laid_out(dvalues, value, input_layout),
        op.new_zeros(query, (0,)) if pse_shift is None else summed_to(dscores, pse_shift),
    )


def _quarter_turn(x: Value, mode: int) -> Value:
    """Each pair (a, b) as (-b, a)."""
    half, axis = x.shape[3] // 2, 4 if mode else 3
    pairs = op.reshape(x, (*x.shape[:3], half, 2) if mode else (*x.shape[:3], 2, half))
    turned = -op.narrow(pairs, axis, 1, 1), op.narrow(pairs, axis, 0, 1)
    return op.reshape(op.concat(turned, axis), x.shape)


@op.rotary_position_embedding.body
def _(x: Value, cos: Value, sin: Value, mode: int) -> Value:
    wide = widened(x)
    return rounded_like(_quarter_turn(wide, mode) * sin + wide * cos, x)


@op.rotary_position_embedding_grad.body
def _(dy: Value, cos: Value, sin: Value, dx: Value, mode: int) -> tuple[Value, Value, Value]:
    dout = widened(dy)
    dinput = rounded_like(dout * cos - _quarter_turn(dout * sin, mode), dy)
    if dx is None:
        return dinput, op.zeros_like_ext(cos), op.zeros_like_ext(sin)
    return dinput, summed_to(dout * dx, cos), summed_to(dout * _quarter_turn(dx, mode), sin)
