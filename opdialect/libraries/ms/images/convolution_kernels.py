"""Kernels of convolutions, as matrix products with the unfolded windows.

A convolution relates an image, filters and features. Each of the three follows from the other two,
which gives the forward pass, its transpose and all the gradients.
"""

from dataclasses import replace
from math import prod

import numpy as np

from opdialect.libraries.ms.images.geometry import covered_size, spread, window_span
from opdialect.libraries.ms.images.windows_kernels import Windows, windows_of
from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.accumulation import accurate_matmul
from opdialect.libraries.ms.kernels.arrays import Array, Ints, as_dtype, widen
from opdialect.runtime.numpy.sums import wide_sum

_COLUMN_BYTES = 1 << 22
"""Samples are unfolded a few at a time, so that their columns are still in the cache when used."""


def _grouped(array: Array, groups: int, rank: int) -> Array:
    """(batch, groups, channels in a group, *spatial), from an array with or without a batch."""
    *batch, channels = array.shape[:-rank]
    return widen(array).reshape(prod(batch), groups, channels // groups, *array.shape[-rank:])


def _matrices(weight: Array, groups: int) -> Array:
    return widen(weight).reshape(groups, len(weight) // groups, prod(weight.shape[1:]))


def _chunks(image: Array, windows: Windows) -> list[slice]:
    sample = prod(image.shape[1:3]) * windows.area * windows.count * image.itemsize
    step = max(1, _COLUMN_BYTES // max(1, sample))
    return [slice(start, start + step) for start in range(0, len(image), step)]


def _columns(image: Array, windows: Windows) -> Array:
    batch, groups, channels = image.shape[:3]
    return windows.unfold(image).reshape(batch, groups, channels * windows.area, windows.count)


def _features(image: Array, weight: Array, windows: Windows, groups: int) -> Array:
    samples, matrices = _grouped(image, groups, windows.rank), _matrices(weight, groups)
    features = np.empty((len(samples), *matrices.shape[:2], windows.count), matrices.dtype)
    for chunk in _chunks(samples, windows):
        features[chunk] = accurate_matmul(matrices, _columns(samples[chunk], windows))
    return features.reshape(*image.shape[: -windows.rank - 1], len(weight), *windows.counts)


def _image(features: Array, weight: Array, windows: Windows, groups: int) -> Array:
    samples, matrices = _grouped(features, groups, windows.rank), _matrices(weight, groups)
    samples = samples.reshape(*samples.shape[:3], windows.count)
    image = np.empty((len(samples), groups, weight.shape[1], *windows.sizes), matrices.dtype)
    for chunk in _chunks(image, windows):
        columns = accurate_matmul(matrices.swapaxes(1, 2), samples[chunk])
        shape = (len(columns), *image.shape[1:3], *windows.kernel, *windows.counts)
        image[chunk] = windows.fold(columns.reshape(shape))
    batch = features.shape[: -windows.rank - 1]
    return image.reshape(*batch, groups * weight.shape[1], *windows.sizes)


def _filters(image: Array, features: Array, windows: Windows, groups: int) -> Array:
    rank = windows.rank
    image, features = _grouped(image, groups, rank), _grouped(features, groups, rank)
    inputs, outputs = image.shape[2], features.shape[2]
    filters = np.zeros((groups, outputs, inputs * windows.area), np.float64)
    # The samples go beside the windows, so that one product sums over both.
    order = (*range(1, 3 + rank), 0, *range(3 + rank, 3 + 2 * rank))
    for chunk in _chunks(image, windows):
        terms = len(image[chunk]) * windows.count
        columns = windows.unfold(image[chunk]).transpose(order)
        rows = features[chunk].transpose(1, 2, 0, *range(3, 3 + rank))
        filters += accurate_matmul(
            rows.reshape(groups, outputs, terms),
            columns.reshape(groups, inputs * windows.area, terms).swapaxes(1, 2),
        )
    return filters.reshape(groups * outputs, inputs, *windows.kernel)


def _transposed_windows(
    input: Array, weight: Array, stride: Ints, padding: Ints | str, dilation: Ints, extra: Ints
) -> Windows:
    """The windows over the result of a transposed convolution: one for each element of `input`."""
    rank = weight.ndim - 2
    margins = (0,) if isinstance(padding, str) else padding
    strides, before, gaps, extras = (
        spread(values, rank, "") for values in (stride, margins, dilation, extra)
    )
    counts = input.shape[-rank:]
    covered = map(covered_size, counts, map(window_span, weight.shape[2:], gaps), strides, before)
    sizes = tuple(size + more for size, more in zip(covered, extras, strict=True))
    return replace(windows_of(sizes, weight.shape[2:], stride, margins, dilation), counts=counts)


@kernel
def convolution(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Array:
    rank = weight.ndim - 2
    if transposed:
        windows = _transposed_windows(input, weight, stride, padding, dilation, output_padding)
        output = _image(input, weight, windows, groups)
    else:
        windows = windows_of(input.shape[-rank:], weight.shape[2:], stride, padding, dilation)
        output = _features(input, weight, windows, groups)
    if bias is not None:
        output += widen(bias).reshape(len(bias), *(1,) * rank)
    return as_dtype(output, input.dtype)


@kernel
def convolution_grad(
    dout: Array,
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    output_mask: Ints,
) -> tuple[Array, Array, Array]:
    rank, dtype = weight.ndim - 2, input.dtype
    if transposed:
        windows = _transposed_windows(input, weight, stride, padding, dilation, output_padding)
        backward, image, features = _features, dout, input
    else:
        windows = windows_of(input.shape[-rank:], weight.shape[2:], stride, padding, dilation)
        backward, image, features = _image, input, dout
    wants_dx, wants_dw, wants_dbias = output_mask or (1, 1, 1)
    channels = dout.ndim - rank - 1
    others = tuple(axis for axis in range(dout.ndim) if axis != channels)
    dx = backward(dout, weight, windows, groups) if wants_dx else np.zeros(input.shape, dtype)
    dw = _filters(image, features, windows, groups) if wants_dw else np.zeros(weight.shape, dtype)
    dbias = wide_sum(dout, others) if wants_dbias else np.zeros(dout.shape[channels])
    return as_dtype(dx, dtype), as_dtype(dw, dtype), as_dtype(dbias, dtype)


@kernel
def im2col_ext(
    input: Array, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Array:
    windows = windows_of(input.shape[-2:], kernel_size, stride, padding, dilation)
    *batch, channels = input.shape[:-2]
    return windows.unfold(input).copy().reshape(*batch, channels * windows.area, windows.count)


@kernel
def col2im_ext(
    input: Array, output_size: Ints, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Array:
    sizes = tuple(spread(output_size, 2, ""))
    windows = windows_of(sizes, kernel_size, stride, padding, dilation)
    shape = (*input.shape[:-2], input.shape[-2] // windows.area, *windows.kernel, *windows.counts)
    return as_dtype(windows.fold(widen(input).reshape(shape)), input.dtype)


KERNELS.update(convolution_str=convolution, convolution_str_grad=convolution_grad)
