"""Scaled dot-product attention, and rotary position embedding."""

from typing import Annotated, Literal, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import (
    PRIM_INIT,
    Floats4,
    Fraction,
    InitFloat,
    InitInt,
    Positive,
    Sizes,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.layers.attention_layouts import (
    BAND_FROM_END,
    FUSED_HEADS,
    MASK_IN_BAND,
    MASK_ONLY,
    PACKED,
    STATISTIC_COPIES,
)
from opdialect.libraries.ms.rules import (
    like,
    require_broadcasts_to,
    require_dtype,
    require_shape,
    require_type,
    statistic_dtype,
)

Layout: TypeAlias = Annotated[Literal["BSH", "SBH", "BNSD", "BSND", "TND", "TH"], PRIM_INIT]
Tokens: TypeAlias = Annotated[FloatTensor, Constraint(ranks=(2, 3, 4))]
Mask: TypeAlias = Annotated[Tensor, Constraint(dtypes=("bool", "uint8"), ranks=(2, 4))]
Bits: TypeAlias = Annotated[Tensor, Constraint(dtypes=("uint8",), ranks=(4,))]
Ends: TypeAlias = Annotated[Sizes, Constraint(minimum=0, casts=("list[int]", "tensor"))]
Heads: TypeAlias = Annotated[Positive, PRIM_INIT]
Chance: TypeAlias = Annotated[Fraction, PRIM_INIT]
SparseMode: TypeAlias = Annotated[InitInt, Constraint(minimum=MASK_IN_BAND, maximum=BAND_FROM_END)]
Pairing: TypeAlias = Annotated[int, Constraint(minimum=0, maximum=1)]
Four: TypeAlias = tuple[Tensor, Tensor, Tensor, Tensor]

NO_LIMIT = 2**31 - 1
RANKS = {"BSH": 3, "SBH": 3, "BNSD": 4, "BSND": 4, "TND": 3, "TH": 2}


def head_sizes(tokens: Tensor, name: str, layout: str, depth: int) -> tuple[int, int, int]:
    """The batch, heads and length of a tensor whose heads have `depth` elements."""
    rank = RANKS[layout]
    require(tokens.ndim == rank, f"'{name}' must have rank {rank} as {layout}, got {tokens.ndim}")
    first, second, last = tokens.shape[0], tokens.shape[1], tokens.shape[-1]
    if layout in FUSED_HEADS:
        require(
            last % depth == 0, f"'{name}' must hold whole heads of {depth}, got {last} elements"
        )
        if layout == "TH":
            return 1, last // depth, first
        return (first, last // depth, second) if layout == "BSH" else (second, last // depth, first)
    require(last == depth, f"'{name}' must have heads of {depth} elements, got {last}")
    if layout == "TND":
        return 1, second, first
    third = tokens.shape[2]
    return (first, second, third) if layout == "BNSD" else (first, third, second)


def attention_shapes(
    query: Tensor, key: Tensor, value: Tensor, head_num: int, layout: str
) -> tuple[Sizes, Sizes]:
    """That of the scores (batch, heads, queries and keys), and that of the result."""
    depth = query.shape[-1] // head_num if layout in FUSED_HEADS else query.shape[-1]
    require(depth > 0, f"'query' of shape {query.shape} leaves its {head_num} heads empty")
    batch, heads, queries = head_sizes(query, "query", layout, depth)
    key_batch, key_heads, keys = head_sizes(key, "key", layout, depth)
    require(heads == head_num, f"'head_num' must be the {heads} heads of 'query', got {head_num}")
    require(key_batch == batch, f"'key' must have a batch of {batch}, got {key_batch}")
    require(
        key_heads > 0 and head_num % key_heads == 0,
        f"the {key_heads} heads of 'key' must divide 'head_num', {head_num}",
    )
    require_dtype(key, query.dtype, "key")
    require(value.ndim == key.ndim, f"'value' must have rank {key.ndim}, got {value.ndim}")
    width = value.shape[-1]
    require_type(value, (*key.shape[:-1], width), query.dtype, "value")
    require(width > 0, f"'value' of shape {value.shape} leaves its heads empty")
    if layout in FUSED_HEADS:
        require(
            width % key_heads == 0, f"'value' must hold {key_heads} heads, got {width} elements"
        )
        width = width // key_heads * head_num
    return (batch, head_num, queries, keys), (*query.shape[:-1], width)


def row_statistic(scores: Sizes, dtype: str, layout: str) -> Tensor:
    if layout == "TH":
        return Tensor((scores[2], scores[1] * STATISTIC_COPIES), statistic_dtype(dtype))
    rows = (scores[2], scores[1]) if layout == "TND" else scores[:3]
    return Tensor((*rows, STATISTIC_COPIES), statistic_dtype(dtype))


def require_ends(ends: Sizes | None, total: int, name: str, layout: str) -> None:
    require((ends is None) != (layout in PACKED), f"'{name}' goes with TND and TH, and only them")
    if ends is not None:
        require(
            len(ends) > 0 and ends[-1] == total and list(ends) == sorted(ends),
            f"'{name}' must rise to the {total} tokens, got {ends}",
        )


def require_sequences(
    scores: Sizes, prefix: Sizes | None, queries: Sizes | None, keys: Sizes | None, layout: str
) -> None:
    require(prefix is None, "'prefix' is not supported")
    require_ends(queries, scores[2], "actual_seq_qlen", layout)
    require_ends(keys, scores[3], "actual_seq_kvlen", layout)
    if queries is not None and keys is not None:
        require(len(queries) == len(keys), "'actual_seq_kvlen' must count as many sequences")


def require_masks(
    scores: Sizes,
    masks: tuple[Tensor | None, Tensor | None, Tensor | None],
    name: str,
    keep_prob: float,
    sparse_mode: int,
) -> None:
    drop_mask, padding_mask, mask = masks
    require(padding_mask is None, "'padding_mask' is not supported")
    require((drop_mask is None) == (keep_prob == 1), "'drop_mask' goes with a 'keep_prob' below 1")
    require_shape(drop_mask, (*scores[:3], (scores[3] + 7) // 8), "drop_mask")
    require(mask is not None or sparse_mode != MASK_ONLY, f"'sparse_mode' 1 needs '{name}'")
    if mask is not None and sparse_mode <= MASK_ONLY:
        require_broadcasts_to(mask, scores, name)


@ms.operator(
    has_function=False,
    results=("softmax_max", "softmax_sum", "softmax_out", "attention_out"),
    labels={"gradient_exceptions": ("softmax_max", "softmax_sum")},
)
def flash_attention_score(
    query: Tokens,
    key: Tokens,
    value: Tokens,
    real_shift: Floats4 | None = None,
    drop_mask: Bits | None = None,
    padding_mask: Tensor | None = None,
    attn_mask: Mask | None = None,
    prefix: Ends | None = None,
    actual_seq_qlen: Ends | None = None,
    actual_seq_kvlen: Ends | None = None,
    *,
    head_num: Heads,
    keep_prob: Chance = 1.0,
    scale_value: InitFloat = 1.0,
    pre_tokens: InitInt = NO_LIMIT,
    next_tokens: InitInt = NO_LIMIT,
    inner_precise: InitInt = 0,
    input_layout: Layout = "BSH",
    sparse_mode: SparseMode = 0,
) -> Four:
    """`softmax(scale_value * (query @ key.T + real_shift)) @ value`, for each head.

    Several heads of `query` may share one of `key` and `value`, and those of `value` may have a
    size of their own. `attn_mask` is true where a key is hidden.

    With `sparse_mode` 0, a mask also hides keys more than `pre_tokens` before or `next_tokens`
    after the query; with 1 it does not. Modes 2 and 3 are causal, aligned at the start and at the
    end, and 4 is a band aligned at the end; these three do not read the mask.
    `drop_mask` has a bit for each score that is kept. The first three results only serve the
    gradient, and none flows back through them.
    """
    scores, shape = attention_shapes(query, key, value, head_num, input_layout)
    require_broadcasts_to(real_shift, scores, "real_shift")
    require_dtype(real_shift, query.dtype, "real_shift")
    require_masks(scores, (drop_mask, padding_mask, attn_mask), "attn_mask", keep_prob, sparse_mode)
    require_sequences(scores, prefix, actual_seq_qlen, actual_seq_kvlen, input_layout)
    statistic = row_statistic(scores, query.dtype, input_layout)
    return statistic, statistic, Tensor((1,), query.dtype), Tensor(shape, query.dtype)


@flash_attention_score.gradient
def _(
    query: Value,
    key: Value,
    value: Value,
    real_shift: Value,
    drop_mask: Value,
    attn_mask: Value,
    actual_seq_qlen: Sizes | None,
    actual_seq_kvlen: Sizes | None,
    head_num: int,
    keep_prob: float,
    scale_value: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    sparse_mode: int,
    dout: Value,
) -> Value:
    dquery, dkey, dvalue, dshift = op.flash_attention_score_grad(
        query,
        key,
        value,
        dout[3],
        real_shift,
        drop_mask,
        atten_mask=attn_mask,
        actual_seq_qlen=actual_seq_qlen,
        actual_seq_kvlen=actual_seq_kvlen,
        head_num=head_num,
        keep_prob=keep_prob,
        scale_value=scale_value,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        input_layout=input_layout,
        sparse_mode=sparse_mode,
    )
    return dquery, dkey, dvalue, None if real_shift is None else dshift, None, None, None


@ms.operator(has_function=False, differentiable=False, results=("dq", "dk", "dv", "dpse"))
def flash_attention_score_grad(
    query: Tokens,
    key: Tokens,
    value: Tokens,
    dy: Tokens,
    pse_shift: Floats4 | None = None,
    drop_mask: Bits | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Mask | None = None,
    softmax_max: FloatTensor | None = None,
    softmax_sum: FloatTensor | None = None,
    softmax_in: FloatTensor | None = None,
    attention_in: Tokens | None = None,
    prefix: Ends | None = None,
    actual_seq_qlen: Ends | None = None,
    actual_seq_kvlen: Ends | None = None,
    *,
    head_num: Heads,
    keep_prob: Chance = 1.0,
    scale_value: InitFloat = 1.0,
    pre_tokens: InitInt = 65536,
    next_tokens: InitInt = 65536,
    inner_precise: InitInt = 1,
    input_layout: Layout = "BSH",
    sparse_mode: SparseMode = 0,
) -> Four:
    """The gradients of `flash_attention_score`. It computes the softmax anew."""
    scores, shape = attention_shapes(query, key, value, head_num, input_layout)
    require_type(dy, shape, query.dtype, "dy")
    require_type(attention_in, shape, query.dtype, "attention_in")
    require_broadcasts_to(pse_shift, scores, "pse_shift")
    require_dtype(pse_shift, query.dtype, "pse_shift")
    masks = (drop_mask, padding_mask, atten_mask)
    require_masks(scores, masks, "atten_mask", keep_prob, sparse_mode)
    require_sequences(scores, prefix, actual_seq_qlen, actual_seq_kvlen, input_layout)
    rows = row_statistic(scores, query.dtype, input_layout).shape
    require_shape(softmax_max, rows, "softmax_max")
    require_shape(softmax_sum, rows, "softmax_sum")
    dshift = Tensor((0,) if pse_shift is None else pse_shift.shape, query.dtype)
    return like(query), like(key), like(value), dshift


def require_angles(x: Tensor, cos: Tensor, sin: Tensor, name: str) -> None:
    require(x.shape[3] % 2 == 0, f"'{name}' must have an even last size, got shape {x.shape}")
    require_broadcasts_to(cos, x.shape, "cos")
    require_dtype(cos, x.dtype, "cos")
    require_type(sin, cos.shape, x.dtype, "sin")


@ms.operator(results="y")
def rotary_position_embedding(x: Floats4, cos: Floats4, sin: Floats4, mode: Pairing = 0) -> Tensor:
    """Rotates pairs along the last dimension: its two halves (`mode` 0), or neighbours (1)."""
    require_angles(x, cos, sin, "x")
    return like(x)


@rotary_position_embedding.gradient
def _(x: Value, cos: Value, sin: Value, mode: int, dout: Value) -> Value:
    _, dcos, dsin = op.rotary_position_embedding_grad(dout, cos, sin, x, mode)
    return op.rotary_position_embedding_grad(dout, cos, sin, None, mode)[0], dcos, dsin


@ms.operator(has_function=False, differentiable=False, results=("dx", "dcos", "dsin"))
def rotary_position_embedding_grad(
    dy: Floats4, cos: Floats4, sin: Floats4, dx: Floats4 | None = None, mode: Pairing = 0
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `rotary_position_embedding`.

    The argument `dx` is that operator's `x`. Without it, `dcos` and `dsin` are zeros.
    """
    require_angles(dy, cos, sin, "dy")
    require_type(dx, dy.shape, dy.dtype, "dx")
    return like(dy), like(cos), like(sin)
