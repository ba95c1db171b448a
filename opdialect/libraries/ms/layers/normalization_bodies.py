"""Normalisation layers and their backward operators. All compute in float64."""

import math

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import as_dtype, flat, reduced_count, rounded_like
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.layers.normalization import channel_sums, per_channel
from opdialect.libraries.ms.reductions.moments import (
    average,
    centred,
    in_units,
    inverse_root,
    per_unit,
    times_unit,
)
from opdialect.libraries.ms.rules import statistic_dtype


def _last_axes(count: int) -> Ints:
    return tuple([-1 - at for at in range(count)])


def _all_but_channels(x: Value) -> Ints:
    return (0, *range(2, x.ndim))


def _groups(x: Value, count: int) -> Value:
    """With shape (samples, groups, elements)."""
    return op.reshape(x, (x.shape[0], count, math.prod(x.shape[1:]) // count))


def _statistic(value: Value, x: Value) -> Value:
    return as_dtype(value, statistic_dtype(x.dtype))


def _standardised(x: Value, axes: Ints, eps: float) -> tuple[Value, Value, Value, Value]:
    """`x` standardised, then its mean, `rstd` and standard deviation."""
    deviations, unit, mean = centred(x, axes)
    variance = average(deviations * deviations, axes)
    rstd = inverse_root(variance, eps, unit)
    return deviations * rstd, mean, per_unit(rstd, unit), times_unit(op.sqrt(variance), unit)


def standardised_by(x: Value, mean: Value, rstd: Value) -> Value:
    """By statistics of each channel that need not be those of `x`."""
    # The difference of two halves cannot overflow.
    halves = in_float64(x) * 0.5 - per_channel(in_float64(mean) * 0.5, x)
    return halves * per_channel(in_float64(rstd) * 2, x)


def _standardised_again(x: Value, axes: Ints, mean: Value, rstd: Value) -> Value:
    """By the statistics that the forward pass returned.

    Beside a large offset, the rounding of that mean is a large part of each deviation. So if the
    mean of `x` rounds to the given one, it takes its place.
    """
    deviations, unit, exact = centred(x, axes)
    gap = op.select(rounded_like(exact, mean) == mean, 0, exact - mean)
    return (deviations + per_unit(gap, unit)) * times_unit(rstd, unit)


def _unstandardised(dnormal: Value, normal: Value, axes: Ints, rstd: Value) -> Value:
    """The gradient through standardising."""
    return (dnormal - normal * average(dnormal * normal, axes) - average(dnormal, axes)) * rstd


def _affine(normal: Value, weight: Value, bias: Value) -> Value:
    scaled = normal if weight is None else normal * weight
    return scaled if bias is None else scaled + bias


def _channel_affine(normal: Value, input: Value, weight: Value, bias: Value) -> Value:
    scale = None if weight is None else per_channel(weight, input)
    shift = None if bias is None else per_channel(bias, input)
    return rounded_like(_affine(normal, scale, shift), input)


def _row_sums(terms: Value, row: Value) -> Value:
    """Over the dimensions of `terms` that come before those of `row`."""
    rows = math.prod(terms.shape[: terms.ndim - row.ndim])
    return op.sum_ext(op.reshape(terms, (rows, *row.shape)), (0,))


def _gradients(gradients: Value, x: Value, gamma: Value, wanted: Value) -> Value:
    """Those of `x`, `gamma` and `beta` in their own dtypes, or zeros if they are not wanted."""
    dx, dgamma, dbeta = gradients
    return (
        rounded_like(dx, x) if wanted[0] else op.zeros_like_ext(x),
        rounded_like(dgamma, gamma) if wanted[1] else op.zeros_like_ext(gamma),
        rounded_like(dbeta, gamma) if wanted[2] else op.zeros_like_ext(gamma),
    )


@op.layer_norm_ext.body
def _(input: Value, normalized_shape: Ints, weight: Value, bias: Value, eps: float) -> Value:
    normal, mean, rstd, _ = _standardised(input, _last_axes(len(normalized_shape)), eps)
    output = rounded_like(_affine(normal, weight, bias), input)
    return output, _statistic(mean, input), _statistic(rstd, input)


@op.layer_norm_grad_ext.body
def _(dy: Value, x: Value, mean: Value, variance: Value, gamma: Value, output_mask: Ints) -> Value:
    axes, dout = _last_axes(gamma.ndim), in_float64(dy)
    normal = _standardised_again(x, axes, mean, variance)
    dx = _unstandardised(dout * gamma, normal, axes, variance)
    dgamma, dbeta = _row_sums(dout * normal, gamma), _row_sums(dout, gamma)
    return _gradients((dx, dgamma, dbeta), x, gamma, output_mask)


@op.add_layernorm_v2.body
def _(x1: Value, x2: Value, gamma: Value, beta: Value, epsilon: float) -> Value:
    # Beside a large offset, the rounding of the sum would be a large part of each deviation.
    total = in_float64(x1) + x2
    normal, mean, rstd = op.layer_norm_ext(total, total.shape[-1:], None, None, epsilon)
    y = rounded_like(normal * gamma + beta, x1)
    return y, _statistic(mean, x1), _statistic(rstd, x1), rounded_like(total, x1)


@op.add_layer_norm_grad.body
def _(
    dy: Value, x1: Value, x2: Value, rstd: Value, mean: Value, gamma: Value, dsumOptional: Value
) -> Value:
    dout = in_float64(dy)
    normal = _standardised_again(in_float64(x1) + x2, (-1,), mean, rstd)
    dx = _unstandardised(dout * gamma, normal, (-1,), rstd) + dsumOptional
    dgamma, dbeta = _row_sums(dout * normal, gamma), _row_sums(dout, gamma)
    return rounded_like(dx, dy), _statistic(dgamma, dy), _statistic(dbeta, dy)


@op.rms_norm.body
def _(x: Value, gamma: Value, epsilon: float) -> Value:
    axes = _last_axes(gamma.ndim)
    values, unit = in_units(x, axes)
    rstd = inverse_root(average(values * values, axes), epsilon, unit)
    return rounded_like(values * rstd * gamma, x), _statistic(per_unit(rstd, unit), x)


@op.rms_norm_grad.body
def _(dy: Value, x: Value, rstd: Value, gamma: Value) -> Value:
    dout, normal = in_float64(dy), in_float64(x) * rstd
    dnormal = dout * gamma
    dx = (dnormal - normal * average(dnormal * normal, _last_axes(gamma.ndim))) * rstd
    return rounded_like(dx, x), _statistic(_row_sums(dout * normal, gamma), x)


@op.add_rms_norm.body
def _(x1: Value, x2: Value, gamma: Value, epsilon: float) -> Value:
    total = x1 + x2
    y, rstd = op.rms_norm(total, gamma, epsilon)
    return y, rstd, total


@op.group_norm.body
def _(input: Value, num_groups: int, weight: Value, bias: Value, eps: float) -> Value:
    normal, mean, rstd, _ = _standardised(_groups(input, num_groups), (2,), eps)
    output = _channel_affine(op.reshape(normal, input.shape), input, weight, bias)
    shape = (input.shape[0], num_groups)
    mean, rstd = [op.reshape(rounded_like(each, input), shape) for each in (mean, rstd)]
    return output, mean, rstd


@op.group_norm_grad.body
def _(
    dy: Value,
    x: Value,
    mean: Value,
    rstd: Value,
    gamma_opt: Value,
    num_groups: int,
    dx_is_require: bool,
    dgamma_is_require: bool,
    dbeta_is_require: bool,
) -> Value:
    dout, scale = in_float64(dy), op.expand_dims(rstd, 2)
    normal = _standardised_again(_groups(x, num_groups), (2,), op.expand_dims(mean, 2), scale)
    dnormal = _groups(dout * per_channel(gamma_opt, x), num_groups)
    dx = op.reshape(_unstandardised(dnormal, normal, (2,), scale), x.shape)
    dgamma, dbeta = channel_sums(dout * op.reshape(normal, x.shape)), channel_sums(dout)
    wanted = dx_is_require, dgamma_is_require, dbeta_is_require
    return _gradients((dx, dgamma, dbeta), x, gamma_opt, wanted)


def move_towards(running: Value, step: Value, momentum: Value) -> None:
    """`step` is the batch's statistic times `momentum`, which is a number or a tensor."""
    moved = in_float64(running) * (1 - momentum) + flat(step)
    op.inplace_copy(running, op.stop_gradient(moved))


@op.batch_norm_ext.body
def _(
    input: Value,
    weight: Value,
    bias: Value,
    running_mean: Value,
    runnning_var: Value,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Value:
    if training:
        normal, mean, rstd, std = _standardised(input, _all_but_channels(input), epsilon)
        count = reduced_count(input.shape, _all_but_channels(input))
        if running_mean is not None and count > 0:
            move_towards(running_mean, mean * momentum, momentum)
        if runnning_var is not None and count > 0:
            unbiasing = count / max(count - 1, 1)
            move_towards(runnning_var, std * (momentum * unbiasing) * std, momentum)
    else:
        mean, rstd = in_float64(running_mean), op.rsqrt(in_float64(runnning_var) + epsilon)
        normal = standardised_by(input, mean, rstd)
    output = _channel_affine(normal, input, weight, bias)
    return output, _statistic(flat(mean), input), _statistic(flat(rstd), input)


@op.batch_norm_grad_ext.body
def _(
    dout: Value,
    input: Value,
    weight: Value,
    running_mean: Value,
    running_var: Value,
    saved_mean: Value,
    saved_rstd: Value,
    training: bool,
    eps: float,
    output_mask: Ints,
) -> Value:
    axes, dy = _all_but_channels(input), in_float64(dout)
    mean, rstd = saved_mean, saved_rstd
    if not training and running_mean is not None and running_var is not None:
        mean, rstd = running_mean, op.rsqrt(in_float64(running_var) + eps)
    if mean is None or rstd is None:
        normal, _, factor, _ = _standardised(input, axes, eps)
    else:
        factor = per_channel(in_float64(rstd), input)
        if training:
            normal = _standardised_again(input, axes, per_channel(mean, input), factor)
        else:
            normal = standardised_by(input, mean, rstd)
    scale = factor * per_channel(weight, input)
    dx = _unstandardised(dy, normal, axes, scale) if training else dy * scale
    return _gradients((dx, channel_sums(dy * normal), channel_sums(dy)), input, weight, output_mask)


@op.batch_norm_stats.body
def _(input: Value, eps: float) -> Value:
    _, mean, rstd, _ = _standardised(input, _all_but_channels(input), eps)
    return _statistic(flat(mean), input), _statistic(flat(rstd), input)


@op.batch_norm_elemt.body
def _(input: Value, weight: Value, bias: Value, mean: Value, invstd: Value) -> Value:
    return _channel_affine(standardised_by(input, mean, invstd), input, weight, bias)
