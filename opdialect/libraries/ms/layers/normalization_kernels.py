"""Kernels of normalisation layers.

Each reshapes its input to (statistics, inner) or (outer, statistics, inner). Its statistics are a
column. Standardising and its gradient are computed in the dtype that `in_working_dtype` picks.
"""

from functools import partial
from math import prod, sqrt

import numpy as np

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.accumulation import wide_sum_of_products
from opdialect.libraries.ms.kernels.arrays import FLOAT32, FLOAT64, Array, Ints, as_dtype
from opdialect.libraries.ms.kernels.moments import (
    centre,
    in_units,
    in_working_dtype,
    sum_of_squares,
)
from opdialect.runtime.numpy.arrays import check_writable
from opdialect.runtime.numpy.sums import wide_sum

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


def _row(vector: Array, dtype: np.dtype = FLOAT64) -> Array:
    return as_dtype(vector, dtype).ravel()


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


def _standardised(x: Array, eps: float, dtype: np.dtype) -> tuple[Array, Array, Array, Array]:
    """A new array, then the mean, `rstd` and standard deviation of `x`."""
    normal, unit, mean, _ = centre(x, _axes(x), dtype)
    variance = sum_of_squares(normal, _axes(x)) / _count(x)
    rstd = _rstd(variance, eps, unit)
    normal *= as_dtype(rstd, dtype)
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


def _standardised_again(x: Array, mean: Array, rstd: Array, dtype: np.dtype) -> Array:
    """`_standardised_by` the statistics that the forward pass returned.

    Beside a large offset, the rounding of that mean is a large part of each deviation. So if the
    mean of `x` rounds to the given one, it takes its place.
    """
    normal, unit, exact, _ = centre(x, _axes(x), dtype)
    given = mean.reshape(exact.shape)
    is_other = exact.astype(given.dtype) != given
    if np.count_nonzero(is_other):
        normal += as_dtype(np.where(is_other, exact - as_dtype(given, FLOAT64), 0) / unit, dtype)
    normal *= as_dtype(_column(rstd) * unit, dtype)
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
    count, dtype = _count(dy), normal.dtype
    normal *= as_dtype(products / count, dtype)
    np.subtract(dy, normal, normal)
    normal -= as_dtype(sums / count, dtype)
    normal *= _column(scale, dtype)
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
    rows = _rows(input, count)

    def normalise(dtype: np.dtype) -> Three:
        output, mean, rstd, _ = _standardised(rows, eps, dtype)
        if weight is not None:
            output *= _row(weight, dtype)
        if bias is not None:
            output += _row(bias, dtype)
        return output, mean, rstd

    output, mean, rstd = in_working_dtype(normalise, rows, (1,))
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
    rows = _rows(x, len(shape))

    def gradients(dtype: np.dtype) -> Three:
        dout = as_dtype(dy, dtype).reshape(rows.shape)
        normal = _standardised_again(rows, mean, rstd, dtype)
        dgamma, dbeta = wide_sum_of_products(dout, normal, (0,)), wide_sum(dout, 0)
        dnormal = dout * _row(gamma, dtype)
        dx = _unstandardise(dnormal, normal, rstd, _sums(dnormal), _sums(dnormal, normal))
        return dx, dgamma, dbeta

    return _gradients(in_working_dtype(gradients, rows, (1,)), x, gamma, wanted)


@kernel
def rms_norm(x: Array, gamma: Array, epsilon: float) -> tuple[Array, Array]:
    count = gamma.ndim
    rows = _rows(x, count)

    def normalise(dtype: np.dtype) -> tuple[Array, Array]:
        values, unit = in_units(rows, (1,), dtype)
        rstd = _rstd(sum_of_squares(values, (1,)) / _count(rows), epsilon, unit)
        y = values * as_dtype(rstd, dtype)
        y *= _row(gamma, dtype)
        return y, rstd / unit

    y, rstd = in_working_dtype(normalise, rows, (1,))
    kept = x.shape[:-count] + (1,) * count
    return as_dtype(y, x.dtype).reshape(x.shape), _statistic(rstd, x, kept)


@kernel
def rms_norm_grad(dy: Array, x: Array, rstd: Array, gamma: Array) -> tuple[Array, Array]:
    rows = _rows(x, gamma.ndim)

    def gradients(dtype: np.dtype) -> tuple[Array, Array]:
        dout, scale = as_dtype(dy, dtype).reshape(rows.shape), _column(rstd, dtype)
        normal = rows * scale
        dgamma = wide_sum_of_products(dout, normal, (0,))
        dx = dout * _row(gamma, dtype)
        normal *= as_dtype(_sums(dx, normal) / _count(rows), dtype)
        dx -= normal
        dx *= scale
        return dx, dgamma

    dx, dgamma = in_working_dtype(gradients, rows, (1,))
    return as_dtype(dx, x.dtype).reshape(x.shape), _statistic(dgamma, x, gamma.shape)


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
    rows = _groups(input, groups)

    def normalise(dtype: np.dtype) -> Three:
        normal, mean, rstd, _ = _standardised(rows, eps, dtype)
        return _affine(_channels(normal.reshape(input.shape)), input, weight, bias), mean, rstd

    output, *statistics = in_working_dtype(normalise, rows, (1,))
    mean, rstd = (as_dtype(each, input.dtype).reshape(len(input), groups) for each in statistics)
    return output, mean, rstd


@kernel
def group_norm_grad(
    dy: Array, x: Array, mean: Array, rstd: Array, gamma: Array, groups: int, *wanted: bool
) -> tuple[Array, ...]:
    rows = _groups(x, groups)

    def gradients(dtype: np.dtype) -> Three:
        dout, normal = as_dtype(_channels(dy), dtype), _standardised_again(rows, mean, rstd, dtype)
        dgamma, dbeta = _sums(dout, normal.reshape(dout.shape)), _sums(dout)
        dnormal = _groups(dout * _column(gamma, dtype), groups)
        dx = _unstandardise(dnormal, normal, rstd, _sums(dnormal), _sums(dnormal, normal))
        return dx, dgamma, dbeta

    return _gradients(in_working_dtype(gradients, rows, (1,)), x, gamma, wanted)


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

    def normalise(dtype: np.dtype) -> tuple[Array, Array, Array, Array]:
        normal, mean, rstd, std = _standardised(x, epsilon, dtype)
        return _affine(normal, input, weight, bias), mean, rstd, std

    if training:
        check_writable("running_mean", running_mean)
        check_writable("runnning_var", running_var)
        output, mean, rstd, std = in_working_dtype(normalise, x, _axes(x))
        if running_mean is not None and x.size:
            _move_towards(running_mean, mean * momentum, momentum)
        if running_var is not None and x.size:
            unbiasing = _count(x) / max(_count(x) - 1, 1)
            _move_towards(running_var, std * (momentum * unbiasing) * std, momentum)
    else:
        assert running_mean is not None and running_var is not None
        mean, rstd = running_mean, _rstd(_column(running_var), epsilon)
        output = _affine(_standardised_by(x, mean, rstd), input, weight, bias)
    return output, _statistic(mean, x, -1), _statistic(rstd, x, -1)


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
    x = _channels(input)
    if not training and running_mean is not None and running_var is not None:
        mean, rstd = running_mean, _rstd(_column(running_var), eps)

    def gradients(dtype: np.dtype) -> Three:
        dy, factor = as_dtype(_channels(dout), dtype), rstd
        if mean is None or factor is None:
            normal, _, factor, _ = _standardised(x, eps, dtype)
        elif training:
            normal = _standardised_again(x, mean, factor, dtype)
        else:
            normal = as_dtype(_standardised_by(as_dtype(x, dtype), mean, factor), dtype)
        scale = _column(_column(factor) * _column(weight), dtype)
        dweight, dbias = _sums(dy, normal), _sums(dy)
        dx = _unstandardise(dy, normal, scale, dbias, dweight) if training else dy * scale
        return dx, dweight, dbias

    return _gradients(in_working_dtype(gradients, x, _axes(x)), input, weight, wanted)


@kernel
def batch_norm_stats(input: Array, eps: float) -> tuple[Array, Array]:
    x = _channels(input)
    _, mean, rstd, _ = in_working_dtype(partial(_standardised, x, eps), x, _axes(x))
    return _statistic(mean, input, -1), _statistic(rstd, input, -1)


@kernel
def batch_norm_elemt(
    input: Array, weight: Array | None, bias: Array | None, mean: Array, invstd: Array, _: float
) -> Array:
    return _affine(_standardised_by(_channels(input), mean, invstd), input, weight, bias)
