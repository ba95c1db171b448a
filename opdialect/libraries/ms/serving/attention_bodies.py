"""Attention for inference, as `flash_attention_score` in float64 with a mask of what is hidden.

Tokens are laid out as BSND here: batch, position, head and depth.
"""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import (
    as_dtype,
    flat,
    looked_up,
    positions,
    rounded_like,
    zero_where,
)
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.layers.attention_layouts import (
    BAND_FROM_END,
    CAUSAL_FROM_END,
    CAUSAL_FROM_START,
    MASK_IN_BAND,
    MASK_ONLY,
)
from opdialect.libraries.ms.serving.attention import block_layout
from opdialect.libraries.ms.serving.bodies import dequantized, quantized, unwrapped


def _by_token(tokens: Value, layout: str, heads: int) -> Value:
    if layout == "BSH":
        return op.reshape(tokens, (*tokens.shape[:2], heads, tokens.shape[2] // heads))
    return op.transpose_ext(tokens, 1, 2)


def _laid_out(tokens: Value, layout: str, shape: Ints) -> Value:
    """Undoes `_by_token`."""
    return op.transpose_ext(tokens, 1, 2) if layout == "BNSD" else op.reshape(tokens, shape)


def _by_channel(numbers: Value, tokens: Value) -> Value:
    """One number, or one for each element of a token, ready to broadcast over `tokens`."""
    if numbers is None:
        return None
    heads, depth = tokens.shape[2:]
    return op.reshape(op.broadcast_to(flat(numbers), (heads * depth,)), (heads, depth))


def _cleared(tokens: Value, is_padding: Value) -> Value:
    """Padding may hold anything, and a weight of zero would not stop a NaN."""
    return zero_where(op.reshape(is_padding, (*is_padding.shape, 1, 1)), tokens)


def _attended(
    queries: Value, keys: Value, values: Value, shift: Value, hidden: Value, scale: float
) -> Value:
    """`hidden` broadcasts to the batch, the queries and the keys."""
    if shift is not None:
        shift = op.narrow(op.narrow(in_float64(shift), 2, 0, queries.shape[1]), 3, 0, keys.shape[1])
    # `flash_attention_score` would scale the shift too, so the queries are scaled here.
    return op.flash_attention_score(
        in_float64(queries) * scale,
        in_float64(keys),
        in_float64(values),
        shift,
        attn_mask=op.expand_dims(hidden, 1),
        head_num=queries.shape[2],
        input_layout="BSND",
        sparse_mode=MASK_ONLY,
    )[3]


def _converted(output: Value, query: Value, scale: Value, offset: Value) -> Value:
    if scale is None:
        return rounded_like(output, query)
    return quantized(output, _by_channel(scale, output), _by_channel(offset, output))


def _length_column(lengths: Ints | None, full: int) -> Value:
    given = (full,) if lengths is None else lengths
    return op.expand_dims(op.tuple_to_tensor(given, "int64"), 1)


@op.prompt_flash_attention.body
def _(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value,
    actual_seq_lengths: Ints | None,
    actual_seq_lengths_kv: Ints | None,
    pse_shift: Value,
    quant_scale2: Value,
    quant_offset2: Value,
    num_heads: int,
    scale_value: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    num_key_value_heads: int,
    sparse_mode: int,
) -> Value:
    queries = _by_token(query, input_layout, num_heads)
    keys = _by_token(key, input_layout, num_key_value_heads or num_heads)
    values = _by_token(value, input_layout, num_key_value_heads or num_heads)
    query_at, key_at = positions(queries.shape[1]), positions(keys.shape[1])
    query_count = _length_column(actual_seq_lengths, queries.shape[1])
    key_count = _length_column(actual_seq_lengths_kv, keys.shape[1])
    is_spare_query, is_spare_key = query_at >= query_count, key_at >= key_count

    hidden = op.expand_dims(is_spare_key, 1)
    lead = key_at - op.expand_dims(query_at, 1)
    if sparse_mode >= CAUSAL_FROM_END:
        lead = lead - op.expand_dims(key_count - query_count, 1)
    if sparse_mode in (CAUSAL_FROM_START, CAUSAL_FROM_END):
        hidden = hidden | (lead > 0)
    if sparse_mode == BAND_FROM_END or (sparse_mode == MASK_IN_BAND and attn_mask is not None):
        hidden = hidden | (lead > next_tokens) | (-lead > pre_tokens)
    if sparse_mode <= MASK_ONLY and attn_mask is not None:
        mask = attn_mask[:, 0] if attn_mask.ndim == 4 else attn_mask
        hidden = hidden | as_dtype(mask, "bool")

    keys, values = _cleared(keys, is_spare_key), _cleared(values, is_spare_key)
    output = _attended(queries, keys, values, pse_shift, hidden, scale_value)
    output = _cleared(_converted(output, query, quant_scale2, quant_offset2), is_spare_query)
    return _laid_out(output, input_layout, query.shape)


def _unused_keys(length: int, counts: Value, padding: Value) -> Value:
    """Which of the `length` places in each sequence's cache hold no token."""
    key_at = positions(length)
    if counts is None:
        return op.zeros((1, length), "bool")
    # The look-up refuses a count that the cache cannot hold.
    counts = op.expand_dims(looked_up(positions(length + 1), unwrapped(counts, length + 1)), 1)
    if padding is None:
        return key_at >= counts
    end = length - op.maximum(padding, 0)
    start = end - counts
    return (key_at < start) | (key_at >= end) | (start < 0)


def _paged(blocks: Value, table: Value, is_unused: Value) -> Value:
    """The blocks of each sequence, one after another."""
    batch, count = table.shape
    pool, block_size, heads, depth = blocks.shape
    # The table may hold anything for the blocks that a sequence has not reached.
    is_reached = op.logical_not(op.index_select(is_unused, 1, positions(count) * block_size))
    listed = op.index_select(blocks, 0, flat(unwrapped(table, pool) * is_reached))
    return op.reshape(listed, (batch, count * block_size, heads, depth))


def _from_cache(tokens: Value, scales: Value, offsets: Value, row: int) -> Value:
    scale = None if scales is None else _by_channel(scales[row], tokens)
    offset = None if offsets is None else _by_channel(offsets[row], tokens)
    return dequantized(tokens, scale, offset, "float64")


@op.incre_flash_attention.body
def _(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value,
    actual_seq_lengths: Value,
    pse_shift: Value,
    quant_scale2: Value,
    quant_offset2: Value,
    antiquant_scale: Value,
    antiquant_offset: Value,
    block_table: Value,
    kv_padding_size: Value,
    num_heads: int,
    input_layout: str,
    scale_value: float,
    num_key_value_heads: int,
    block_size: int,
) -> Value:
    layout = input_layout if block_table is None else block_layout(key[0])
    keys = _by_token(key[0], layout, num_key_value_heads or num_heads)
    values = _by_token(value[0], layout, num_key_value_heads or num_heads)
    length = keys.shape[1] if block_table is None else block_table.shape[1] * block_size
    is_unused = _unused_keys(length, actual_seq_lengths, kv_padding_size)
    if block_table is not None:
        keys, values = _paged(keys, block_table, is_unused), _paged(values, block_table, is_unused)
    keys = _from_cache(_cleared(keys, is_unused), antiquant_scale, antiquant_offset, 0)
    values = _from_cache(_cleared(values, is_unused), antiquant_scale, antiquant_offset, 1)

    hidden = is_unused
    if attn_mask is not None:
        hidden = hidden | op.reshape(as_dtype(attn_mask, "bool"), (query.shape[0], length))
    queries = _by_token(query, input_layout, num_heads)
    output = _attended(queries, keys, values, pse_shift, op.expand_dims(hidden, 1), scale_value)
    output = _converted(output, query, quant_scale2, quant_offset2)
    return _laid_out(output, input_layout, query.shape)
