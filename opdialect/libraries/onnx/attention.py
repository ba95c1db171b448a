"""Attention, and the rotary embedding of positions.

Between the operators, heads may be packed into the last axis. Here they have an axis of their own.
"""

import math
from typing import Literal, TypeAlias

from opdialect.api import DType, require
from opdialect.libraries.ms.bodies import as_dtype, flat, positions, rounded_like, zero_where
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import require_broadcasts_to, require_shape, with_size
from opdialect.libraries.onnx.base import Value, body, ms


def _unpacked(x: Value, heads: int | None, name: str, count_name: str) -> Value:
    """From (batch, sequence, heads * width) to (batch, heads, sequence, width)."""
    require(x.ndim == 3, f"'{name}' must have rank 3, got shape {x.shape}")
    count = heads or 0
    require(count > 0, f"'{count_name}' must be given, and positive, for a '{name}' of rank 3")
    batch, length, hidden = x.shape
    require(hidden % count == 0, f"'{count_name}' must divide the last size of '{name}' {x.shape}")
    return ms.transpose_ext(ms.reshape(x, (batch, length, count, hidden // count)), 1, 2)


def _packed(x: Value) -> Value:
    batch, heads, length, width = x.shape
    return ms.reshape(ms.transpose_ext(x, 1, 2), (batch, length, heads * width))


def _product_by_groups(many: Value, few: Value) -> Value:
    """Adjacent heads of `many` share one of `few`. Joining their rows saves copying it."""
    batch, heads, length, width = many.shape
    groups = few.shape[1]
    if groups == heads:
        return ms.matmul_ext(many, few)
    require(groups > 0 and heads % groups == 0, f"{heads} query heads cannot share {groups} heads")
    rows = ms.reshape(many, (batch, groups, heads // groups * length, width))
    return ms.reshape(ms.matmul_ext(rows, few), (batch, heads, length, few.shape[3]))


@body("Attention", since=24)
def attention(
    Q: Value,
    K: Value,
    V: Value,
    attn_mask: Value | None,
    past_key: Value | None,
    past_value: Value | None,
    is_causal: int,
    kv_num_heads: int | None,
    q_num_heads: int | None,
    qk_matmul_output_mode: int,
    scale: float | None,
    softcap: float,
    softmax_precision: DType | None,
    nonpad_kv_seqlen: Value | None,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> tuple[Value, Value, Value, Value]:
    """It computes in float32 at least, whatever `softmax_precision` allows."""
    require(0 <= qk_matmul_output_mode <= 3, "'qk_matmul_output_mode' must be from 0 to 3")
    require(min(left_window_size, right_window_size) >= -1, "a window's size must be at least -1")
    require(Q.ndim in (3, 4), f"'Q' must have rank 3 or 4, got shape {Q.shape}")
    require(K.ndim == Q.ndim and V.ndim == Q.ndim, "'Q', 'K' and 'V' must have one rank")
    queries, keys, values = Q, K, V
    if Q.ndim == 3:
        queries = _unpacked(Q, q_num_heads, "Q", "q_num_heads")
        keys = _unpacked(K, kv_num_heads, "K", "kv_num_heads")
        values = _unpacked(V, kv_num_heads, "V", "kv_num_heads")
    batch, _, length, width = queries.shape
    require(keys.shape[0] == batch, f"'K' must have a batch of {batch}, got shape {K.shape}")
    require(keys.shape[3] == width, f"'K' must have heads of size {width}, got shape {K.shape}")
    require(values.shape[:3] == keys.shape[:3], f"'V' {V.shape} does not match 'K' {K.shape}")

    require((past_key is None) == (past_value is None), "'past_key' and 'past_value' go together")
    query_places = ms.expand_dims(positions(length), 1)
    if past_key is not None and past_value is not None:
        require(nonpad_kv_seqlen is None, "'nonpad_kv_seqlen' cannot go with 'past_key'")
        keys, values = ms.concat((past_key, keys), 2), ms.concat((past_value, values), 2)
        query_places = query_places + past_key.shape[2]

    factor = 1 / math.sqrt(width) if scale is None else scale
    raw = _product_by_groups(widened(queries) * factor, ms.transpose_ext(widened(keys), 2, 3))
    capped = ms.tanh(raw / softcap) * softcap if softcap else raw

    key_places = positions(keys.shape[2])
    bias = None if attn_mask is None else _bias_of(attn_mask, raw)
    if nonpad_kv_seqlen is not None:
        require_shape(nonpad_kv_seqlen, (batch,), "nonpad_kv_seqlen")
        key_counts = ms.reshape(nonpad_kv_seqlen, (batch, 1, 1, 1))
        query_places = query_places + (key_counts - length)
        bias = _hiding(key_places >= key_counts, bias, raw.dtype)
    if left_window_size >= 0:
        bias = _hiding(query_places - key_places > left_window_size, bias, raw.dtype)
    if is_causal or right_window_size >= 0:
        reach = 0 if is_causal else right_window_size
        bias = _hiding(key_places - query_places > reach, bias, raw.dtype)

    weights = _weights(
        as_dtype(capped, "float64") if softmax_precision == "float64" else capped, bias
    )
    biased = capped + bias if qk_matmul_output_mode == 2 and bias is not None else capped
    y = _product_by_groups(rounded_like(weights, raw), rounded_like(values, raw))
    shown = [raw, capped, biased, weights][qk_matmul_output_mode]
    return rounded_like(_packed(y) if Q.ndim == 3 else y, Q), keys, values, rounded_like(shown, Q)


@body("Attention", before=24)
def attention_with_whole_mask(
    Q: Value,
    K: Value,
    V: Value,
    attn_mask: Value | None,
    past_key: Value | None,
    past_value: Value | None,
    is_causal: int,
    kv_num_heads: int | None,
    q_num_heads: int | None,
    qk_matmul_output_mode: int,
    scale: float | None,
    softcap: float,
    softmax_precision: DType | None,
) -> tuple[Value, Value, Value, Value]:
    """A mask with one column is stretched over the keys. Later versions pad it."""
    if attn_mask is not None and K.ndim > 2:
        key_count = K.shape[-2] + (0 if past_key is None else past_key.shape[-2])
        attn_mask = ms.broadcast_to(attn_mask, (*attn_mask.shape[:-1], key_count))
    heads = (kv_num_heads, q_num_heads)
    scoring = (qk_matmul_output_mode, scale, softcap, softmax_precision)
    return attention(Q, K, V, attn_mask, past_key, past_value, is_causal, *heads, *scoring, None)


def _bias_of(mask: Value, scores: Value) -> Value:
    """What a mask adds to the scores. Keys past its end are hidden."""
    if mask.dtype == "bool":
        bias = ms.select(mask, ms.zeros((), scores.dtype), -math.inf)
    else:
        bias = rounded_like(mask, scores)
    if bias.ndim == 0:
        return ms.expand_dims(bias, 0)
    lacking = scores.shape[3] - bias.shape[-1]
    require(lacking >= 0, f"'attn_mask' {mask.shape} is longer than the {scores.shape[3]} keys")
    require_broadcasts_to(bias, with_size(scores.shape, 3, bias.shape[-1]), "attn_mask")
    return ms.constant_pad_nd(bias, (0, lacking), -math.inf)


def _weights(scores: Value, bias: Value | None) -> Value:
    """A query that sees no key has weights of zero, where a plain softmax would give NaN."""
    if bias is None:
        return ms.softmax(scores)
    sees_nothing = ms.reduce_all(bias == -math.inf, (-1,), True)
    return zero_where(sees_nothing, ms.softmax(scores + zero_where(sees_nothing, bias)))


def _hiding(is_hidden: Value, bias: Value | None, dtype: str) -> Value:
    return ms.select(is_hidden, -math.inf, ms.zeros((), dtype) if bias is None else bias)


@body("RotaryEmbedding")
def rotary_embedding(
    X: Value,
    cos_cache: Value,
    sin_cache: Value,
    position_ids: Value | None,
    interleaved: int,
    num_heads: int | None,
    rotary_embedding_dim: int,
) -> Value:
    require(X.ndim in (3, 4), f"'X' must have rank 3 or 4, got shape {X.shape}")
    x = widened(X if X.ndim == 4 else _unpacked(X, num_heads, "X", "num_heads"))
    batch, heads, length, width = x.shape
    turned = rotary_embedding_dim or width
    require(
        0 <= turned <= width and turned % 2 == 0,
        f"it turns an even number of a head's {width} elements, not {turned}",
    )
    half = turned // 2
    cos = _at_positions(cos_cache, position_ids, (batch, length, half), "cos_cache")
    sin = _at_positions(sin_cache, position_ids, (batch, length, half), "sin_cache")

    # Each pair is a point in the plane. Its coordinates are neighbours, or half the span apart.
    pair_axis = 4 if interleaved else 3
    pair_shape = (half, 2) if interleaved else (2, half)
    pairs = ms.reshape(ms.narrow(x, 3, 0, turned), (batch, heads, length, *pair_shape))
    first, second = ms.select_ext(pairs, pair_axis, 0), ms.select_ext(pairs, pair_axis, 1)
    pairs = ms.stack_ext((first * cos - second * sin, first * sin + second * cos), pair_axis)
    y = ms.reshape(pairs, (batch, heads, length, turned))
    if rotary_embedding_dim:
        y = ms.concat((y, ms.slice_ext(x, 3, turned, width, 1)), 3)
    return rounded_like(y if X.ndim == 4 else ms.reshape(_packed(y), X.shape), X)


def _at_positions(
    cache: Value, position_ids: Value | None, shape: tuple[int, int, int], name: str
) -> Value:
    """A row for each token, with an axis of 1 for the heads."""
    rank = 3 if position_ids is None else 2
    require(
        cache.ndim == rank and cache.shape[-1] == shape[2],
        f"'{name}' must have rank {rank} and rows of {shape[2]}, got shape {cache.shape}",
    )
    if position_ids is not None:
        require(position_ids.ndim == 2, f"'position_ids' must have rank 2: {position_ids.shape}")
        require_broadcasts_to(position_ids, shape[:2], "position_ids")
        rows = ms.index_select(cache, 0, flat(position_ids))
        cache = ms.reshape(rows, (*position_ids.shape, shape[2]))
    require_broadcasts_to(cache, shape, name)
    return ms.expand_dims(widened(cache), 1)


UpdateRule: TypeAlias = Literal["linear", "gated", "delta", "gated_delta"]


@body("LinearAttention", since=29)
def linear_attention(
    query: Value,
    key: Value,
    value: Value,
    past_state: Value | None,
    decay: Value | None,
    beta: Value | None,
    kv_num_heads: int,
    q_num_heads: int,
    chunk_size: int,
    scale: float,
    update_rule: UpdateRule,
    v_num_heads: int,
    output_count: int,
) -> tuple[Value, Value, Value]:
    """One token at a time. The third result has no tokens unless the node has that output."""
    require(
        (decay is not None) == (update_rule in ("gated", "gated_delta")),
        "'decay' is needed by the rules 'gated' and 'gated_delta', and taken by no other",
    )
    require(
        (beta is not None) == (update_rule in ("delta", "gated_delta")),
        "'beta' is needed by the rules 'delta' and 'gated_delta', and taken by no other",
    )
    heads = v_num_heads or kv_num_heads
    queries = _unpacked(widened(query), q_num_heads, "query", "q_num_heads")
    keys = _unpacked(widened(key), kv_num_heads, "key", "kv_num_heads")
    values = _unpacked(widened(value), heads, "value", "v_num_heads")
    batch, _, length, key_width = queries.shape
    require_shape(key, (batch, length, kv_num_heads * key_width), "key")
    require_shape(value, (batch, length, value.shape[2]), "value")
    require(q_num_heads % kv_num_heads == 0, "'kv_num_heads' must divide 'q_num_heads'")
    if v_num_heads:
        require(q_num_heads == kv_num_heads, "'v_num_heads' needs as many query heads as key heads")
        require(heads % kv_num_heads == 0, "'kv_num_heads' must divide 'v_num_heads'")
        queries = ms.repeat_interleave_int(queries, heads // kv_num_heads, 1)
        keys = ms.repeat_interleave_int(keys, heads // kv_num_heads, 1)

    state_shape = (batch, heads, key_width, values.shape[3])
    require_shape(past_state, state_shape, "past_state")
    state = ms.zeros(state_shape, "float32") if past_state is None else widened(past_state)
    gates, rates = None, None
    if decay is not None:
        gates = ms.exp(_unpacked(widened(decay), heads, "decay", "v_num_heads"))
        require_broadcasts_to(gates, keys.shape, "decay")
    if beta is not None:
        require(beta.ndim == 3, f"'beta' must have rank 3, got shape {beta.shape}")
        require_broadcasts_to(beta, (batch, length, heads), "beta")
        rates = ms.expand_dims(ms.transpose_ext(widened(beta), 1, 2), 3)

    # Each list starts with a piece of no tokens, since a sequence may have none.
    outputs = [ms.zeros((batch, queries.shape[1], 0, values.shape[3]), "float32")]
    states = [ms.zeros((batch, 0, *state_shape[1:]), "float32")]
    for token in range(length):
        key_row, update = ms.narrow(keys, 2, token, 1), ms.narrow(values, 2, token, 1)
        if gates is not None:
            state = state * ms.transpose_ext(ms.narrow(gates, 2, token, 1), 2, 3)
        if rates is not None:
            update = ms.narrow(rates, 2, token, 1) * (update - ms.matmul_ext(key_row, state))
        state = state + ms.transpose_ext(key_row, 2, 3) * update
        outputs.append(_product_by_groups(ms.narrow(queries, 2, token, 1), state))
        if output_count > 2:
            states.append(ms.expand_dims(state, 1))

    output = _packed(ms.concat(outputs, 2)) * (scale or 1 / math.sqrt(key_width))
    dtype = query.dtype if past_state is None else past_state.dtype
    # The reshapes change nothing. They tell inference what it cannot learn from the loop.
    output_shape = (batch, length, queries.shape[1] * values.shape[3])
    states_shape = (batch, length if output_count > 2 else 0, *state_shape[1:])
    return (
        ms.cast(ms.reshape(output, output_shape), query.dtype),
        ms.cast(ms.reshape(state, state_shape), dtype),
        ms.cast(ms.reshape(ms.concat(states, 1), states_shape), dtype),
    )


@body("LinearAttention", before=29)
def linear_attention_without_history(
    query: Value,
    key: Value,
    value: Value,
    past_state: Value | None,
    decay: Value | None,
    beta: Value | None,
    kv_num_heads: int,
    q_num_heads: int,
    chunk_size: int,
    scale: float,
    update_rule: UpdateRule,
) -> tuple[Value, Value]:
    tensors = (query, key, value, past_state, decay, beta)
    output, state, _ = linear_attention(
        *tensors, kv_num_heads, q_num_heads, chunk_size, scale, update_rule, 0, 2
    )
    return output, state
