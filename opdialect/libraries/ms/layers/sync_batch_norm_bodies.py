"""The steps of a batch norm over several processes. All compute in float64."""

from opdialect.api import promote
from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import as_dtype, flat, refused_if_any, rounded_like, zero_where
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.layers.normalization import channel_sums, per_channel
from opdialect.libraries.ms.layers.normalization_bodies import move_towards, standardised_by
from opdialect.libraries.ms.reductions.moments import in_units, per_unit, times_unit


def _counted(counts: Value) -> Value:
    return refused_if_any(counts < 0, in_float64(counts))


@op.batch_norm_gather_stats_with_counts.body
def _(
    input: Value,
    mean: Value,
    invstd: Value,
    running_mean: Value,
    running_var: Value,
    momentum: float,
    eps: float,
    counts: Value,
) -> Value:
    sizes = op.expand_dims(_counted(op.stop_gradient(counts)), 1)
    total = op.sum_ext(sizes)
    is_idle = total == 0
    shares = sizes / op.masked_fill(total, is_idle, 1)
    # The statistics of a part without elements may be anything, even NaN.
    means = zero_where(sizes == 0, in_float64(mean))
    spreads = 1 / op.masked_fill(in_float64(invstd), sizes == 0, 1)
    mean_all = op.sum_ext(means * shares, (0,))
    # The variance is that within the parts plus that between them. The first includes `eps`.
    terms, unit = in_units(op.stack_ext((spreads, means - mean_all)), (0, 1))
    square = op.masked_fill(op.sum_ext(terms * terms * shares, (0, 1), True), is_idle, eps)
    rate = op.cast(op.logical_not(is_idle), "float64") * momentum
    if running_mean is not None:
        move_towards(running_mean, mean_all * rate, rate)
    if running_var is not None:
        variance = times_unit(times_unit(square, unit), unit) - eps
        unbiasing = total / op.clamp_scalar(total - 1, 1, None)
        move_towards(running_var, variance * (unbiasing * rate), rate)
    dtype = promote(input.dtype, mean.dtype, invstd.dtype)
    return as_dtype(mean_all, dtype), as_dtype(flat(per_unit(op.rsqrt(square), unit)), dtype)


def _if_wanted(vector: Value, model: Value, is_wanted: bool) -> Value:
    return rounded_like(vector, model) if is_wanted else op.zeros(vector.shape, model.dtype)


@op.batch_norm_reduce_grad.body
def _(
    dout: Value,
    input: Value,
    mean: Value,
    invstd: Value,
    weight: Value,
    input_g: bool,
    weight_g: bool,
    bias_g: bool,
) -> Value:
    dy = in_float64(dout)
    sum_dy = channel_sums(dy)
    sum_dy_xmu = channel_sums(dy * (in_float64(input) - per_channel(mean, input)))
    return (
        _if_wanted(sum_dy, input, input_g),
        _if_wanted(sum_dy_xmu, input, input_g),
        _if_wanted(sum_dy_xmu * invstd, weight, weight_g),
        _if_wanted(sum_dy, weight, bias_g),
    )


@op.batch_norm_elemt_grad.body
def _(
    dout: Value,
    input: Value,
    mean: Value,
    invstd: Value,
    weight: Value,
    sumd_dy: Value,
    sum_dy_xmu: Value,
    count: Value,
) -> Value:
    total = op.sum_ext(_counted(count))
    shift = per_channel(in_float64(sumd_dy) / total, input)
    slope = per_channel(in_float64(sum_dy_xmu) / total * invstd, input)
    scale = per_channel(in_float64(invstd) * weight, input)
    normal = standardised_by(input, mean, invstd)
    return rounded_like((in_float64(dout) - shift - normal * slope) * scale, input)
