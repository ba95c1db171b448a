"""Attention for inference: over a whole prompt, and from one new token to a cache."""

from typing import Annotated, Literal, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import (
    INTERNAL,
    PRIM_INIT,
    Floats4,
    IndexTensor,
    InitFloat,
    InitInt,
    Natural,
    Sizes,
    Tensors,
    ms,
)
from opdialect.libraries.ms.layers.attention import NO_LIMIT, Ends, Heads, SparseMode, head_sizes
from opdialect.libraries.ms.layers.attention_layouts import MASK_ONLY
from opdialect.libraries.ms.rules import require_dtype, require_shape, require_type
from opdialect.libraries.ms.serving.rules import Precision, require_absent, require_offset
from opdialect.model.dtypes import FLOATS

Layout: TypeAlias = Annotated[Literal["BSH", "BNSD"], PRIM_INIT]
Tokens: TypeAlias = Annotated[FloatTensor, Constraint(ranks=(3, 4))]
Cache: TypeAlias = Annotated[Tensors, Constraint(dtypes=(*FLOATS, "int8"), ranks=(3, 4))]
Mask: TypeAlias = Annotated[Tensor, Constraint(dtypes=("bool", "int8", "uint8"), ranks=(2, 3, 4))]
Lengths: TypeAlias = Annotated[
    IndexTensor, Constraint(ranks=(1,), casts=("list[int]", "tuple[int]"))
]
BlockTable: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int32",), ranks=(2,))]
Padding: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int64",), ranks=(0, 1))]
InitNatural: TypeAlias = Annotated[Natural, PRIM_INIT]

TRIANGLE_SIZE = 2048
"""The side of the one mask that Ascend takes for every causal or banded call."""


def query_sizes(query: Tensor, num_heads: int, layout: str) -> tuple[int, int, int]:
    """The batch, the length, and the elements of one head."""
    depth = query.shape[-1] // num_heads if layout == "BSH" else query.shape[-1]
    require(depth > 0, f"'query' of shape {query.shape} leaves its {num_heads} heads empty")
    batch, heads, length = head_sizes(query, "query", layout, depth)
    require(heads == num_heads, f"'num_heads' must be the {heads} heads of 'query'")
    return batch, length, depth


def shared_heads(num_heads: int, num_key_value_heads: int) -> int:
    shared = num_key_value_heads or num_heads
    require(num_heads % shared == 0, f"'num_key_value_heads' must divide 'num_heads', {num_heads}")
    return shared


def key_sizes(key: Tensor, value: Tensor, shared: int, depth: int, layout: str) -> tuple[int, int]:
    """The batch and the length."""
    batch, heads, length = head_sizes(key, "key", layout, depth)
    require(heads == shared, f"'key' has {heads} heads, but 'num_key_value_heads' means {shared}")
    require_type(value, key.shape, key.dtype, "value")
    return batch, length


def block_layout(blocks: Tensor) -> str:
    """A paged cache has a layout of its own, with the blocks in place of the batch."""
    return "BSH" if blocks.ndim == 3 else "BNSD"


def require_shift(shift: Tensor | None, scores: Sizes, dtype: str) -> None:
    if shift is not None:
        batch, heads, queries, keys = shift.shape
        fits = batch in (1, scores[0]) and heads == scores[1]
        require(
            fits and queries >= scores[2] and keys >= scores[3],
            f"'pse_shift' must cover the scores, {scores}, got shape {shift.shape}",
        )
        require_dtype(shift, dtype, "pse_shift")


def require_mask(mask: Tensor, batch: int, queries: int, keys: int) -> None:
    """One matrix for the whole batch, or one for each of its members."""
    leading = (mask.shape[0], 1)[: mask.ndim - 2]
    require_shape(mask, (*leading, queries, keys), "attn_mask")
    if leading:
        require(leading[0] in (1, batch), f"'attn_mask' must have a batch of 1 or {batch}")


def require_lengths(lengths: Sizes | None, batch: int, limit: int, name: str) -> None:
    if lengths is not None:
        require(len(lengths) in (1, batch), f"'{name}' must have 1 or {batch} entries: {lengths}")
        for length in lengths:
            require(length <= limit, f"'{name}' must be at most {limit}, got {length}")


def result_type(query: Tensor, width: int, scale: Tensor | None, offset: Tensor | None) -> Tensor:
    require_offset(offset, scale, "quant_offset2")
    if scale is None:
        return Tensor(query.shape, query.dtype)
    require(scale.size in (1, width), f"'quant_scale2' must have 1 or {width} elements")
    return Tensor(query.shape, "int8")


@ms.operator(results="attention_out", **INTERNAL)
def prompt_flash_attention(
    query: Tokens,
    key: Tokens,
    value: Tokens,
    attn_mask: Mask | None = None,
    actual_seq_lengths: Ends | None = None,
    actual_seq_lengths_kv: Ends | None = None,
    pse_shift: Floats4 | None = None,
    deq_scale1: Tensor | None = None,
    quant_scale1: Tensor | None = None,
    deq_scale2: Tensor | None = None,
    quant_scale2: FloatTensor | None = None,
    quant_offset2: FloatTensor | None = None,
    num_heads: Heads = 1,
    scale_value: InitFloat = 1.0,
    pre_tokens: InitInt = NO_LIMIT,
    next_tokens: InitInt = 0,
    input_layout: Layout = "BSH",
    num_key_value_heads: InitNatural = 0,
    sparse_mode: SparseMode = 0,
    inner_precise: Precision = 1,
) -> Tensor:
    """`softmax(scale_value * query @ key.T + pse_shift) @ value`, for each head.

    `attn_mask` and `sparse_mode` hide keys as in `flash_attention_score`. So with `sparse_mode` 0
    and the default `next_tokens`, a call with a mask is also causal. Modes 2 to 4 take no mask, or
    the triangle of side 2048, which they do not read.

    The actual lengths tell how many tokens of each sequence are no padding. Modes 3 and 4 align
    those ends, and a query in the padding gives zeros. With `quant_scale2`, the result is
    multiplied by it, moved by `quant_offset2` and rounded to int8.
    """
    require_absent(deq_scale1, "deq_scale1")
    require_absent(quant_scale1, "quant_scale1")
    require_absent(deq_scale2, "deq_scale2")
    batch, queries, depth = query_sizes(query, num_heads, input_layout)
    shared = shared_heads(num_heads, num_key_value_heads)
    key_batch, keys = key_sizes(key, value, shared, depth, input_layout)
    require(key_batch == batch, f"'key' must have a batch of {batch}, got {key_batch}")
    require_dtype(key, query.dtype, "key")
    if attn_mask is None:
        require(sparse_mode != MASK_ONLY, "'sparse_mode' 1 needs 'attn_mask'")
    elif sparse_mode <= MASK_ONLY:
        require_mask(attn_mask, batch, queries, keys)
    else:
        require_mask(attn_mask, 1, TRIANGLE_SIZE, TRIANGLE_SIZE)
    require_lengths(actual_seq_lengths, batch, queries, "actual_seq_lengths")
    require_lengths(actual_seq_lengths_kv, batch, keys, "actual_seq_lengths_kv")
    require_shift(pse_shift, (batch, num_heads, queries, keys), query.dtype)
    return result_type(query, num_heads * depth, quant_scale2, quant_offset2)


def require_cache_scale(cache: Tensor, scale: Tensor | None, width: int, dtype: str) -> None:
    require_dtype(cache, dtype if scale is None else "int8", "key")
    if scale is not None:
        require(
            scale.shape[:1] == (2,) and scale.size in (2, 2 * width),
            f"'antiquant_scale' must have two rows of 1 or {width} elements, got {scale.shape}",
        )
        require_dtype(scale, dtype, "antiquant_scale")


@ms.operator(**INTERNAL)
def incre_flash_attention(
    query: Tokens,
    key: Cache,
    value: Cache,
    attn_mask: Mask | None = None,
    actual_seq_lengths: Lengths | None = None,
    pse_shift: Floats4 | None = None,
    dequant_scale1: Tensor | None = None,
    quant_scale1: Tensor | None = None,
    dequant_scale2: Tensor | None = None,
    quant_scale2: FloatTensor | None = None,
    quant_offset2: FloatTensor | None = None,
    antiquant_scale: FloatTensor | None = None,
    antiquant_offset: FloatTensor | None = None,
    block_table: BlockTable | None = None,
    kv_padding_size: Padding | None = None,
    num_heads: Heads = 1,
    input_layout: Layout = "BSH",
    scale_value: InitFloat = 1.0,
    num_key_value_heads: InitNatural = 0,
    block_size: InitNatural = 0,
    inner_precise: Precision = 1,
) -> Tensor:
    """`prompt_flash_attention` for one query in each sequence. `key` and `value` are lists of one.

    A query sees the first `actual_seq_lengths` keys, or with `kv_padding_size` as many keys before
    a padding of that size at the end. `attn_mask` hides keys among those.

    With `block_table`, the cache is a pool of blocks of `block_size` tokens, and each row of the
    table lists the blocks of one sequence. An int8 cache stands for
    `(cache + antiquant_offset) * antiquant_scale`, whose first rows are for the keys and whose
    second rows are for the values.
    """
    require_absent(dequant_scale1, "dequant_scale1")
    require_absent(quant_scale1, "quant_scale1")
    require_absent(dequant_scale2, "dequant_scale2")
    require(len(key) == 1, f"'key' must be one tensor, got {len(key)}")
    require(len(value) == 1, f"'value' must be one tensor, got {len(value)}")
    batch, queries, depth = query_sizes(query, num_heads, input_layout)
    require(queries == 1, f"'query' must have one token in each sequence, got {queries}")
    shared = shared_heads(num_heads, num_key_value_heads)
    layout = input_layout if block_table is None else block_layout(key[0])
    key_batch, keys = key_sizes(key[0], value[0], shared, depth, layout)
    if block_table is None:
        require(key_batch == batch, f"'key' must have a batch of {batch}, got {key_batch}")
    else:
        require(key[0].ndim == 3 or input_layout == "BNSD", "blocks of rank 4 go only with BNSD")
        require(key_batch > 0 and keys > 0, f"'key' must hold a block, got shape {key[0].shape}")
        require(block_size == keys, f"'block_size' must be the {keys} tokens of a block of 'key'")
        require(block_table.shape[0] == batch, f"'block_table' must have {batch} rows")
        require(kv_padding_size is None, "'kv_padding_size' does not go with 'block_table'")
        keys = block_table.shape[1] * block_size
    if actual_seq_lengths is None:
        require(block_table is None, "'block_table' needs 'actual_seq_lengths'")
        require(kv_padding_size is None, "'kv_padding_size' needs 'actual_seq_lengths'")
    else:
        count = actual_seq_lengths.size
        require(count in (1, batch), f"'actual_seq_lengths' must have 1 or {batch} entries")
    if kv_padding_size is not None:
        require(kv_padding_size.size == 1, "'kv_padding_size' must have one element")
    if attn_mask is not None:
        require_shape(attn_mask, (batch, *[1] * (attn_mask.ndim - 2), keys), "attn_mask")
    require_shift(pse_shift, (batch, num_heads, 1, keys), query.dtype)
    require_cache_scale(key[0], antiquant_scale, shared * depth, query.dtype)
    require_offset(antiquant_offset, antiquant_scale, "antiquant_offset")
    return result_type(query, num_heads * depth, quant_scale2, quant_offset2)
