"""Routing, grouped products and feed-forward networks, one token or one group at a time."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tests.peers.torch.twins import Draw, Shape, Twin, backward_of
from tests.peers.torch.twins.quantization import given_or, int8s

ACTIVATIONS = {
    "fastgelu": lambda x: x * torch.sigmoid(1.702 * x),
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "geglu": lambda x: gated(x, "gelu"),
    "reglu": lambda x: gated(x, "relu"),
    "swiglu": lambda x: gated(x, "silu"),
}


def gated(x: Any, activation: str) -> Any:
    value, gate = x.chunk(2, -1)
    return value * ACTIVATIONS[activation](gate)


def gating_call(draw: Draw) -> tuple[Any, ...]:
    shape = draw.shape(2, 3)
    finished = draw.choice(None, draw.bools(shape[:-1]))
    return draw.floats(shape), finished, draw.integer(1, min(shape[-1], 3))


def gating(x: Any, finished: Any, k: int) -> Any:
    weights, experts = x.softmax(-1).topk(k)
    if finished is not None:
        experts = experts.masked_fill(finished[..., None], x.shape[-1])
    tokens = torch.arange(x[..., 0].numel()).reshape(x.shape[:-1])
    return weights, experts, torch.stack([j * tokens.numel() + tokens for j in range(k)], -1)


def init_call(draw: Draw) -> tuple[Any, ...]:
    tokens, k = draw.size(128), draw.size(2, 1, 3)
    copies = draw.random.permutation(tokens * k).reshape(tokens, k).astype("int32")
    experts = draw.ints((tokens, k), 0, 3).astype("int32")
    active = draw.choice(tokens, tokens + 1, tokens - 1)
    return draw.floats((tokens, draw.size(256))), copies, experts, active


def init_routing(x: Any, row_idx: Any, expert_idx: Any, active: int) -> Any:
    pairs = zip(expert_idx.flatten().tolist(), row_idx.flatten().tolist(), strict=True)
    experts, copies = zip(*sorted(pairs, key=lambda pair: pair[0]), strict=True)
    rows = x.repeat(row_idx.shape[1], 1)[list(copies)]
    places = [copies.index(copy) for copy in range(len(copies))]
    return rows[: active * row_idx.shape[1]], torch.tensor(places), torch.tensor(experts)


def tokens_call(draw: Draw) -> tuple[Any, ...]:
    experts = draw.size(8, 1, 6)
    return np.sort(draw.ints((draw.size(1024, 1, 9),), 0, experts)).astype("int32"), experts


def finalize_call(draw: Draw) -> tuple[Any, ...]:
    tokens, k, width, experts = draw.size(128), draw.size(2, 1, 3), draw.size(256), draw.size(8)
    return (
        draw.floats((tokens * k, width)),
        draw.floats((tokens, width)),
        draw.choice(None, draw.floats((tokens, width))),
        draw.floats((experts, width)),
        draw.floats((tokens, k)),
        draw.random.permutation(tokens * k).astype("int32"),
        draw.ints((tokens, k), 0, experts - 1).astype("int32"),
    )


def finalize(rows: Any, x1: Any, x2: Any, bias: Any, scales: Any, places: Any, experts: Any) -> Any:
    total = x1 + given_or(x2, 0)
    for j, chosen in enumerate(places.split(len(x1))):
        total = total + scales[:, j, None] * (rows[chosen] + bias[experts[:, j]])
    return total


def group_sizes(draw: Draw) -> list[int]:
    """Uneven, and some of them empty."""
    return [draw.size(32, 0, 6) * draw.choice(1, 1, 0, 3) for _ in range(draw.size(8))]


def layer(draw: Draw, shape: Shape, is_int8: bool) -> tuple[Any, ...]:
    """A weight, its bias, and the scale and the offset that it has if it is int8."""
    columns = (*shape[:-2], shape[-1])
    bias = draw.choice(draw.floats(columns), None)
    if not is_int8:
        return draw.floats(shape), bias, None, None
    offset = draw.choice(draw.floats(columns), None)
    return int8s(draw, shape), bias, draw.floats(columns, 0.001, 0.02), offset


def linear(x: Any, weight: Any, bias: Any, scale: Any, offset: Any) -> Any:
    if scale is not None:
        weight = (weight + given_or(offset, 0)) * scale
    return x @ weight + given_or(bias, 0)


def nth(at: int, *sequences: Any) -> list[Any]:
    return [None if each is None else each[at] for each in sequences]


def by_rows(x: Any, sizes: list[int], *stacks: Any) -> Any:
    return torch.cat([linear(rows, *nth(at, *stacks)) for at, rows in enumerate(x.split(sizes))])


def sizes_of(ends: Any) -> list[int]:
    return np.diff(np.asarray(ends), prepend=0).tolist()


def grouped_call(draw: Draw) -> tuple[Any, ...]:
    group_type, sizes, is_int8 = draw.choice(0, 0, -1, 2), group_sizes(draw), draw.flag()
    k, n, ends = draw.size(128), draw.size(128), np.cumsum(sizes)
    if group_type == 2:
        x, weight = draw.floats((k, sum(sizes))), draw.floats((sum(sizes), n))
        return [x], [weight], None, None, None, None, None, ends, 3, 2
    stacks = layer(draw, (len(sizes), k, n), is_int8)
    if group_type == 0:
        x = [draw.floats((sum(sizes), k))]
        weight, bias, scale, offset = (None if each is None else [each] for each in stacks)
    else:
        x = [draw.floats((*draw.shape(1, 3), k)) for _ in sizes]
        weight, bias, scale, offset = (None if each is None else list(each) for each in stacks)
    grouping = (ends, 3, 0) if group_type == 0 else (None, 0, -1)
    return x, weight, bias, None, None, scale, offset, *grouping


def grouped(x: Any, weight: Any, bias: Any, *others: Any) -> Any:
    _, _, scale, offset, ends, _, group_type = others
    if group_type == -1:
        return [linear(*nth(at, x, weight, bias, scale, offset)) for at in range(len(x))]
    sizes = sizes_of(ends)
    if group_type == 0:
        return [by_rows(x[0], sizes, *nth(0, weight, bias, scale, offset))]
    pairs = zip(x[0].split(sizes, 1), weight[0].split(sizes), strict=True)
    return [torch.stack([left @ right for left, right in pairs])]


def v2_call(draw: Draw) -> tuple[Any, ...]:
    *tensors, ends, split_item, group_type = grouped_call(draw)
    return *tensors, None if ends is None else ends.tolist(), split_item, group_type


def v4_call(draw: Draw) -> tuple[Any, ...]:
    *tensors, groups, split_item, group_type = grouped_call(draw)
    list_type = draw.choice(1, 0)
    if list_type == 1 and groups is not None:
        groups = np.array(sizes_of(groups))
    return *tensors, None, groups, None, None, None, split_item, group_type, list_type


def grouped_v4(*call: Any) -> Any:
    groups, (split_item, group_type, list_type) = call[8], call[12:]
    ends = groups.cumsum(0) if list_type == 1 and groups is not None else groups
    return grouped(*call[:7], ends, split_item, group_type)


def backward_call(draw: Draw) -> tuple[Any, ...]:
    sizes, k, n = group_sizes(draw), draw.size(128), draw.size(128)
    shapes = (sum(sizes), n), (sum(sizes), k), (len(sizes), k, n)
    return *[[draw.floats(shape)] for shape in shapes], np.cumsum(sizes).tolist()


def v2_backward_call(draw: Draw) -> tuple[Any, ...]:
    *tensors, ends = backward_call(draw)
    return *tensors, *draw.choice((np.array(ends), 0), (np.array(sizes_of(ends)), 1))


def backward(grad: Any, x: Any, weight: Any, groups: Any, list_type: int = 0) -> Any:
    sizes = groups.tolist() if list_type == 1 else sizes_of(groups)
    return backward_of(lambda x, w: by_rows(x, sizes, w, None, None, None), *grad, *x, *weight)


def ffn_call(draw: Draw) -> tuple[Any, ...]:
    sizes, is_int8 = draw.choice(group_sizes(draw), None), draw.flag()
    width, hidden, activation = draw.size(64), draw.size(128), draw.choice(*ACTIVATIONS)
    columns = 2 * hidden if activation.endswith("glu") else hidden
    experts, tokens = ((), draw.shape(1, 2)) if sizes is None else ((len(sizes),), (sum(sizes),))
    first = layer(draw, (*experts, width, columns), is_int8)
    second = layer(draw, (*experts, hidden, width), is_int8)
    weights, biases, scales, offsets = zip(first, second, strict=True)
    x, unused = draw.floats((*tokens, width)), [None] * 4
    return x, *weights, sizes, *biases, *unused, *scales, *offsets, activation


def ffn(x: Any, *call: Any) -> Any:
    sizes, activation = call[2], ACTIVATIONS[call[-1]]
    first, second = zip(call[:2], call[3:5], call[9:11], call[11:13], strict=True)
    if sizes is None:
        return linear(activation(linear(x, *first)), *second)
    return by_rows(activation(by_rows(x, sizes, *first)), sizes, *second)


TWINS = {
    "moe_gating_top_k_softmax": Twin(gating_call, gating),
    "moe_init_routing": Twin(init_call, init_routing),
    "moe_compute_expert_tokens": Twin(
        tokens_call, lambda experts, count: experts.bincount(minlength=count)[:count].cumsum(0)
    ),
    "moe_finalize_routing": Twin(finalize_call, finalize),
    "grouped_matmul": Twin(grouped_call, grouped),
    "grouped_matmul_v2": Twin(v2_call, grouped),
    "grouped_matmul_v4": Twin(v4_call, grouped_v4),
    "gmm_backward": Twin(backward_call, backward),
    "gmm_v2_backward": Twin(v2_backward_call, backward),
    "ffn_ext": Twin(ffn_call, ffn),
}
