"""Normalization layers."""

import math

from opdialect.api import require
from opdialect.libraries.aten.base import Floating, Ints, Value, ms, overload
from opdialect.libraries.ms.bodies import as_dtype, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import axis_of, require_shape

_UPDATES = {"writes": ("running_mean", "running_var"), "writes_if": "training"}
_EPSILONS = {"float32": 2.0**-23, "float64": 2.0**-52}


def _statistic(tensor: Value, input: Value, weight: Value | None) -> Value:
    """Half precision has statistics in float32 only beside weights of float32."""
    return as_dtype(tensor, input.dtype if weight is None else weight.dtype)


@overload("layer_norm")
def layer_norm(
    input: Floating,
    normalized_shape: Ints,
    weight: Floating | None = None,
    bias: Floating | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Value:
    """Standardises over the last dimensions, then scales and shifts."""
    return ms.layer_norm_ext(input, normalized_shape, weight, bias, eps)[0]


@overload("native_layer_norm")
def native_layer_norm(
    input: Floating,
    normalized_shape: Ints,
    weight: Floating | None,
    bias: Floating | None,
    eps: float,
) -> tuple[Value, Value, Value]:
    """As `layer_norm`, with the mean and the reciprocal of the standard deviation."""
    output, mean, rstd = ms.layer_norm_ext(input, normalized_shape, weight, bias, eps)
    return output, _statistic(mean, input, weight), _statistic(rstd, input, weight)


@overload("rms_norm")
def rms_norm(
    input: Floating,
    normalized_shape: Ints,
    weight: Floating | None = None,
    eps: float | None = None,
) -> Value:
    """Divides by the root mean square over the last dimensions, then scales."""
    count, x = len(normalized_shape), widened(input)
    require(
        count > 0 and input.shape[-count:] == normalized_shape,
        f"'input' {input.shape} must end in 'normalized_shape' {normalized_shape}",
    )
    require_shape(weight, normalized_shape, "weight")
    gamma = ms.ones(normalized_shape, x.dtype) if weight is None else rounded_like(weight, x)
    output, _ = ms.rms_norm(x, gamma, _EPSILONS[x.dtype] if eps is None else eps)
    return rounded_like(output, input)


@overload("group_norm")
def group_norm(
    input: Floating,
    num_groups: int,
    weight: Floating | None = None,
    bias: Floating | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Value:
    """Standardises each sample's groups of channels, then scales and shifts each channel."""
    return ms.group_norm(input, num_groups, weight, bias, eps)[0]


@overload("native_group_norm")
def native_group_norm(
    input: Floating,
    weight: Floating | None,
    bias: Floating | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
) -> tuple[Value, Value, Value]:
    """As `group_norm`, with the mean and the reciprocal of the standard deviation."""
    sizes = (*input.shape[:2], math.prod(input.shape[2:]))
    require(sizes == (N, C, HxW), f"'N', 'C' and 'HxW' must be {sizes}")
    output, mean, rstd = ms.group_norm(input, group, weight, bias, eps)
    return output, _statistic(mean, input, weight), _statistic(rstd, input, weight)


def _affine(input: Value, weight: Value | None, bias: Value | None) -> tuple[Value, Value]:
    require(input.ndim > 1, f"'input' needs a dimension of channels, got {input.shape}")
    channels = (input.shape[1],)
    return (
        ms.ones(channels, input.dtype) if weight is None else weight,
        ms.zeros(channels, input.dtype) if bias is None else bias,
    )


def _normalized(
    input: Value,
    scale: Value,
    shift: Value,
    running_mean: Value | None,
    running_var: Value | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Value, Value, Value]:
    """`ms.batch_norm_ext`, for any momentum."""
    running, share = (running_mean, running_var), min(max(momentum, 0.0), 1.0)
    if share == momentum or not training:
        return ms.batch_norm_ext(input, scale, shift, *running, training, share, eps)
    others = [0, *range(2, input.ndim)]
    _update(running_mean, ms.mean_ext(input, others), momentum)
    _update(running_var, ms.var(input, others), momentum)
    return ms.batch_norm_ext(input, scale, shift, None, None, True, share, eps)


def _update(running: Value | None, statistic: Value, momentum: float) -> None:
    if running is not None:
        require(
            running.shape == statistic.shape,
            f"running statistics must have shape {statistic.shape}, got {running.shape}",
        )
        ms.inplace_copy(running, running * (1 - momentum) + statistic * momentum)


@overload("native_batch_norm", **_UPDATES)
def native_batch_norm(
    input: Floating,
    weight: Floating | None,
    bias: Floating | None,
    running_mean: Floating | None,
    running_var: Floating | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Value, Value, Value]:
    """As `batch_norm`, with the batch's statistics. Those are empty unless it trains."""
    scale, shift = _affine(input, weight, bias)
    running = running_mean, running_var
    output, mean, rstd = _normalized(input, scale, shift, *running, training, momentum, eps)
    if training:
        return output, _statistic(mean, input, weight), _statistic(rstd, input, weight)
    return output, ms.zeros((0,), scale.dtype), ms.zeros((0,), scale.dtype)


@overload("batch_norm", **_UPDATES)
def batch_norm(
    input: Floating,
    weight: Floating | None,
    bias: Floating | None,
    running_mean: Floating | None,
    running_var: Floating | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Value:
    """Standardises each channel, then scales and shifts it.

    In training it uses the batch's statistics and updates the running ones.
    """
    scale, shift = _affine(input, weight, bias)
    running = running_mean, running_var
    return _normalized(input, scale, shift, *running, training, momentum, eps)[0]


@overload("_native_batch_norm_legit", **_UPDATES)
def batch_norm_with_statistics(
    input: Floating,
    weight: Floating | None,
    bias: Floating | None,
    running_mean: Floating,
    running_var: Floating,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Value, Value, Value]:
    """`native_batch_norm` with running statistics."""
    running = running_mean, running_var
    return native_batch_norm(input, weight, bias, *running, training, momentum, eps)


@overload("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(
    input: Floating,
    weight: Floating | None,
    bias: Floating | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Value, Value, Value]:
    """`native_batch_norm` without running statistics."""
    return native_batch_norm(input, weight, bias, None, None, training, momentum, eps)


@overload("_native_batch_norm_legit_no_training")
def batch_norm_in_evaluation(
    input: Floating,
    weight: Floating | None,
    bias: Floating | None,
    running_mean: Floating,
    running_var: Floating,
    momentum: float,
    eps: float,
) -> tuple[Value, Value, Value]:
    """`native_batch_norm` outside training."""
    return native_batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps)


@overload(
    "_native_batch_norm_legit_functional",
    results=("output", "mean", "rstd", "running_mean_out", "running_var_out"),
)
def functional_batch_norm(
    input: Floating,
    weight: Floating | None,
    bias: Floating | None,
    running_mean: Floating,
    running_var: Floating,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Value, Value, Value, Value, Value]:
    """`native_batch_norm`, which gives the new running statistics instead of writing them."""
    running = ms.clone(running_mean), ms.clone(running_var)
    return *native_batch_norm(input, weight, bias, *running, training, momentum, eps), *running


@overload("_weight_norm")
def weight_norm(v: Floating, g: Floating, dim: int = 0) -> Value:
    """`v`, scaled so that each slice along `dim` has the norm `g`. -1 takes it as a whole."""
    kept = -1 if dim == -1 else axis_of(dim, v.ndim, "dim")
    # The new first dimension keeps the list from being empty, which would mean all.
    others = [0, *[axis + 1 for axis in range(v.ndim) if axis != kept]]
    norms = ms.linalg_vector_norm(ms.expand_dims(v, 0), 2.0, others, True)
    return v * (g / ms.squeeze(norms, (0,)))


@overload("instance_norm", **{**_UPDATES, "writes_if": "use_input_stats"})
def instance_norm(
    input: Floating,
    weight: Floating | None,
    bias: Floating | None,
    running_mean: Floating | None,
    running_var: Floating | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Value:
    """Standardises each channel of each sample, then scales and shifts it."""
    scale, shift = _affine(input, weight, bias)
    if not use_input_stats:
        return ms.batch_norm_ext(input, scale, shift, running_mean, running_var, False, 0.0, eps)[0]
    spatial = list(range(2, input.ndim))
    if running_mean is not None:
        _update(running_mean, ms.mean_ext(input, (0, *spatial)), momentum)
    if running_var is not None:
        _update(running_var, ms.mean_ext(ms.var(input, spatial), (0,)), momentum)
    return ms.group_norm(input, input.shape[1], scale, shift, eps)[0]
