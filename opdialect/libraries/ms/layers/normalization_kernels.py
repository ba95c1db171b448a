"""Kernels of normalisation layers.

Each reshapes its input to (statistics, inner) or (outer, statistics, inner). Its statistics are a
column. Standardising and its gradient are computed in float64.
"""

from math import prod, sqrt

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.accumulation import wide_sum_of_products
from opdialect.libraries.ms.kernels.arrays import FLOAT32, FLOAT64, Array, Ints, as_dtype
from opdialect.libraries.ms.kernels.moments import centre, in_units, sum_of_squares
from opdialect.runtime.arrays import check_writable
from opdialect.runtime.sums import wide_sum

Three = tuple[Array, Array, Array]


def _rows(x: Array, count: int) -> Array:
    """For statistics over the last `count` dimensions."""
    shape = x.shape
    if count == 1 and len(shape) == 2:
        return x
    return x.reshape(prod(shape[:-count]), prod(shape[-count:]))


def _channels(x: Array) -> Array:
    return x.reshape(*x.shape[:2], prod(x.shape[2:]))


def _groups(x: Array, groups: int) -> Array:
    return x.reshape(len(x) * groups, prod(x.shape[1:]) // groups)


def _column(vector: Array, dtype: np.dtype = FLOAT64) -> Array:
    return as_dtype(vector, dtype).reshape(vector.size, 1)


def _row(vector: Array) -> Array:
    return as_dtype(vector, FLOAT64).ravel()


def _axes(x: Array) -> Ints:
    """Those that each statistic covers."""
    return (1,) if x.ndim == 2 else (0, 2)


def _count(x: Array) -> float:
    """Of the elements in each statistic. The statistics of no elements come out as 0."""
    return float(x.size // (x.shape[-2] or 1) or 1)


def _statistic(column: Array, x: Array, shape: Ints | int) -> Array:
    """As an operator returns it: in float32, unless `x` is float64."""
    return column.astype(FLOAT64 if x.dtype == FLOAT64 else FLOAT32).reshape(shape)


def _rstd(variance: Array, eps: float, unit: Array | float = 1.0) -> Array:
    """The variance and the result are in `unit`s, and `eps` is not."""
    if isinstance(unit, float):
        return np.reciprocal(np.sqrt(variance + eps))
    if eps < 0:
        return np.reciprocal(np.sqrt(variance + eps / unit / unit))
    # The square of a unit is out of range.
    rescaled = np.hypot(np.sqrt(variance), sqrt(eps) / unit)
    return np.reciprocal(np.sqrt(variance + eps, out=rescaled, where=unit == 1))


def _standardised(x: Array, eps: float) -> tuple[Array, Array, Array, Array]:
    """A new array, then the mean, `rstd` and standard deviation of `x`."""
    normal, unit, mean, _ = centre(x, _axes(x))
    variance = sum_of_squares(normal, _axes(x)) / _count(x)
    rstd = _rstd(variance, eps, unit)
    normal *= rstd
    return normal, mean, rstd / unit, np.sqrt(variance) * unit


def _standardised_by(x: Array, mean: Array, rstd: Array) -> Array:
    """A new array, from statistics that need not be those of `x`.

    Nothing is summed, so float32 is accurate enough.
    """
    dtype = FLOAT64 if FLOAT64 in (x.dtype, mean.dtype) else FLOAT32
    # The difference of two halves cannot overflow.
    normal = np.multiply(x, 0.5, dtype=dtype)
    normal -= _column(mean, dtype) * 0.5
    normal *= _column(rstd, dtype) * 2
    return normal


def _standardised_again(x: Array, mean: Array, rstd: Array) -> Array:
    """`_standardised_by` the statistics that the forward pass returned.

    Beside a large offset, the rounding of that mean is a large part of each deviation. So if the
    mean of `x` rounds to the given one, it takes its place.
    """
    normal, unit, exact, _ = centre(x, _axes(x))
    given = mean.reshape(exact.shape)
    is_other = exact.astype(given.dtype) != given
    if np.count_nonzero(is_other):
        normal += np.where(is_other, exact - as_dtype(given, FLOAT64), 0) / unit
    normal *= _column(rstd) * unit
    return normal


def _sums(x: Array, factor: Array | None = None) -> Array:
    """For each statistic, the sum of `x` or of its products with `factor`."""
    if factor is None:
        return wide_sum(x, _axes(x), True)
    return wide_sum_of_products(x, factor, _axes(x))


def _unstandardise(dy: Array, normal: Array, scale: Array, sums: Array, products: Array) -> Array:
    """The gradient through standardising, written over `normal`.

    `sums` and `products` are the `_sums` of `dy`, alone and with `normal`.
    """
    count = _count(dy)
    normal *= products / count
    np.subtract(dy, normal, normal)
    normal -= sums / count
    normal *= scale
    return normal


def _gradients(
    gradients: tuple[Array, ...], x: Array, gamma: Array, wanted: Ints
) -> tuple[Array, ...]:
    return tuple(
        as_dtype(gradient, of.dtype).reshape(of.shape) if flag else np.zeros(of.shape, of.dtype)
        for gradient, of, flag in zip(gradients, (x, gamma, gamma), wanted, strict=True)
    )


@kernel
def layer_norm_ext(
    input: Array, shape: Ints, weight: Array | None, bias: Array | None, eps: float
) -> Three:
    count = len(shape)
    output, mean, rstd, _ = _standardised(_rows(input, count), eps)
    if weight is not None:
        output *= _row(weight)
    if bias is not None:
        output += _row(bias)
    kept = input.shape[:-count] + (1,) * count
    return (
        as_dtype(output, input.dtype).reshape(input.shape),
        _statistic(mean, input, kept),
        _statistic(rstd, input, kept),
    )


@kernel
def layer_norm_grad_ext(
    dy: Array, x: Array, shape: Ints, mean: Array, rstd: Array, gamma: Array, _: Array, wanted: Ints
) -> tuple[Array, ...]:
    dy = _rows(dy, len(shape)).astype(FLOAT64)
    normal = _standardised_again(_rows(x, len(shape)), mean, rstd)
    dgamma, dbeta = wide_sum_of_products(dy, normal, (0,)), wide_sum(dy, 0)
    dy *= _row(gamma)
    dx = _unstandardise(dy, normal, _column(rstd), _sums(dy), _sums(dy, normal))
    return _gradients((dx, dgamma, dbeta), x, gamma, wanted)


@kernel
def add_layernorm_v2(
    x1: Array, x2: Array, gamma: Array, beta: Array, epsilon: float, _: bool
) -> tuple[Array, ...]:
    # Beside a large offset, the rounding of the sum would be a large part of each deviation.
    total = np.add(x1, x2, dtype=FLOAT64)
    y, *statistics = layer_norm_ext(total, total.shape[-1:], None, None, epsilon)
    y *= as_dtype(gamma, FLOAT64)
    y += as_dtype(beta, FLOAT64)
    mean, rstd = (_statistic(each, x1, each.shape) for each in statistics)
    return as_dtype(y, x1.dtype), mean, rstd, as_dtype(total, x1.dtype)


@kernel
def rms_norm(x: Array, gamma: Array, epsilon: float) -> tuple[Array, Array]:
    count = gamma.ndim
    y, unit = in_units(_rows(x, count), (1,))
    rstd = _rstd(sum_of_squares(y, (1,)) / _count(y), epsilon, unit)
    y *= rstd
    y *= _row(gamma)
    kept = x.shape[:-count] + (1,) * count
    return as_dtype(y, x.dtype).reshape(x.shape), _statistic(rstd / unit, x, kept)


@kernel
def rms_norm_grad(dy: Array, x: Array, rstd: Array, gamma: Array) -> tuple[Array, Array]:
    dy, normal = _rows(dy, gamma.ndim).astype(FLOAT64), _rows(x, gamma.ndim).astype(FLOAT64)
    rstd = _column(rstd)
    normal *= rstd
    dgamma = wide_sum_of_products(dy, normal, (0,))
    dy *= _row(gamma)
    normal *= _sums(dy, normal) / _count(dy)
    dy -= normal
    dy *= rstd
    return as_dtype(dy, x.dtype).reshape(x.shape), _statistic(dgamma, x, gamma.shape)


@kernel
def add_rms_norm(x1: Array, x2: Array, gamma: Array, epsilon: float) -> Three:
    total = x1 + x2
    return *rms_norm(total, gamma, epsilon), total


def _affine(channels: Array, input: Array, weight: Array | None, bias: Array | None) -> Array:
    """Scales and shifts `channels` in place, and gives it the type of `input`."""
    if weight is not None:
        channels *= _column(weight, channels.dtype)
    if bias is not None:
        channels += _column(bias, channels.dtype)
    return as_dtype(channels, input.dtype).reshape(input.shape)


@kernel
def group_norm(
    input: Array, groups: int, weight: Array | None, bias: Array | None, eps: float
) -> Three:
    normal, *statistics, _ = _standardised(_groups(input, groups), eps)
    mean, rstd = (as_dtype(each, input.dtype).reshape(len(input), groups) for each in statistics)
    return _affine(_channels(normal.reshape(input.shape)), input, weight, bias), mean, rstd


@kernel
def group_norm_grad(
    dy: Array, x: Array, mean: Array, rstd: Array, gamma: Array, groups: int, *wanted: bool
) -> tuple[Array, ...]:
    dy, normal = _channels(dy).astype(FLOAT64), _standardised_again(_groups(x, groups), mean, rstd)
    dgamma, dbeta = _sums(dy, normal.reshape(dy.shape)), _sums(dy)
    dy *= _column(gamma)
    dy = _groups(dy, groups)
    dx = _unstandardise(dy, normal, _column(rstd), _sums(dy), _sums(dy, normal))
    return _gradients((dx, dgamma, dbeta), x, gamma, wanted)


def _move_towards(running: Array, step: Array, momentum: float) -> None:
    """`step` is the batch's statistic times `momentum`."""
    running[...] = _row(running) * (1 - momentum) + step.ravel()


@kernel
def batch_norm_ext(
    input: Array,
    weight: Array,
    bias: Array,
    running_mean: Array | None,
    running_var: Array | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Three:
    x = _channels(input)
    if training:
        check_writable("running_mean", running_mean)
        check_writable("runnning_var", running_var)
        normal, mean, rstd, std = _standardised(x, epsilon)
        if running_mean is not None and x.size:
            _move_towards(running_mean, mean * momentum, momentum)
        if running_var is not None and x.size:
            unbiasing = _count(x) / max(_count(x) - 1, 1)
            _move_towards(running_var, std * (momentum * unbiasing) * std, momentum)
    else:
        assert running_mean is not None and running_var is not None
        mean, rstd = running_mean, _rstd(_column(running_var), epsilon)
        normal = _standardised_by(x, mean, rstd)
    return _affine(normal, input, weight, bias), _statistic(mean, x, -1), _statistic(rstd, x, -1)


@kernel
def batch_norm_grad_ext(
    dout: Array,
    input: Array,
    weight: Array,
    running_mean: Array | None,
    running_var: Array | None,
    mean: Array | None,
    rstd: Array | None,
    training: bool,
    eps: float,
    wanted: Ints,
) -> tuple[Array, ...]:
    dy, x = as_dtype(_channels(dout), FLOAT64), _channels(input)
    if not training and running_mean is not None and running_var is not None:
        mean, rstd = running_mean, _rstd(_column(running_var), eps)
    if mean is None or rstd is None:
        normal, _, rstd, _ = _standardised(x, eps)
    elif training:
        normal = _standardised_again(x, mean, rstd)
    else:
        normal = _standardised_by(as_dtype(x, FLOAT64), mean, rstd)
    scale = _column(rstd) * _column(weight)
    dweight, dbias = _sums(dy, normal), _sums(dy)
    dx = _unstandardise(dy, normal, scale, dbias, dweight) if training else dy * scale
    return _gradients((dx, dweight, dbias), input, weight, wanted)


@kernel
def batch_norm_stats(input: Array, eps: float) -> tuple[Array, Array]:
    _, mean, rstd, _ = _standardised(_channels(input), eps)
    return _statistic(mean, input, -1), _statistic(rstd, input, -1)


@kernel
def batch_norm_elemt(
    input: Array, weight: Array | None, bias: Array | None, mean: Array, invstd: Array, _: float
) -> Array:
    return _affine(_standardised_by(_channels(input), mean, invstd), input, weight, bias)
