"""Attention for inference and updates of its cache, one sequence at a time."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tests.peers.torch.twins import Draw, Shape, Twin
from tests.peers.torch.twins.attention import AXES
from tests.peers.torch.twins.quantization import given_or, int8s, to_int8

LAYOUTS = ("BSH", "BNSD")


def laid_out(array: Any, layout: str) -> Any:
    """From BNSD."""
    array = array.transpose(AXES[layout]).copy()
    return array.reshape(*array.shape[:2], -1) if layout == "BSH" else array


def as_bnsd(tokens: Any, layout: str, heads: int) -> Any:
    return tokens.unflatten(-1, (heads, -1)).transpose(1, 2) if layout == "BSH" else tokens


def post_quantization(draw: Draw, width: int) -> tuple[Any, Any]:
    shape = draw.choice((1,), (width,))
    scale, offset = draw.floats(shape, 20, 90), draw.choice(None, draw.floats(shape, -9, 9))
    return draw.choice((None, None), (None, None), (scale, offset))


def attend(query: Any, key: Any, value: Any, bias: Any, scale: float, quant: Any) -> Any:
    """For one sequence, as heads, positions and depth."""
    y = functional.scaled_dot_product_attention(
        query[None], key[None], value[None], bias[None], scale=scale, enable_gqa=True
    )[0]
    if quant[0] is None:
        return y
    shape = (1,) if quant[0].numel() == 1 else (len(y), 1, -1)
    factor, offset = quant[0], given_or(quant[1], 0 * quant[0])
    return to_int8(y * factor.reshape(shape) + offset.reshape(shape))


def stacked(sequences: list[Any], query: Any, layout: str) -> Any:
    return torch.stack(sequences).permute(AXES[layout]).reshape(query.shape)


def head_counts(draw: Draw) -> tuple[int, int]:
    shared = draw.size(4, 1, 2)
    return shared * draw.choice(1, 2), shared


def shift_for(draw: Draw, scores: Shape) -> Any:
    shape = (draw.choice(1, scores[0]), *scores[1:3], scores[3] + draw.choice(0, 2))
    return draw.choice(None, draw.floats(shape))


def prompt_call(draw: Draw) -> tuple[Any, ...]:
    layout, (heads, shared), mode = draw.choice(*LAYOUTS), head_counts(draw), draw.choice(*range(5))
    batch, queries, keys, depth = draw.size(2, 1, 3), draw.size(128), draw.size(128), draw.size(64)
    shapes = (batch, heads, queries, depth), *[(batch, shared, keys, depth)] * 2
    mask = draw.bools((*draw.choice((), (batch,), (batch, 1), (1, 1)), queries, keys))
    lengths = [
        draw.choice(None, draw.ints((draw.choice(batch, 1),), 1, full).tolist())
        for full in (queries, keys)
    ]
    return (
        *[laid_out(draw.floats(shape), layout) for shape in shapes],
        mask if mode == 1 or (mode == 0 and draw.flag()) else None,
        *lengths,
        shift_for(draw, (batch, heads, queries, keys)),
        *[None] * 3,
        *post_quantization(draw, heads * depth),
        *(heads, 0.5, draw.integer(0, 3), draw.integer(0, 3), layout, shared, mode),
    )


def entry(per_sequence: Any, at: int, otherwise: Any) -> Any:
    """One entry may stand for the whole batch."""
    return otherwise if per_sequence is None else per_sequence[at % len(per_sequence)]


def prompt(query: Any, key: Any, value: Any, mask: Any, *call: Any) -> Any:
    query_lengths, key_lengths, shift = call[:3]
    heads, scale, behind, ahead, layout, shared, mode = call[8:]
    q = as_bnsd(query, layout, heads)
    k, v = as_bnsd(key, layout, shared), as_bnsd(value, layout, shared)
    masks = None if mask is None else mask.reshape(-1, *mask.shape[-2:])
    sequences = []
    for at in range(len(q)):
        m, n = entry(query_lengths, at, q.shape[2]), entry(key_lengths, at, k.shape[2])
        seen = torch.ones(m, n, dtype=torch.bool) if mask is None else ~entry(masks, at, 0)[:m, :n]
        diagonal = n - m if mode > 2 else 0
        if mode in (2, 3):
            seen = seen.tril(diagonal)
        elif mode == 4 or (mode == 0 and mask is not None):
            seen = seen.tril(diagonal + ahead).triu(diagonal - behind)
        bias = entry(shift, at, q.new_zeros(heads, m, n))[:, :m, :n].masked_fill(~seen, -torch.inf)
        y = attend(q[at, :, :m], k[at, :, :n], v[at, :, :n], bias, scale, call[6:8])
        sequences.append(functional.pad(y, (0, 0, 0, q.shape[2] - m)))
    return stacked(sequences, query, layout)


def incremental_call(draw: Draw) -> tuple[Any, ...]:
    layout, (heads, shared) = draw.choice(*LAYOUTS), head_counts(draw)
    batch, blocks, block_size = draw.size(4, 1, 3), draw.size(8, 1, 3), draw.size(32, 1, 3)
    keys, depth, form = blocks * block_size, draw.size(64), draw.choice("plain", "paged", "padded")
    lengths, table, padding = draw.ints((batch,), 1, keys), None, None
    shape, cache_layout = (batch, shared, keys, depth), layout
    if form == "paged":
        table = draw.random.permutation(batch * blocks).reshape(batch, blocks).astype("int32")
        table[np.arange(blocks) * block_size >= lengths[:, None]] = -1
        shape = (batch * blocks, shared, block_size, depth)
        cache_layout = draw.choice("BSH", "BNSD") if layout == "BNSD" else "BSH"
    elif form == "padded":
        padding = draw.ints((1,), 0, keys - lengths.max())
    else:
        lengths = draw.choice(lengths, lengths[:1], None)
    cache, antiquant = [draw.floats(shape), draw.floats(shape)], (None, None)
    if draw.flag():
        scales = draw.choice((2, shared * depth), (2, shared, 1, depth), (2,))
        cache = [int8s(draw, shape), int8s(draw, shape)]
        antiquant = draw.floats(scales, 0.001, 0.02), draw.choice(draw.floats(scales), None)
    return (
        laid_out(draw.floats((batch, heads, 1, depth)), layout),
        *[[laid_out(each, cache_layout)] for each in cache],
        draw.choice(None, draw.bools((batch, *draw.choice((), (1,), (1, 1)), keys))),
        lengths,
        shift_for(draw, (batch, heads, 1, keys)),
        *[None] * 3,
        *post_quantization(draw, heads * depth),
        *(*antiquant, table, padding, heads, layout, 0.5, shared, block_size),
    )


def incremental(query: Any, key: Any, value: Any, mask: Any, lengths: Any, *call: Any) -> Any:
    shift, (scales, offsets, table, padding, heads, layout, scale, shared, _) = call[0], call[6:]

    def cached(cache: Any, at: int, row: int) -> Any:
        tokens = as_bnsd(cache, "BSH" if cache.ndim == 3 else layout, shared)
        tokens = tokens[at] if table is None else torch.cat(list(tokens[table[at]]), 1)
        if scales is None:
            return tokens
        shape = (1,) if scales.numel() == 2 else (shared, 1, -1)
        offset = given_or(offsets, 0 * scales)[row].reshape(shape)
        return (tokens + offset) * scales[row].reshape(shape)

    sequences = []
    for at, q in enumerate(as_bnsd(query, layout, heads)):
        k, v = cached(key[0], at, 0), cached(value[0], at, 1)
        total = k.shape[1]
        count = int(entry(lengths, at, total))
        start = 0 if padding is None else total - int(padding) - count
        bias = entry(shift, at, q.new_zeros(heads, 1, total))[..., :total]
        if mask is not None:
            bias = bias.masked_fill(mask[at].flatten(), -torch.inf)
        used = slice(start, start + count)
        sequences.append(attend(q, k[:, used], v[:, used], bias[..., used], scale, call[4:6]))
    return stacked(sequences, query, layout)


def update_call(draw: Draw) -> tuple[Any, ...]:
    shape = [draw.size(4), draw.size(4), draw.size(256), draw.size(64)]
    var, axis = draw.floats(tuple(shape)), draw.choice(-2, -1, 1)
    shape[axis] = draw.choice(1, draw.integer(1, shape[axis]))
    starts = draw.ints((shape[0],), 0, var.shape[axis] - shape[axis])
    return var, starts, draw.floats(tuple(shape)), axis, draw.choice("update", "none")


def update(var: Any, starts: Any, updates: Any, axis: int, _: str) -> Any:
    for at, start in enumerate(starts.tolist()):
        var[at : at + 1].narrow(axis, start, updates.shape[axis]).copy_(updates[at : at + 1])
    return var


TWINS = {
    "prompt_flash_attention": Twin(prompt_call, prompt),
    "incre_flash_attention": Twin(incremental_call, incremental),
    "kv_cache_scatter_update": Twin(update_call, update),
}
