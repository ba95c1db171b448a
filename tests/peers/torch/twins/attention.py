"""Attention and rotary position embedding."""

from typing import Any

import torch
from torch.nn import functional

from tests.peers.torch.twins import Draw, Twin
from tests.peers.torch.twins.images import with_dout

AXES = {"BNSD": (0, 1, 2, 3), "BSND": (0, 2, 1, 3), "BSH": (0, 2, 1, 3), "SBH": (2, 0, 1, 3)}
"""The dimensions of each layout, as positions in BNSD."""


def attention_call(draw: Draw) -> tuple[Any, ...]:
    layout, shared, depth = draw.choice(*AXES), draw.size(4, 1, 2), draw.size(64)
    batch, heads = draw.size(2, 1, 2), shared * draw.choice(1, 2)
    scores = (batch, heads, draw.size(256), draw.size(256))

    def tokens(count: int, length: int, depth: int = depth) -> Any:
        array = draw.floats((batch, count, length, depth)).transpose(AXES[layout]).copy()
        return array.reshape(*array.shape[:2], -1) if layout.endswith("H") else array

    value = tokens(shared, scores[3], draw.size(64))
    tensors = tokens(heads, scores[2]), tokens(shared, scores[3]), value
    shift = draw.choice(None, draw.floats((1, *scores[1:])))
    mask, mode = draw.choice((None, 0), *((draw.bools(scores[2:]), mode) for mode in range(5)))
    band = draw.integer(0, 3), draw.integer(0, 3)
    return (
        *tensors,
        shift,
        None,
        None,
        mask,
        None,
        None,
        None,
        heads,
        1.0,
        0.5,
        *band,
        0,
        layout,
        mode,
    )


def attend(query: Any, key: Any, value: Any, shift: Any, mask: Any, *options: Any) -> Any:
    heads, _, scale, behind, ahead, _, layout, mode = options
    depth = query.shape[-1] // heads if layout.endswith("H") else query.shape[-1]
    value_depth = depth * value.shape[-1] // key.shape[-1]
    q, k, v = (
        x.reshape(*x.shape[:2], -1, size).movedim((0, 1, 2, 3), AXES[layout])
        for x, size in ((query, depth), (key, depth), (value, value_depth))
    )
    bias = None if shift is None else shift * scale
    if mask is not None:
        offset = k.shape[2] - q.shape[2] if mode > 2 else 0
        seen = ~mask if mode < 2 else torch.ones_like(mask)
        if mode in (2, 3):
            seen = seen.tril(offset)
        elif mode != 1:
            seen = seen.tril(offset + ahead).triu(offset - behind)
        bias = seen if bias is None else bias.masked_fill(~seen, -torch.inf)
    output = functional.scaled_dot_product_attention(q, k, v, bias, scale=scale, enable_gqa=True)
    return output.permute(AXES[layout]).reshape(*query.shape[:-1], -1)


def attention(*call: Any) -> tuple[Any, ...]:
    return None, None, None, attend(*call[:4], call[6], *call[10:])


def attention_gradient_call(draw: Draw) -> tuple[Any, ...]:
    call = attention_call(draw)
    query, key, value = (tokens.shape for tokens in call[:3])
    dy = draw.floats((*query[:-1], query[-1] * value[-1] // key[-1]))
    return *call[:3], dy, *call[3:7], None, None, None, None, *call[7:]


def attention_backward(query: Any, key: Any, value: Any, dy: Any, shift: Any, *others: Any) -> Any:
    tensors = [x.requires_grad_() for x in (query, key, value, shift) if x is not None]
    with torch.enable_grad():
        output = attend(query, key, value, shift, others[2], *others[10:])
        return (*torch.autograd.grad(output, tensors, dy), None)[:4]


def rotary_call(draw: Draw) -> tuple[Any, ...]:
    shape = (draw.size(2, 1, 2), draw.size(8, 1, 2), draw.size(256), 2 * draw.size(32, 1, 2))
    angles = (1, draw.choice(1, shape[1]), *shape[2:])
    return draw.floats(shape), draw.floats(angles), draw.floats(angles), draw.choice(0, 1)


def rotate(x: Any, cos: Any, sin: Any, mode: int) -> Any:
    if mode:
        return x * cos + torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2) * sin
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def rotate_backward(dy: Any, cos: Any, sin: Any, x: Any, mode: int) -> Any:
    tensors = [each.requires_grad_() for each in (x, cos, sin)]
    with torch.enable_grad():
        return torch.autograd.grad(rotate(*tensors, mode), tensors, dy)


_rotary = Twin(rotary_call, rotate)

TWINS = {
    "flash_attention_score": Twin(attention_call, attention),
    "flash_attention_score_grad": Twin(attention_gradient_call, attention_backward),
    "rotary_position_embedding": _rotary,
    "rotary_position_embedding_grad": Twin(
        with_dout(_rotary, lambda dy, x, cos, sin, mode: (dy, cos, sin, x, mode)), rotate_backward
    ),
}
