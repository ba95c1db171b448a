"""Kernels of attention and rotary position embedding."""

from typing import Any, NamedTuple

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.accumulation import accurate_matmul
from opdialect.libraries.ms.kernels.arrays import FLOAT64, Array, Ints, as_dtype, to_wide, widen
from opdialect.libraries.ms.layers import attention_layouts as attention
from opdialect.runtime.numpy.sums import wide_sum

Four = tuple[Array, Array, Array, Array]

_LARGEST_FACTOR = 1e9
"""Float32 holds the product of four such factors, as the gradient of a query is."""


class _Options(NamedTuple):
    """The arguments with which both the operator and its gradient end."""

    prefix: None
    query_ends: Ints | None
    key_ends: Ints | None
    heads: int
    keep_prob: float
    scale: float
    pre_tokens: int
    next_tokens: int
    inner_precise: int
    layout: str
    sparse_mode: int


def _by_head(tokens: Array, layout: str, depth: int) -> Array:
    """As BNSD: batch, head, position and depth. It is a view of a contiguous array."""
    if layout == "BNSD":
        return tokens
    if layout in attention.PACKED:
        tokens = tokens[None]
    if layout in attention.FUSED_HEADS:
        tokens = tokens.reshape(*tokens.shape[:2], tokens.shape[2] // depth, depth)
    return tokens.transpose(1, 2, 0, 3) if layout == "SBH" else tokens.swapaxes(1, 2)


def _laid_out(heads: Array, like: Array, layout: str, width: int | None = None) -> Array:
    """With the type of `like`, but for a `width` as the last size."""
    tokens = np.empty((*like.shape[:-1], width or like.shape[-1]), like.dtype)
    target = _by_head(tokens, layout, heads.shape[-1])
    target[...] = heads.reshape(target.shape)
    return tokens


def _sequences(ends: Ints | None, total: int, from_end: bool) -> tuple[Array, Array]:
    """The sequence of each token, and its position there."""
    edges, tokens = np.array((0, *(ends or (total,)))), np.arange(total)
    sequence = edges.searchsorted(tokens, "right") - 1
    return sequence, tokens - edges[sequence + from_end]


def _hidden(mask: Array | None, queries: int, keys: int, options: _Options) -> Array | None:
    """Which keys each query does not see."""
    mode, behind, ahead = options.sparse_mode, options.pre_tokens, options.next_tokens
    longest = max(queries, keys)
    if mode in (attention.CAUSAL_FROM_START, attention.CAUSAL_FROM_END):
        mask, behind, ahead = None, longest, 0
    elif mode == attention.BAND_FROM_END:
        mask = None
    elif mode == attention.MASK_ONLY or mask is None:
        behind = ahead = longest
    hidden = None if mask is None else mask.astype(bool, copy=False)
    if min(behind, ahead) >= longest and options.query_ends is None:
        return hidden
    from_end = mode >= attention.CAUSAL_FROM_END
    query_sequence, query_at = _sequences(options.query_ends, queries, from_end)
    key_sequence, key_at = _sequences(options.key_ends, keys, from_end)
    lead = key_at - query_at[:, None]
    outside = (lead > ahead) | (-lead > behind) | (key_sequence != query_sequence[:, None])
    return outside if hidden is None else outside | hidden


def _in_range(tensors: tuple[Array, ...], scale: float) -> list[Array]:
    """The tensors in float32, or in float64 if they are so large that a product could overflow."""
    wide = [widen(each) for each in tensors]
    is_mild = 1 / _LARGEST_FACTOR < abs(scale) < _LARGEST_FACTOR and all(
        np.vdot(each, each) < _LARGEST_FACTOR**2 for each in wide
    )
    return wide if is_mild else [to_wide(each) for each in wide]


def _leading_shift(shift: Array, hidden: Array | None, scale: float) -> Array:
    """For each query, the shift that most favours a key which it sees, or 0 if that is infinite."""
    sign = 1 if scale > 0 else -1
    favours = shift * sign if hidden is None else np.where(hidden, -np.inf, shift * sign)
    leading = np.maximum.reduce(favours, 3, keepdims=True, initial=-np.inf)
    return np.where(np.isfinite(leading), leading * sign, 0)


class _Attention:
    """The softmax of the scores. The heads that share a key head are stacked as one long query."""

    def __init__(
        self, tokens: list[Array], shift: Array | None, mask: Array | None, options: _Options
    ) -> None:
        self.options = options
        query_width, key_width, value_width = (each.shape[-1] for each in tokens)
        depth = query_width // (options.heads if options.layout in attention.FUSED_HEADS else 1)
        self.value_depth = value_width * depth // key_width
        self.result_width = value_width * query_width // key_width
        query, self.key = (_by_head(each, options.layout, depth) for each in tokens[:2])
        self.value = _by_head(tokens[2], options.layout, self.value_depth)
        self.shape = (*query.shape[:3], self.key.shape[2])
        self.query = self.stacked(query)
        scores = accurate_matmul(self.query, self.key.swapaxes(2, 3)).reshape(self.shape)
        hidden = _hidden(mask, query.shape[2], self.key.shape[2], options)
        leading_shift = None
        if shift is not None:
            # What a row's shifts have in common changes no weight, but would swallow the scores.
            shift = as_dtype(shift, scores.dtype)
            leading_shift = _leading_shift(shift, hidden, options.scale)
            scores += shift - leading_shift
        scores *= options.scale
        if hidden is not None:
            np.copyto(scores, -np.inf, where=hidden)
        # With these floors, a query that sees no key gets weights of 0 rather than NaN.
        limits = np.finfo(scores.dtype)
        self.maxima = np.maximum.reduce(scores, 3, keepdims=True, initial=limits.min)
        scores -= self.maxima
        if leading_shift is not None:
            self.maxima += leading_shift * options.scale
        np.exp(scores, scores)
        self.sums = np.add.reduce(scores, 3, keepdims=True)
        scores /= np.maximum(self.sums, 1)
        self.weights = scores

    def stacked(self, heads: Array) -> Array:
        batch, count, length, last = heads.shape
        shared = self.key.shape[1]
        return heads.reshape(batch, shared, count // shared * length, last)

    def dropped(self, scores: Array, bits: Array | None) -> Array:
        if bits is None:
            return scores
        kept = scores * np.unpackbits(bits, -1, self.shape[3], "little")
        kept /= self.options.keep_prob or 1
        return kept


def _row_statistic(rows: Array, layout: str, query: Array) -> Array:
    """Float32 unless `query` is float64, whatever dtype the scores needed."""
    if rows.dtype == FLOAT64 and query.dtype != FLOAT64:
        limits = np.finfo(np.float32)
        rows = rows.clip(limits.min, limits.max).astype(np.float32)
    if layout in attention.PACKED:
        rows = rows[0].swapaxes(0, 1)
    return (rows[..., 0] if layout == "TH" else rows).repeat(attention.STATISTIC_COPIES, -1)


@kernel
def flash_attention_score(
    query: Array,
    key: Array,
    value: Array,
    shift: Array | None,
    drop_mask: Array | None,
    _: None,
    mask: Array | None,
    *others: Any,
) -> Four:
    options = _Options(*others)
    heads = _Attention(_in_range((query, key, value), options.scale), shift, mask, options)
    output = accurate_matmul(heads.stacked(heads.dropped(heads.weights, drop_mask)), heads.value)
    return (
        _row_statistic(heads.maxima, options.layout, query),
        _row_statistic(heads.sums, options.layout, query),
        np.zeros(1, query.dtype),
        _laid_out(output, query, options.layout, heads.result_width),
    )


def _summed_to(values: Array, like: Array) -> Array:
    axes = tuple(axis for axis, size in enumerate(like.shape) if size != values.shape[axis])
    return as_dtype(wide_sum(values, axes, True), like.dtype)


@kernel
def flash_attention_score_grad(
    query: Array,
    key: Array,
    value: Array,
    dy: Array,
    shift: Array | None,
    drop_mask: Array | None,
    _: None,
    mask: Array | None,
    *others: Any,
) -> Four:
    options = _Options(*others[-len(_Options._fields) :])
    *tokens, dy = _in_range((query, key, value, dy), options.scale)
    heads, layout = _Attention(tokens, shift, mask, options), options.layout
    dy = heads.stacked(_by_head(dy, layout, heads.value_depth))
    dvalue = accurate_matmul(
        heads.stacked(heads.dropped(heads.weights, drop_mask)).swapaxes(2, 3), dy
    )
    dscores = heads.dropped(
        accurate_matmul(dy, heads.value.swapaxes(2, 3)).reshape(heads.shape), drop_mask
    )
    # Where one weight is nearly 1, its cotangent cancels against the mean. A second pass recovers
    # what the first lost.
    for _pass in range(2):
        dscores -= accurate_matmul(dscores[..., None, :], heads.weights[..., None])[..., 0]
    dscores *= heads.weights
    dscores *= options.scale
    stacked = heads.stacked(dscores)
    return (
        _laid_out(accurate_matmul(stacked, heads.key), query, layout),
        _laid_out(accurate_matmul(stacked.swapaxes(2, 3), heads.query), key, layout),
        _laid_out(dvalue, value, layout),
        np.zeros(0, query.dtype) if shift is None else _summed_to(dscores, shift),
    )


def _quarter_turn(x: Array, mode: int) -> Array:
    """Each pair (a, b) as (-b, a)."""
    half = x.shape[3] // 2
    first, second = (
        (np.s_[..., ::2], np.s_[..., 1::2]) if mode else (np.s_[..., :half], np.s_[..., half:])
    )
    turned = np.empty(x.shape, x.dtype)
    np.multiply(x[second], -1, turned[first])
    turned[second] = x[first]
    return turned


@kernel
def rotary_position_embedding(x: Array, cos: Array, sin: Array, mode: int) -> Array:
    wide = widen(x)
    y = _quarter_turn(wide, mode)
    y *= widen(sin)
    y += wide * widen(cos)
    return as_dtype(y, x.dtype)


@kernel
def rotary_position_embedding_grad(
    dy: Array, cos: Array, sin: Array, x: Array | None, mode: int
) -> tuple[Array, Array, Array]:
    dy = widen(dy)
    dx = dy * widen(cos)
    dx -= _quarter_turn(dy * widen(sin), mode)
    if x is None:
        dcos, dsin = np.zeros(cos.shape, cos.dtype), np.zeros(cos.shape, cos.dtype)
    else:
        dcos, dsin = (
            _summed_to(dy * each, cos) for each in (widen(x), _quarter_turn(widen(x), mode))
        )
    return as_dtype(dx, cos.dtype), dcos, dsin
