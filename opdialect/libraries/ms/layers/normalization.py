"""Normalisation layers.

Each also returns the statistics that its gradient needs: the mean, and `rstd`, the reciprocal of
the standard deviation.
"""

import math
from typing import TypeAlias

from opdialect.api import FloatTensor, Tensor, require
from opdialect.libraries.ms.base import (
    Floats1,
    Fraction,
    InitBool,
    InitFloat,
    Margins,
    Positive,
    Sizes,
    Value,
    Wanted,
    ms,
    op,
)
from opdialect.libraries.ms.gradients import is_half, widened
from opdialect.libraries.ms.rules import (
    like,
    require_flags,
    require_shape,
    require_type,
    statistic_dtype,
)

Three: TypeAlias = tuple[Tensor, Tensor, Tensor]

GRADIENTS = ("pd_x", "pd_gamma", "pd_beta")


def trailing_statistic(x: Tensor, shape: Sizes, name: str) -> Tensor:
    """The type of a statistic over the last dimensions of `x`, which must have `shape`."""
    count = len(shape)
    require(0 < count <= x.ndim, f"'{name}' must cover from 1 to {x.ndim} dimensions, got {count}")
    for at in range(count):
        require(
            x.shape[at - count] == shape[at],
            f"'{name}' must match the end of shape {x.shape}, got {shape}",
        )
    return Tensor((*x.shape[:-count], *[1] * count), statistic_dtype(x.dtype))


def channel_count(input: Tensor, name: str, vectors: tuple[tuple[Tensor | None, str], ...]) -> int:
    """Also checks that each named vector has an element for each channel."""
    require(input.ndim >= 2, f"'{name}' must have at least 2 dimensions, got {input.ndim}")
    for vector, vector_name in vectors:
        require_shape(vector, (input.shape[1],), vector_name)
    return input.shape[1]


def group_shape(input: Tensor, num_groups: int) -> Sizes:
    channels = input.shape[1]
    require(channels % num_groups == 0, f"'num_groups' must divide the {channels} channels")
    return (input.shape[0], num_groups)


def half_deviations(x: Value, mean: Value) -> Value:
    """Half of `x - mean`, the whole of which may overflow."""
    return widened(x) * 0.5 - widened(mean) * 0.5


def through_statistics(x: Value, mean: Value, rstd: Value, dout: Value, count: int) -> Value:
    """The gradient of `x` by way of its mean and `rstd`, over `count` elements each."""
    dmean, drstd = dout
    # The cube of `rstd` would leave the range long before the gradient does.
    slope = drstd * rstd / (count * -0.5) * rstd
    return half_deviations(x, mean) * rstd * slope + dmean / count


@ms.operator(has_function=False, results=("output_x", "mean", "rstd"))
def layer_norm_ext(
    input: FloatTensor,
    normalized_shape: Margins,
    weight: FloatTensor | None = None,
    bias: FloatTensor | None = None,
    eps: float = 1e-5,
) -> Three:
    """Standardises over the last dimensions, of `normalized_shape`, then scales and shifts."""
    statistic = trailing_statistic(input, normalized_shape, "normalized_shape")
    require_shape(weight, normalized_shape, "weight")
    require_shape(bias, normalized_shape, "bias")
    return like(input), statistic, statistic


def _layer_gradients(x: Value, shape: Sizes, gamma: Value, out: Value, dout: Value) -> Value:
    dx, dgamma, dbeta = op.layer_norm_grad_ext(dout[0], x, shape, out[1], out[2], gamma, gamma)
    dx = dx + through_statistics(x, out[1], out[2], (dout[1], dout[2]), math.prod(shape))
    return dx, dgamma, dbeta


@layer_norm_ext.gradient
def _(
    input: Value, normalized_shape: Sizes, weight: Value, bias: Value, out: Value, dout: Value
) -> Value:
    gamma = op.ones(normalized_shape, out[1].dtype) if weight is None else weight
    dx, dgamma, dbeta = _layer_gradients(input, normalized_shape, gamma, out, dout)
    return dx, None if weight is None else dgamma, None if bias is None else dbeta


@ms.operator(has_function=False, differentiable=False, results=GRADIENTS)
def layer_norm_grad_ext(
    dy: FloatTensor,
    x: FloatTensor,
    normalized_shape: Margins,
    mean: FloatTensor,
    variance: FloatTensor,
    gamma: FloatTensor,
    beta: FloatTensor,
    output_mask: Wanted = (1, 1, 1),
) -> Three:
    """The gradients of `layer_norm_ext`. Despite its name, `variance` is that operator's `rstd`."""
    statistic = trailing_statistic(x, normalized_shape, "normalized_shape")
    require_type(dy, x.shape, x.dtype, "dy")
    require_shape(mean, statistic.shape, "mean")
    require_shape(variance, statistic.shape, "variance")
    require_shape(gamma, normalized_shape, "gamma")
    require_shape(beta, normalized_shape, "beta")
    require_flags(output_mask, 3)
    return like(x), like(gamma), like(gamma)


@ms.operator(class_name="AddLayerNormV2", results=("y", "mean", "rstd", "x"))
def add_layernorm_v2(
    x1: FloatTensor,
    x2: FloatTensor,
    gamma: FloatTensor,
    beta: FloatTensor,
    epsilon: float = 1e-5,
    additionalOut: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The layer norm of `x1 + x2` over the last dimension, its statistics, and the sum."""
    require_type(x2, x1.shape, x1.dtype, "x2")
    require_shape(beta, gamma.shape, "beta")
    statistic = Tensor((*x1.shape[:-1], 1), trailing_statistic(x1, gamma.shape, "gamma").dtype)
    return like(x1), statistic, statistic, like(x1)


@ms.operator(differentiable=False, results=("dx", "dgamma", "dbeta"))
def add_layer_norm_grad(
    dy: FloatTensor,
    x1: FloatTensor,
    x2: FloatTensor,
    rstd: FloatTensor,
    mean: FloatTensor,
    gamma: FloatTensor,
    dsumOptional: FloatTensor,
) -> Three:
    """The gradients of `add_layernorm_v2`. `dsumOptional` is the cotangent of the sum."""
    for tensor, name in ((x1, "x1"), (x2, "x2"), (dsumOptional, "dsumOptional")):
        require_type(tensor, dy.shape, dy.dtype, name)
    parameter = Tensor(gamma.shape, trailing_statistic(dy, gamma.shape, "gamma").dtype)
    require_shape(mean, (*dy.shape[:-1], 1), "mean")
    require_shape(rstd, mean.shape, "rstd")
    return like(dy), parameter, parameter


def root_mean_square(x: Tensor, gamma: Tensor, name: str) -> Tensor:
    require(0 not in x.shape, f"'{name}' must not be empty, got shape {x.shape}")
    return trailing_statistic(x, gamma.shape, "gamma")


def rms_gradients(x: Value, gamma: Value, rstd: Value, dout: Value) -> tuple[Value, Value]:
    dx, dgamma = op.rms_norm_grad(dout[0], x, rstd, gamma)
    return dx - x * rstd * (dout[1] * rstd / gamma.size * rstd), dgamma


@ms.operator(results=("y", "rstd"))
def rms_norm(
    x: FloatTensor, gamma: FloatTensor, epsilon: InitFloat = 1e-6
) -> tuple[Tensor, Tensor]:
    """Divides by the root mean square over the dimensions of `gamma`, then scales by `gamma`."""
    return like(x), root_mean_square(x, gamma, "x")


@rms_norm.gradient
def _(x: Value, gamma: Value, out: Value, dout: Value) -> tuple[Value, Value]:
    return rms_gradients(x, gamma, out[1], dout)


@ms.operator(has_function=False, differentiable=False, results=("dx", "dgamma"))
def rms_norm_grad(
    dy: FloatTensor, x: FloatTensor, rstd: FloatTensor, gamma: FloatTensor
) -> tuple[Tensor, Tensor]:
    """The gradients of `rms_norm`."""
    statistic = trailing_statistic(x, gamma.shape, "gamma")
    require_type(dy, x.shape, x.dtype, "dy")
    require_shape(rstd, statistic.shape, "rstd")
    return like(x), Tensor(gamma.shape, statistic.dtype)


@ms.operator(results=("y", "rstd", "x"))
def add_rms_norm(
    x1: FloatTensor, x2: FloatTensor, gamma: FloatTensor, epsilon: float = 1e-6
) -> Three:
    """The `rms_norm` of `x1 + x2`, its statistic, and the sum."""
    require_type(x2, x1.shape, x1.dtype, "x2")
    return like(x1), root_mean_square(x1, gamma, "x1"), like(x1)


@ms.operator(has_function=False, results=("out", "meanOut", "rstdOut"))
def group_norm(
    input: FloatTensor,
    num_groups: Positive,
    weight: Floats1 | None = None,
    bias: Floats1 | None = None,
    eps: float = 1e-5,
) -> Three:
    """Standardises each sample's groups of channels, then scales and shifts each channel."""
    channel_count(input, "input", ((weight, "weight"), (bias, "bias")))
    statistic = Tensor(group_shape(input, num_groups), input.dtype)
    return like(input), statistic, statistic


@group_norm.gradient
def _(
    input: Value, num_groups: int, weight: Value, bias: Value, eps: float, out: Value, dout: Value
) -> Value:
    x, dy = widened(input), widened(dout[0])
    # The statistics that half precision returns are too coarse to compute with.
    statistics = op.group_norm(x, num_groups, None, None, eps)[1:] if is_half(input) else out[1:]
    gamma = op.ones((input.shape[1],), x.dtype) if weight is None else widened(weight)
    dx, dgamma, dbeta = op.group_norm_grad(dy, x, *statistics, gamma, num_groups)
    count = math.prod(input.shape[1:]) // num_groups
    groups = op.reshape(x, (input.shape[0], num_groups, count))
    mean, rstd, dmean, drstd = [
        op.expand_dims(widened(each), -1) for each in (*statistics, dout[1], dout[2])
    ]
    dx = dx + op.reshape(through_statistics(groups, mean, rstd, (dmean, drstd), count), input.shape)
    return dx, None if weight is None else dgamma, None if bias is None else dbeta


@ms.operator(has_function=False, differentiable=False, results=GRADIENTS)
def group_norm_grad(
    dy: FloatTensor,
    x: FloatTensor,
    mean: FloatTensor,
    rstd: FloatTensor,
    gamma_opt: Floats1,
    num_groups: Positive,
    dx_is_require: bool = True,
    dgamma_is_require: bool = True,
    dbeta_is_require: bool = True,
) -> Three:
    """The gradients of `group_norm`. One that is not required is zeros."""
    channel_count(x, "x", ((gamma_opt, "gamma_opt"),))
    require_type(dy, x.shape, x.dtype, "dy")
    require_shape(mean, group_shape(x, num_groups), "mean")
    require_shape(rstd, mean.shape, "rstd")
    return like(x), like(gamma_opt), like(gamma_opt)


def per_channel(vector: Value, input: Value) -> Value:
    return op.reshape(vector, (vector.shape[0], *[1] * (input.ndim - 2)))


def channel_sums(tensor: Value) -> Value:
    return op.sum_ext(tensor, (0, *range(2, tensor.ndim)), False)


def through_channel_statistics(input: Value, statistics: Value) -> Value:
    mean, rstd, dmean, drstd = [per_channel(each, input) for each in statistics]
    count = input.shape[0] * math.prod(input.shape[2:])
    return through_statistics(input, mean, rstd, (dmean, drstd), count)


@ms.operator(
    has_function=False,
    results=("output", "saved_mean", "saved_variance"),
    writes=("running_mean", "runnning_var"),
    writes_if="training",
)
def batch_norm_ext(
    input: FloatTensor,
    weight: Floats1,
    bias: Floats1,
    running_mean: Floats1 | None = None,
    runnning_var: Floats1 | None = None,
    training: bool = False,
    momentum: Fraction = 0.1,
    epsilon: float = 1e-5,
) -> Three:
    """Standardises each channel, then scales and shifts it.

    In training it uses the batch's statistics, and moves the running ones towards them by
    `momentum`; otherwise it uses the running ones. `saved_variance` is the `rstd` that was used.
    """
    running = ((running_mean, "running_mean"), (runnning_var, "runnning_var"))
    channels = channel_count(input, "input", ((weight, "weight"), (bias, "bias"), *running))
    for vector, name in running:
        require(training or vector is not None, f"'{name}' is needed unless 'training' is true")
    statistic = Tensor((channels,), statistic_dtype(input.dtype))
    return like(input), statistic, statistic


@batch_norm_ext.gradient
def _(input: Value, weight: Value, training: bool, out: Value, dout: Value) -> Value:
    saved = (out[1], out[2])
    dx, dweight, dbias = op.batch_norm_grad_ext(
        dout[0], input, widened(weight), None, None, *saved, training
    )
    if training:
        dx = dx + through_channel_statistics(input, (*saved, dout[1], dout[2]))
        return dx, dweight, dbias, None, None
    rstd = out[2]
    drstd = dweight * weight + dout[2] * rstd
    return dx, dweight, dbias, dout[1] - dbias * weight * rstd, drstd * rstd * -0.5 * rstd


@ms.operator(has_function=False, differentiable=False, results=("dx", "dweight", "dbias"))
def batch_norm_grad_ext(
    dout: FloatTensor,
    input: FloatTensor,
    weight: Floats1,
    running_mean: Floats1 | None = None,
    running_var: Floats1 | None = None,
    saved_mean: Floats1 | None = None,
    saved_rstd: Floats1 | None = None,
    training: InitBool = False,
    eps: InitFloat = 1e-5,
    output_mask: Wanted = (1, 1, 1),
) -> Three:
    """The gradients of `batch_norm_ext`. Outside training, it prefers running statistics."""
    running = ((running_mean, "running_mean"), (running_var, "running_var"))
    saved = ((saved_mean, "saved_mean"), (saved_rstd, "saved_rstd"))
    channel_count(input, "input", ((weight, "weight"), *running, *saved))
    require_type(dout, input.shape, input.dtype, "dout")
    require_flags(output_mask, 3)
    require(
        training
        or (running_mean is not None and running_var is not None)
        or (saved_mean is not None and saved_rstd is not None),
        "'running_mean' and 'running_var' are needed unless 'training' is true",
    )
    return like(input), like(weight), like(weight)


@ms.operator(results=("mean_out", "invstd_out"))
def batch_norm_stats(input: FloatTensor, eps: float) -> tuple[Tensor, Tensor]:
    """The mean of each channel, and the reciprocal of its standard deviation."""
    statistic = Tensor((channel_count(input, "input", ()),), statistic_dtype(input.dtype))
    return statistic, statistic


@batch_norm_stats.gradient
def _(input: Value, out: Value, dout: Value) -> Value:
    return through_channel_statistics(input, (out[0], out[1], dout[0], dout[1]))


@ms.operator
def batch_norm_elemt(
    input: FloatTensor,
    weight: Floats1 | None = None,
    bias: Floats1 | None = None,
    mean: Floats1 | None = None,
    invstd: Floats1 | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """`(input - mean) * invstd * weight + bias`, with one value of each for each channel."""
    require(mean is not None and invstd is not None, "'mean' and 'invstd' are both needed")
    vectors = ((weight, "weight"), (bias, "bias"), (mean, "mean"), (invstd, "invstd"))
    channel_count(input, "input", vectors)
    return like(input)


@batch_norm_elemt.gradient
def _(input: Value, weight: Value, bias: Value, mean: Value, invstd: Value, dout: Value) -> Value:
    dy = widened(dout)
    scale = invstd if weight is None else widened(invstd) * weight
    halves = half_deviations(input, per_channel(mean, input))
    dshift = channel_sums(dy)
    dscale = channel_sums(dy * halves) * 2
    dweight = channel_sums(halves * per_channel(invstd, input) * dy) * 2
    return (
        dy * per_channel(scale, input),
        None if weight is None else dweight,
        None if bias is None else dshift,
        -dshift * scale,
        dscale if weight is None else dscale * weight,
    )
