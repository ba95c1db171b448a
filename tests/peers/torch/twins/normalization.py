"""Normalisation layers.

PyTorch does not differentiate the statistics that it returns, so where gradients are compared the
twins compute them apart.
"""

from math import prod
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tests.peers.torch.twins import Draw, Twin, backward_of, to_torch
from tests.peers.torch.twins.images import extents, images, with_dout

aten = torch.ops.aten

EPSILON = 1e-3


def statistics(x: Any, dims: Any, eps: float, keepdim: bool = True) -> tuple[Any, Any]:
    variance, mean = torch.var_mean(x, tuple(dims), correction=0, keepdim=keepdim)
    return mean, torch.rsqrt(variance + eps)


def rows(draw: Draw) -> tuple[Any, Any, Any]:
    """An input, and a scale and a shift for its last dimensions."""
    x = draw.floats(draw.shape(1))
    shape = x.shape[-draw.choice(1, 2) :]
    return x, draw.floats(shape), draw.floats(shape)


def channels(draw: Draw, groups: int = 1) -> tuple[Any, Any, Any]:
    """An input, and a scale and a shift for its channels."""
    x = images(draw, extents(draw, 2)[: draw.choice(2, 1, 0)], batched=True)
    count = x.shape[1] * groups
    return draw.floats((len(x) + 1, count, *x.shape[2:])), *(
        draw.floats((count,)) for _ in range(2)
    )


def layer_call(draw: Draw) -> tuple[Any, ...]:
    x, weight, bias = rows(draw)
    return x, weight.shape, draw.choice(weight, None), draw.choice(bias, None), EPSILON


def layer_norm(x: Any, shape: Any, weight: Any, bias: Any, eps: float) -> tuple[Any, ...]:
    y, *saved = torch.native_layer_norm(x, shape, weight, bias, eps)
    return y, *(statistics(x, range(-len(shape), 0), eps) if x.requires_grad else saved)


def layer_gradient_call(draw: Draw) -> tuple[Any, ...]:
    x, weight, bias = rows(draw)
    saved = statistics(to_torch(x), range(-weight.ndim, 0), EPSILON)
    return draw.floats(x.shape), x, weight.shape, *map(np.asarray, saved), weight, bias


def sum_call(draw: Draw, parameters: int) -> tuple[Any, ...]:
    x, *others = rows(draw)
    return x, draw.floats(x.shape), *others[:parameters], EPSILON


def add_layer_norm(x1: Any, x2: Any, gamma: Any, beta: Any, eps: float) -> tuple[Any, ...]:
    total = x1 + x2
    y, mean, rstd = layer_norm(total, total.shape[-1:], None, None, eps)
    return torch.addcmul(beta, y, gamma), mean, rstd, total


def sum_gradient_call(draw: Draw) -> tuple[Any, ...]:
    x1, x2, gamma, _ = sum_call(draw, 1)
    mean, rstd = map(np.asarray, statistics(to_torch(x1 + x2), (-1,), EPSILON))
    return draw.floats(x1.shape), x1, x2, rstd, mean, gamma, draw.floats(x1.shape)


def add_layer_backward(dy: Any, x1: Any, x2: Any, _: Any, __: Any, gamma: Any, dsum: Any) -> Any:
    def forward(x1: Any, gamma: Any, beta: Any) -> tuple[Any, Any]:
        y, _, _, total = add_layer_norm(x1, x2, gamma, beta, EPSILON)
        return y, total

    return backward_of(forward, (dy, dsum), x1, gamma, gamma)


def rms_norm(x: Any, gamma: Any, eps: float) -> tuple[Any, Any]:
    rstd = torch.rsqrt(x.square().mean(tuple(range(-gamma.ndim, 0)), keepdim=True) + eps)
    return x * rstd * gamma, rstd


def rms_gradient_call(dy: Any, x: Any, gamma: Any, eps: float) -> tuple[Any, ...]:
    return dy, x, rms_norm(*to_torch((x, gamma)), eps)[1].numpy(), gamma


def rms_backward(dy: Any, x: Any, _: Any, gamma: Any) -> Any:
    with torch.enable_grad():
        y = functional.rms_norm(x.requires_grad_(), gamma.shape, gamma.requires_grad_(), EPSILON)
        return torch.autograd.grad(y, (x, gamma), dy)


def group_call(draw: Draw) -> tuple[Any, ...]:
    groups = draw.choice(2, 1, 3)
    x, weight, bias = channels(draw, groups)
    return x, groups, *draw.choice((weight, bias), (weight, None), (None, None)), EPSILON


def group_norm(x: Any, groups: int, weight: Any, bias: Any, eps: float) -> tuple[Any, ...]:
    sizes = (*x.shape[:2], prod(x.shape[2:]))
    y, *saved = torch.native_group_norm(x, weight, bias, *sizes, groups, eps)
    if x.requires_grad:
        saved = statistics(x.reshape(len(x), groups, -1), (2,), eps, False)
    return y, *saved


def group_gradient_call(draw: Draw) -> tuple[Any, ...]:
    groups = draw.choice(2, 1, 3)
    x, weight, _ = channels(draw, groups)
    saved = group_norm(to_torch(x), groups, None, None, EPSILON)[1:]
    return draw.floats(x.shape), x, *map(np.asarray, saved), weight, groups


def group_backward(dy: Any, x: Any, mean: Any, rstd: Any, gamma: Any, groups: int) -> Any:
    sizes = (*x.shape[:2], prod(x.shape[2:]))
    return aten.native_group_norm_backward(dy, x, mean, rstd, gamma, *sizes, groups, [True] * 3)


def batch_statistics(x: Any, eps: float) -> tuple[Any, Any]:
    return statistics(x, (0, *range(2, x.ndim)), eps, False)


def batch_call(draw: Draw) -> tuple[Any, ...]:
    x, weight, bias = channels(draw)
    running = draw.floats(weight.shape), draw.floats(weight.shape, 0.5, 2)
    return x, weight, bias, *running, not draw.flag(), 0.25, EPSILON


def batch_norm(*call: Any) -> tuple[Any, ...]:
    x, weight, bias, mean, variance, training, _, eps = call
    if not training:
        rstd = torch.rsqrt(variance + eps)
        if x.requires_grad:
            return batch_norm_elemt(x, weight, bias, mean, rstd), mean, rstd
        return torch.native_batch_norm(*call)[0], mean, rstd
    y, *saved = torch.native_batch_norm(*call[:3], mean.detach(), variance.detach(), *call[5:])
    return y, *(batch_statistics(x, eps) if x.requires_grad else saved)


def batch_gradient_call(draw: Draw) -> tuple[Any, ...]:
    x, weight, _, *running, training, _, eps = batch_call(draw)
    saved = map(np.asarray, batch_statistics(to_torch(x), eps))
    return draw.floats(x.shape), x, weight, *running, *saved, training, eps


def elementwise_call(draw: Draw) -> tuple[Any, ...]:
    x, weight, bias, mean, invstd, *_ = batch_call(draw)
    return x, draw.choice(weight, None), draw.choice(bias, None), mean, invstd


def batch_norm_elemt(x: Any, weight: Any, bias: Any, mean: Any, invstd: Any) -> Any:
    y = (x.movedim(1, -1) - mean) * (invstd if weight is None else invstd * weight)
    return (y if bias is None else y + bias).movedim(-1, 1)


def all_three(backward: Any) -> Any:
    return lambda *call: backward(*call, [True] * 3)


_rms = Twin(lambda draw: (*rows(draw)[:2], EPSILON), rms_norm)

TWINS = {
    "layer_norm_ext": Twin(layer_call, layer_norm),
    "layer_norm_grad_ext": Twin(layer_gradient_call, all_three(aten.native_layer_norm_backward)),
    "add_layernorm_v2": Twin(lambda draw: sum_call(draw, 2), add_layer_norm),
    "add_layer_norm_grad": Twin(sum_gradient_call, add_layer_backward),
    "rms_norm": _rms,
    "rms_norm_grad": Twin(with_dout(_rms, rms_gradient_call), rms_backward),
    "add_rms_norm": Twin(
        lambda draw: sum_call(draw, 1),
        lambda x1, x2, gamma, eps: (*rms_norm(total := x1 + x2, gamma, eps), total),
    ),
    "group_norm": Twin(group_call, group_norm),
    "group_norm_grad": Twin(group_gradient_call, group_backward),
    "batch_norm_ext": Twin(batch_call, batch_norm),
    "batch_norm_grad_ext": Twin(batch_gradient_call, all_three(aten.native_batch_norm_backward)),
    "batch_norm_stats": Twin(lambda draw: (channels(draw)[0], EPSILON), batch_statistics),
    "batch_norm_elemt": Twin(elementwise_call, batch_norm_elemt),
}
