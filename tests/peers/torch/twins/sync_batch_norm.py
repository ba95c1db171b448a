"""The steps of a batch norm over several processes.

PyTorch has these only on GPUs, so the twins are formulas. `test_sync_batch_norm.py` holds the
steps together against PyTorch's batch norm of the whole batch.
"""

from typing import Any

import numpy as np
import torch

from tests.peers.torch.twins import Draw, Twin
from tests.peers.torch.twins.normalization import EPSILON, channels


def gather_call(draw: Draw) -> tuple[Any, ...]:
    x, running_mean, _ = channels(draw)
    parts = draw.integer(1, 4)
    shape = (parts, x.shape[1])
    running = running_mean, draw.floats(running_mean.shape, 0.5, 2)
    statistics = draw.floats(shape), draw.floats(shape, 0.5, 2)
    return (
        x,
        *statistics,
        *draw.choice(running, (None, None)),
        0.25,
        EPSILON,
        draw.ints((parts,), 2),
    )


def gather(*call: Any) -> tuple[Any, Any]:
    _, means, invstds, running_mean, running_var, momentum, eps, counts = call
    total = counts.sum().item()
    shares = counts.to(means.dtype) / total
    mean = shares @ means
    variance = shares @ (invstds**-2 - eps + means**2) - mean**2
    if running_mean is not None:
        with torch.no_grad():
            running_mean.lerp_(mean, momentum)
            running_var.lerp_(variance * total / (total - 1), momentum)
    return mean, torch.rsqrt(variance + eps)


def saved(draw: Draw) -> tuple[Any, ...]:
    """A cotangent, an input, its mean and `invstd`, and a weight."""
    x, weight, mean = channels(draw)
    return draw.floats(x.shape), x, mean, draw.floats(mean.shape, 0.5, 2), weight


def reduce_backward(dy: Any, x: Any, mean: Any, invstd: Any, weight: Any, *flags: bool) -> Any:
    _, dweight, dbias = torch.ops.aten.native_batch_norm_backward(
        dy, x, weight, None, None, mean, invstd, True, EPSILON, [False, True, True]
    )
    input_g, weight_g, bias_g = flags
    return dbias * input_g, dweight / invstd * input_g, dweight * weight_g, dbias * bias_g


def elementwise_call(draw: Draw) -> tuple[Any, ...]:
    *call, weight = saved(draw)
    sums = draw.floats(weight.shape), draw.floats(weight.shape)
    return *call, weight, *sums, draw.ints((2,), 1).astype(np.int32)


def elementwise_backward(*call: Any) -> Any:
    dy, x, mean, invstd, weight, sum_dy, sum_dy_xmu, count = call
    through_statistics = sum_dy + (x.movedim(1, -1) - mean) * invstd**2 * sum_dy_xmu
    return ((dy.movedim(1, -1) - through_statistics / count.sum()) * invstd * weight).movedim(-1, 1)


TWINS = {
    "batch_norm_gather_stats_with_counts": Twin(gather_call, gather),
    "batch_norm_reduce_grad": Twin(
        lambda draw: (*saved(draw), *(not draw.flag() for _ in range(3))), reduce_backward
    ),
    "batch_norm_elemt_grad": Twin(elementwise_call, elementwise_backward),
}
