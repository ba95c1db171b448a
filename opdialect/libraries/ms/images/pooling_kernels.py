"""Kernels of pooling and unpooling."""

from functools import lru_cache, reduce
from math import prod
from typing import Any

import numpy as np

from opdialect.libraries.ms.images.geometry import covered_size, mask_bytes, spread
from opdialect.libraries.ms.images.windows_kernels import Windows, windows_of
from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.accumulation import wide_mean, without_overflow
from opdialect.libraries.ms.kernels.arrays import FLOAT64, Array, Ints, as_dtype, to_wide, widen
from opdialect.libraries.ms.kernels.resampling import AxisMap, Taps, resample
from opdialect.model.errors import OperatorError

_SMALL_INPUT = 2048
"""Up to this many elements, a search of each window takes fewer NumPy calls and less time."""


@lru_cache(maxsize=64)
def _divisors(windows: Windows, count_padding: bool, dtype: np.dtype[Any]) -> Array:
    """How many elements each window averages. An overhang past the padding never counts."""
    lengths = []
    for size, length, stride, before, count in zip(
        windows.sizes, windows.kernel, windows.stride, windows.before, windows.counts, strict=True
    ):
        starts = np.arange(count) * stride - before
        margin = before if count_padding else 0
        lengths.append(np.minimum(starts + length, size + margin) - np.maximum(starts, -margin))
    return reduce(np.multiply.outer, lengths).astype(dtype)


def _average(input: Array, windows: Windows, count_padding: bool, divisor: int | None) -> Array:
    count = float(divisor) if divisor else _divisors(windows, count_padding, FLOAT64)
    means = without_overflow(lambda terms: windows.sums(terms) / count, widen(input))
    return as_dtype(means, input.dtype)


@kernel
def avg_pool1d(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Array:
    windows = windows_of(input.shape[-1:], kernel_size, stride, padding, (1,), ceil_mode)
    return _average(input, windows, count_include_pad, None)


@kernel
def avg_pool2d(
    input: Array,
    kernel_size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Array:
    windows = windows_of(input.shape[-2:], kernel_size, stride, padding, (1,), ceil_mode)
    return _average(input, windows, count_include_pad, divisor)


@kernel
def avg_pool2d_grad(
    grad: Array,
    image: Array,
    kernel_size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Array:
    windows = windows_of(image.shape[-2:], kernel_size, stride, padding, (1,), ceil_mode)
    grad = widen(grad)
    shares = grad / (
        float(divisor) if divisor else _divisors(windows, count_include_pad, grad.dtype)
    )
    return as_dtype(windows.fold(shares[..., None, None, :, :]), image.dtype)


def _even_cover(size: int, count: int) -> Taps:
    edges = np.arange(count + 1)[:, None] * size
    starts, ends = edges[:-1] // max(count, 1), -(-edges[1:] // max(count, 1))
    positions = starts + np.arange((ends - starts).max(initial=0))
    return positions, (positions < ends) / (ends - starts)


def _even_covers(sizes: Ints, counts: Ints) -> list[AxisMap]:
    return [(_even_cover, size, count) for size, count in zip(sizes, counts, strict=True)]


def _adapt(input: Array, output_size: Ints, rank: int) -> Array:
    lead, sizes = input.shape[:-rank], input.shape[-rank:]
    wanted = zip(spread(output_size, rank, ""), sizes, strict=True)
    counts = tuple(size if count == -1 else count for count, size in wanted)
    if prod(counts) != 1:
        return as_dtype(resample(to_wide(input), _even_covers(sizes, counts)), input.dtype)
    means = wide_mean(input.reshape(*lead, prod(sizes)), (-1,), True)
    return as_dtype(means, input.dtype).reshape(lead + counts)


def _unadapt(grad: Array, input: Array, rank: int) -> Array:
    sizes, counts = input.shape[-rank:], grad.shape[-rank:]
    if prod(counts) != 1:
        shares = resample(to_wide(grad), _even_covers(sizes, counts), transposed=True)
        return as_dtype(shares, input.dtype)
    return np.full(input.shape, as_dtype(to_wide(grad) / float(prod(sizes)), input.dtype))


KERNELS.update(
    adaptive_avg_pool1d=lambda input, output_size: _adapt(input, (output_size,), 1),
    adaptive_avg_pool2d_ext=lambda input, output_size: _adapt(input, output_size, 2),
    adaptive_avg_pool3d_ext=lambda input, output_size: _adapt(input, output_size, 3),
    adaptive_avg_pool2d_grad_ext=lambda grad, input: _unadapt(grad, input, 2),
    adaptive_avg_pool3d_grad_ext=lambda grad, input: _unadapt(grad, input, 3),
)


@lru_cache(maxsize=16)
def _ranking(windows: Windows) -> tuple[Array, Array]:
    """A rank for each element of each window, and the flat index in the image of each rank.

    Earlier elements rank higher. Padding has rank 0, whose index is -1.
    """
    positions = windows.positions()
    ranks = np.arange(windows.area, 0, -1)[:, None] * (positions >= 0)
    indices = np.concatenate((np.full((1, windows.count), -1), positions[::-1]))
    return ranks.astype(np.min_scalar_type(windows.area)), indices


def _maxima(x: Array, windows: Windows) -> tuple[Array, Array]:
    """The maximum of each window, and its rank. `argmax` would take several times as long."""
    lead = x.shape[:2]
    columns = windows.unfold(widen(x), -np.inf).reshape(*lead, windows.area, windows.count)
    maxima = np.maximum.reduce(columns, 2)
    winners = columns == maxima[:, :, None]
    if np.count_nonzero(np.isnan(maxima)):
        winners |= np.isnan(columns)
    ranks = np.maximum.reduce(winners * _ranking(windows)[0], 2)
    return as_dtype(maxima, x.dtype).reshape(lead + windows.counts), ranks


@lru_cache(maxsize=16)
def _positions_in_image(windows: Windows) -> Array | None:
    """With shape (*counts, area), where padding repeats the window's first real element.

    That changes neither a maximum nor its index. None if some window holds only padding.
    """
    positions = windows.positions().T
    first = np.take_along_axis(positions, (positions >= 0).argmax(1, keepdims=True), 1)
    if (first < 0).any():
        return None
    return np.where(positions < 0, first, positions).reshape(*windows.counts, windows.area).copy()


@lru_cache(maxsize=64)
def _starts(shape: Ints, length: int) -> Array:
    """Of consecutive rows of that length."""
    return np.arange(0, prod(shape) * length, length).reshape(shape)


@kernel
def max_pool_with_indices(x: Array, *options: Any) -> tuple[Array, Array]:
    *window, argmax_type = options
    windows = windows_of(x.shape[2:], *window)
    if x.size < _SMALL_INPUT and (positions := _positions_in_image(windows)) is not None:
        columns = x.reshape(*x.shape[:2], prod(windows.sizes)).take(positions, 2)
        best = widen(columns).argmax(-1)
        maxima = columns.take(best + _starts(best.shape, windows.area))
        indices = positions.take(best + _starts(windows.counts, windows.area))
        return maxima, indices.astype(argmax_type, copy=False)
    maxima, ranks = _maxima(x, windows)
    places = ranks.astype(np.intp)
    places *= windows.count
    places += np.arange(windows.count)
    indices = _ranking(windows)[1].take(places).astype(argmax_type, copy=False)
    return maxima, indices.reshape(maxima.shape)


@kernel
def max_pool_with_mask(x: Array, *options: Any) -> tuple[Array, Array]:
    windows = windows_of(x.shape[2:], *options[:-1])
    maxima, ranks = _maxima(x, windows)
    winners = ranks[:, :, None] == np.arange(windows.area, 0, -1, dtype=ranks.dtype)[:, None]
    bits = np.packbits(winners, -1, bitorder="little")
    mask = np.zeros((*bits.shape[:3], mask_bytes(windows.count)), np.uint8)
    mask[..., : bits.shape[3]] = bits
    return maxima, mask.view(np.int8)


def _flat_indices(indices: Array, sizes: Ints, name: str, lowest: int = 0) -> Array:
    """Indices into all the images together, where each image has room from `lowest` on."""
    images, area = prod(indices.shape[:-2]), prod(sizes)
    if indices.size and not lowest <= indices.min() <= indices.max() < area:
        raise OperatorError(f"'{name}' holds an index outside an image of {area} elements")
    starts = np.arange(images)[:, None] * (area - lowest) - lowest
    return (indices.reshape(images, prod(indices.shape[-2:])) + starts).ravel()


@kernel
def max_pool_grad_with_indices(x: Array, grad: Array, argmax: Array, *options: Any) -> Array:
    # A dilated window may lie wholly in the padding. Its index, -1, gets a slot that is dropped.
    images, slots = prod(x.shape[:2]), prod(x.shape[2:]) + 1
    flat = _flat_indices(argmax, x.shape[2:], "argmax", -1)
    sums = np.bincount(flat, widen(grad).ravel(), images * slots)
    return sums.reshape(images, slots)[:, 1:].astype(x.dtype).reshape(x.shape)


@kernel
def max_pool_grad_with_mask(x: Array, grad: Array, mask: Array, *options: Any) -> Array:
    windows = windows_of(x.shape[2:], *options[:-1])
    bits = np.unpackbits(mask.view(np.uint8), -1, windows.count, "little")
    winners = bits.view(bool).reshape(x.shape[:2] + windows.kernel + windows.counts)
    return as_dtype(windows.fold(np.where(winners, widen(grad)[:, :, None, None], 0)), x.dtype)


@kernel
def max_unpool2d_ext(
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    output_size: Ints | None,
) -> Array:
    window = (spread(values, 2, "") for values in (kernel_size, stride or kernel_size, padding))
    sizes = output_size[-2:] if output_size else tuple(map(covered_size, input.shape[-2:], *window))
    output = np.zeros(input.shape[:-2] + sizes, input.dtype)
    output.ravel()[_flat_indices(indices, sizes, "indices")] = input.ravel()
    return output
