"""Kernels of normalisation layers.

Each reshapes its input to (statistics, inner) or (outer, statistics, inner). Its statistics are a
column.
"""

from math import prod

import numpy as np

from opdialect.runtime.arrays import check_writable
from opdialect.runtime.kernels import kernel
from opdialect.runtime.kernels.common import (
    LARGE,
    Array,
    Ints,
    as_dtype,
    constant,
    sums_along,
    widen,
)

Three = tuple[Array, Array, Array]


def _rows(x: Array, count: int) -> Array:
    """For statistics over the last `count` dimensions."""
    shape = x.shape
    if count == 1 and len(shape) == 2:
        return widen(x)
    return widen(x).reshape(prod(shape[:-count]), prod(shape[-count:]))


def _channels(x: Array) -> Array:
    return widen(x).reshape(*x.shape[:2], prod(x.shape[2:]))


def _groups(x: Array, groups: int) -> Array:
    return widen(x).reshape(len(x) * groups, prod(x.shape[1:]) // groups)


def _column(vector: Array, x: Array) -> Array:
    return as_dtype(vector, x.dtype).reshape(vector.size, 1)


def _row(vector: Array, x: Array) -> Array:
    return as_dtype(vector, x.dtype).ravel()


def _count(x: Array) -> int:
    """Of the elements in each statistic. The statistics of no elements come out as 0."""
    return x.size // (x.shape[-2] or 1) or 1


def _sums(x: Array, factor: Array | None = None) -> Array:
    """A column of the sums of `x`, or of its products with `factor`, which BLAS never stores."""
    if factor is None:
        sums = sums_along(x, -1)
    elif x.shape[-1] < 16:
        sums = sums_along(x * factor, -1)
    else:
        sums = np.matmul(x[..., None, :], factor[..., None])[..., 0]
    return sums if x.ndim == 2 else np.add.reduce(sums, 0)


def _products_down(rows: Array, factor: Array) -> Array:
    """The sum of each column of `rows * factor`."""
    if rows.size < LARGE:
        return np.add.reduce(rows * factor, 0)
    return np.einsum("ij,ij->j", rows, factor)


def _moments(x: Array) -> Three:
    """A centred copy of `x`, its mean and its variance."""
    count = constant(_count(x), x.dtype)
    mean = _sums(x) / count
    centred = x - mean
    return centred, mean, _sums(centred, centred) / count


def _rstd(variance: Array, eps: float) -> Array:
    return np.reciprocal(np.sqrt(variance + constant(eps, variance.dtype)))


def _standardised(x: Array, eps: float) -> Three:
    normal, mean, variance = _moments(x)
    rstd = _rstd(variance, eps)
    normal *= rstd
    return normal, mean, rstd


def _unstandardise(dy: Array, normal: Array, scale: Array, sums: Array, products: Array) -> Array:
    """The gradient through standardising, written over `normal`.

    `sums` and `products` are the `_sums` of `dy`, alone and with `normal`.
    """
    count = constant(_count(dy), dy.dtype)
    normal *= products / count
    np.subtract(dy, normal, normal)
    normal -= sums / count
    normal *= scale
    return normal


def _normal(x: Array, mean: Array, rstd: Array) -> Array:
    normal = x - _column(mean, x)
    normal *= _column(rstd, x)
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
    output, mean, rstd = _standardised(_rows(input, count), eps)
    if weight is not None:
        output *= _row(weight, output)
    if bias is not None:
        output += _row(bias, output)
    kept = input.shape[:-count] + (1,) * count
    return (
        as_dtype(output, input.dtype).reshape(input.shape),
        mean.reshape(kept),
        rstd.reshape(kept),
    )


@kernel
def layer_norm_grad_ext(
    dy: Array, x: Array, shape: Ints, mean: Array, rstd: Array, gamma: Array, _: Array, wanted: Ints
) -> tuple[Array, ...]:
    dy, normal = _rows(dy, len(shape)), _normal(_rows(x, len(shape)), mean, rstd)
    dgamma, dbeta = _products_down(dy, normal), np.add.reduce(dy, 0)
    dy = dy * _row(gamma, dy)
    dx = _unstandardise(dy, normal, _column(rstd, dy), _sums(dy), _sums(dy, normal))
    return _gradients((dx, dgamma, dbeta), x, gamma, wanted)


@kernel
def add_layernorm_v2(
    x1: Array, x2: Array, gamma: Array, beta: Array, epsilon: float, _: bool
) -> tuple[Array, ...]:
    total = x1 + x2
    y, mean, rstd = layer_norm_ext(widen(total), total.shape[-1:], None, None, epsilon)
    y *= widen(gamma)
    y += widen(beta)
    return as_dtype(y, total.dtype), mean, rstd, total


@kernel
def rms_norm(x: Array, gamma: Array, epsilon: float) -> tuple[Array, Array]:
    count = gamma.ndim
    rows = _rows(x, count)
    rstd = _rstd(_sums(rows, rows) / constant(_count(rows), rows.dtype), epsilon)
    y = rows * rstd
    y *= _row(gamma, y)
    return as_dtype(y, x.dtype).reshape(x.shape), rstd.reshape(x.shape[:-count] + (1,) * count)


@kernel
def rms_norm_grad(dy: Array, x: Array, rstd: Array, gamma: Array) -> tuple[Array, Array]:
    dy = _rows(dy, gamma.ndim)
    rstd = _column(rstd, dy)
    normal = _rows(x, gamma.ndim) * rstd
    dgamma = _products_down(dy, normal).reshape(gamma.shape)
    dy = dy * _row(gamma, dy)
    normal *= _sums(dy, normal) / _count(dy)
    dy -= normal
    dy *= rstd
    return as_dtype(dy, x.dtype).reshape(x.shape), dgamma


@kernel
def add_rms_norm(x1: Array, x2: Array, gamma: Array, epsilon: float) -> Three:
    total = x1 + x2
    return *rms_norm(total, gamma, epsilon), total


def _affine(channels: Array, input: Array, weight: Array | None, bias: Array | None) -> Array:
    """Scales and shifts `channels` in place, and gives it the type of `input`."""
    if weight is not None:
        channels *= _column(weight, channels)
    if bias is not None:
        channels += _column(bias, channels)
    return as_dtype(channels, input.dtype).reshape(input.shape)


@kernel
def group_norm(
    input: Array, groups: int, weight: Array | None, bias: Array | None, eps: float
) -> Three:
    normal, *statistics = _standardised(_groups(input, groups), eps)
    mean, rstd = (as_dtype(each, input.dtype).reshape(len(input), groups) for each in statistics)
    return _affine(_channels(normal.reshape(input.shape)), input, weight, bias), mean, rstd


@kernel
def group_norm_grad(
    dy: Array, x: Array, mean: Array, rstd: Array, gamma: Array, groups: int, *wanted: bool
) -> tuple[Array, ...]:
    dy, normal = _channels(dy), _normal(_groups(x, groups), mean, rstd)
    dgamma, dbeta = _sums(dy, normal.reshape(dy.shape)), _sums(dy)
    dy = _groups(dy * _column(gamma, dy), groups)
    dx = _unstandardise(dy, normal, _column(rstd, dy), _sums(dy), _sums(dy, normal))
    return _gradients((dx, dgamma, dbeta), x, gamma, wanted)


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
        centred, mean, variance = _moments(x)
        unbiased = variance * (_count(x) / max(_count(x) - 1, 1))
        for running, batch in ((running_mean, mean), (running_var, unbiased)):
            if running is not None and x.size:
                running[...] = widen(running) * (1 - momentum) + batch[:, 0] * momentum
    else:
        assert running_mean is not None and running_var is not None
        mean, variance = _column(running_mean, x).copy(), _column(running_var, x)
        centred = x - mean
    rstd = _rstd(variance, epsilon)
    return _affine(centred, input, rstd * _column(weight, x), bias), mean.ravel(), rstd.ravel()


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
    dy, x = _channels(dout), _channels(input)
    if not training and running_mean is not None and running_var is not None:
        mean, rstd = running_mean, _rstd(widen(running_var), eps)
    elif mean is None or rstd is None:
        mean, rstd = batch_norm_stats(x, eps)
    normal, scale = _normal(x, mean, rstd), _column(rstd, x) * _column(weight, x)
    dweight, dbias = _sums(dy, normal), _sums(dy)
    dx = _unstandardise(dy, normal, scale, dbias, dweight) if training else dy * scale
    return _gradients((dx, dweight, dbias), input, weight, wanted)


@kernel
def batch_norm_stats(input: Array, eps: float) -> tuple[Array, Array]:
    _, mean, variance = _moments(_channels(input))
    return mean.ravel(), _rstd(variance, eps).ravel()


@kernel
def batch_norm_elemt(
    input: Array, weight: Array | None, bias: Array | None, mean: Array, invstd: Array, _: float
) -> Array:
    return _affine(_normal(_channels(input), mean, invstd), input, weight, bias)
