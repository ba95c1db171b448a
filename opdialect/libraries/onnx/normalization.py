"""Normalization layers.

Statistics are computed in float32 at least, whatever `stash_type` allows.
"""

from opdialect.api import DType, require
from opdialect.libraries.ms.bodies import as_dtype, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.layers.normalization import channel_count
from opdialect.libraries.ms.rules import existing_axis, require_broadcasts_to, require_shape
from opdialect.libraries.onnx.base import Ints, Value, body, ms


@body("LayerNormalization")
def layer_normalization(
    X: Value, Scale: Value, B: Value | None, axis: int, epsilon: float, stash_type: DType
) -> tuple[Value, Value, Value]:
    shape = X.shape[existing_axis(axis, X.ndim, "axis") :]
    require_broadcasts_to(Scale, X.shape, "Scale")
    require_broadcasts_to(B, X.shape, "B")
    if Scale.shape == shape and (B is None or B.shape == shape):
        y, mean, rstd = ms.layer_norm_ext(X, shape, Scale, B, epsilon)
    else:
        y, mean, rstd = ms.layer_norm_ext(X, shape, None, None, epsilon)
        y = y * Scale if B is None else y * Scale + B
    return y, as_dtype(mean, stash_type), as_dtype(rstd, stash_type)


@body("RMSNormalization")
def rms_normalization(
    X: Value, scale: Value, axis: int, epsilon: float, stash_type: DType
) -> Value:
    at = existing_axis(axis, X.ndim, "axis")
    require_broadcasts_to(scale, X.shape, "scale")
    x = _stashed(X, stash_type)
    if scale.shape == X.shape[at:] and x.dtype == scale.dtype and x.size > 0:
        return ms.rms_norm(x, scale, epsilon)[0]
    mean_square = ms.mean_ext(x * x, tuple(range(at, X.ndim)), True)
    return rounded_like(x * ms.rsqrt(mean_square + epsilon), scale) * scale


def _stashed(x: Value, stash_type: str) -> Value:
    return as_dtype(x, "float64") if stash_type == "float64" else widened(x)


@body("InstanceNormalization")
def instance_normalization(input: Value, scale: Value, B: Value, epsilon: float) -> Value:
    channels = channel_count(input, "input", ((scale, "scale"), (B, "B")))
    return ms.group_norm(input, max(channels, 1), scale, B, epsilon)[0]


@body("GroupNormalization", since=21)
def group_normalization(
    X: Value, scale: Value, bias: Value, num_groups: int, epsilon: float, stash_type: DType
) -> Value:
    channel_count(X, "X", ((scale, "scale"), (bias, "bias")))
    x = _stashed(X, stash_type) if stash_type == "float64" else X
    y, _, _ = ms.group_norm(x, num_groups, rounded_like(scale, x), rounded_like(bias, x), epsilon)
    return rounded_like(y, X)


@body("GroupNormalization", before=21)
def group_normalization_scaled_by_group(
    X: Value, scale: Value, bias: Value, num_groups: int, epsilon: float
) -> Value:
    require(num_groups > 0, f"'num_groups' must be positive, got {num_groups}")
    require_shape(scale, (num_groups,), "scale")
    require_shape(bias, (num_groups,), "bias")
    channels = channel_count(X, "X", ())
    require(channels % num_groups == 0, f"'num_groups' must divide the {channels} channels")
    weight = ms.repeat_interleave_int(scale, channels // num_groups, 0)
    shift = ms.repeat_interleave_int(bias, channels // num_groups, 0)
    return ms.group_norm(X, num_groups, weight, shift, epsilon)[0]


@body("BatchNormalization", since=14)
def batch_normalization(
    X: Value,
    scale: Value,
    B: Value,
    input_mean: Value,
    input_var: Value,
    epsilon: float,
    momentum: float,
    training_mode: int,
) -> tuple[Value, Value, Value]:
    # A vector is a batch with one channel.
    x = ms.expand_dims(X, 1) if X.ndim == 1 else X
    named = ((scale, "scale"), (B, "B"), (input_mean, "input_mean"), (input_var, "input_var"))
    channel_count(x, "X", named)
    mean, var = widened(input_mean), widened(input_var)
    running_mean, running_var = input_mean, input_var
    if training_mode:
        var, mean = ms.var_mean(widened(x), (0, *range(2, x.ndim)), 0)
        running_mean = _moving_average(input_mean, mean, momentum)
        running_var = _moving_average(input_var, var, momentum)
    y = ms.batch_norm_elemt(x, scale, B, mean, ms.rsqrt(var + epsilon))
    return ms.squeeze(y, (1,)) if X.ndim == 1 else y, running_mean, running_var


def _moving_average(old: Value, new: Value, momentum: float) -> Value:
    return rounded_like(widened(old) * momentum + new * (1 - momentum), old)


@body("BatchNormalization", since=9, before=14)
def batch_normalization_for_inference(
    X: Value,
    scale: Value,
    B: Value,
    mean: Value,
    var: Value,
    epsilon: float,
    momentum: float,
    output_count: int,
) -> tuple[Value, Value, Value, Value, Value]:
    """More outputs mean training. The specification does not say what the last two then hold."""
    require(output_count == 1, "training needs opset 14 or later")
    y, _, _ = batch_normalization(X, scale, B, mean, var, epsilon, momentum, 0)
    return y, mean, var, mean, var


@body("MeanVarianceNormalization")
def mean_variance_normalization(X: Value, axes: Ints, epsilon: float = 1e-9) -> Value:
    x = widened(X)
    deviation, mean = ms.std_mean(x, axes, 0, True)
    return rounded_like((x - mean) / (deviation + epsilon), X)


@body("LpNormalization")
def lp_normalization(input: Value, axis: int, p: int) -> Value:
    require(p in (1, 2), f"'p' must be 1 or 2, got {p}")
    x = widened(input)
    norm = ms.linalg_vector_norm(x, p, (existing_axis(axis, x.ndim, "axis"),), True)
    return rounded_like(x / ms.select(norm == 0, 1, norm), input)


@body("LRN")
def local_response_normalization(
    X: Value, size: int, alpha: float, beta: float, bias: float
) -> Value:
    require(size > 0, f"'size' must be positive, got {size}")
    channels = channel_count(X, "X", ())
    x = widened(X)
    squares = ms.constant_pad_nd(x * x, (*[0, 0] * (X.ndim - 2), (size - 1) // 2, size // 2))
    total = ms.narrow(squares, 1, 0, channels)
    for offset in range(1, size):
        total = total + ms.narrow(squares, 1, offset, channels)
    return rounded_like(x / (total * (alpha / size) + bias) ** beta, X)
