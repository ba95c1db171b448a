"""Average pooling as taps along each dimension, and the rest from `max_pool_with_indices`."""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import packed_bits, rounded_like, unpacked_bits
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.images.geometry import covered_size, mask_bytes, spread, window_count
from opdialect.libraries.ms.images.taps import (
    Taps,
    even_cover,
    resampled,
    unresampled,
    window_positions,
)


def _window_taps(size: int, at: int, window: Value, options: Value) -> Taps:
    """For dimension `at` of an image. An overhang past the padding never counts."""
    kernel, stride, margin = [spread(values, 2, "kernel_size")[at] for values in window]
    ceil_mode, counts_padding, divisor = options
    count = window_count(size, kernel, stride, margin, ceil_mode)
    places = window_positions(count, stride, kernel, 1) - margin
    is_inside = (places >= 0) & (places < size)
    if divisor is not None:
        return places, in_float64(is_inside) / (divisor if at == 0 else 1)
    is_counted = places < size + margin if counts_padding else is_inside
    return places, in_float64(is_inside) / op.sum_ext(is_counted, (1,), True)


@op.avg_pool2d.body
def _(
    input: Value,
    kernel_size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Value:
    window = kernel_size, stride, padding
    options, means = (ceil_mode, count_include_pad, divisor_override), input
    for at in (0, 1):
        axis = input.ndim - 2 + at
        means = resampled(means, axis, _window_taps(input.shape[axis], at, window, options))
    return rounded_like(means, input)


@op.avg_pool2d_grad.body
def _(
    grad: Value,
    image: Value,
    kernel_size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Value:
    window = kernel_size, stride, padding
    options, sums = (ceil_mode, count_include_pad, divisor_override), grad
    for at in (0, 1):
        axis = image.ndim - 2 + at
        size = image.shape[axis]
        sums = unresampled(sums, axis, _window_taps(size, at, window, options), size)
    return rounded_like(sums, image)


@op.avg_pool1d.body
def _(
    input: Value,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Value:
    window = (1, kernel_size[0]), (1, (stride or kernel_size)[0]), (0, padding[0])
    rows = op.avg_pool2d(op.expand_dims(input, -2), *window, ceil_mode, count_include_pad)
    return op.squeeze(rows, (-2,))


def _adapted(input: Value, output_size: Ints, rank: int) -> Value:
    counts = spread(output_size, rank, "output_size")
    if all(count == 1 for count in counts):
        return op.mean_ext(input, [at - rank for at in range(rank)], True)
    means = input
    for at, count in enumerate(counts):
        axis = input.ndim - rank + at
        size = input.shape[axis]
        means = resampled(means, axis, even_cover(size, size if count == -1 else count))
    return rounded_like(means, input)


def _unadapted(grad: Value, input: Value, rank: int) -> Value:
    sums = grad
    for axis in range(input.ndim - rank, input.ndim):
        size = input.shape[axis]
        sums = unresampled(sums, axis, even_cover(size, grad.shape[axis]), size)
    return rounded_like(sums, input)


@op.adaptive_avg_pool1d.body
def _(input: Value, output_size: int) -> Value:
    return op.squeeze(
        op.adaptive_avg_pool2d_ext(op.expand_dims(input, -2), (1, output_size)), (-2,)
    )


@op.adaptive_avg_pool2d_ext.body
def _(input: Value, output_size: Ints) -> Value:
    return _adapted(input, output_size, 2)


@op.adaptive_avg_pool3d_ext.body
def _(input: Value, output_size: Ints) -> Value:
    return _adapted(input, output_size, 3)


@op.adaptive_avg_pool2d_grad_ext.body
def _(grad_output: Value, x: Value) -> Value:
    return _unadapted(grad_output, x, 2)


@op.adaptive_avg_pool3d_grad_ext.body
def _(input_grad: Value, input: Value) -> Value:
    return _unadapted(input_grad, input, 3)


def _flat_images(images: Value) -> Value:
    return op.reshape(images, (*images.shape[:-2], images.shape[-2] * images.shape[-1]))


def _window_pixels(x: Value, pooled: Value, window: Value) -> Value:
    """The flat index of each element of each window, or -1 in the padding: (area, windows)."""
    kernel, strides, margins, gaps = [spread(values, 2, "kernel_size") for values in window]
    rows, columns = [
        window_positions(pooled.shape[2 + at], strides[at], kernel[at], gaps[at]).T - margins[at]
        for at in (0, 1)
    ]
    rows, columns = rows[:, None, :, None], columns[:, None, :]
    is_inside = (rows >= 0) & (rows < x.shape[2]) & (columns >= 0) & (columns < x.shape[3])
    pixels = op.select(is_inside, rows * x.shape[3] + columns, -1)
    return op.reshape(pixels, (kernel[0] * kernel[1], pooled.shape[2] * pooled.shape[3]))


def _sent_back(x: Value, pixels: Value, terms: Value) -> Value:
    """Adds each image's row of `terms` at its flat indices. Those at -1 are dropped."""
    samples, channels, height, width = x.shape
    zeros = op.new_zeros(x, (samples, channels, height * width + 1))
    return op.reshape(op.scatter_add_ext(zeros, 2, pixels, terms)[..., :-1], x.shape)


@op.max_pool_with_mask.body
def _(
    x: Value, kernel_size: Ints, strides: Ints | None, pads: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[Value, Value]:
    window = kernel_size, strides or kernel_size, pads, dilation
    maxima, indices = op.max_pool_with_indices(x, *window, ceil_mode)
    pixels = _window_pixels(x, maxima, window)
    winners = (op.expand_dims(_flat_images(indices), 2) == pixels) & (pixels >= 0)
    return maxima, op.cast(packed_bits(winners, mask_bytes(pixels.shape[1])), "int8")


@op.max_pool_grad_with_indices.body
def _(x: Value, grad: Value, argmax: Value) -> Value:
    return _sent_back(x, _flat_images(argmax), _flat_images(grad))


@op.max_pool_grad_with_mask.body
def _(
    x: Value,
    grad: Value,
    mask: Value,
    kernel_size: Ints,
    strides: Ints | None,
    pads: Ints,
    dilation: Ints,
) -> Value:
    pixels = _window_pixels(x, grad, (kernel_size, strides or kernel_size, pads, dilation))
    winners = unpacked_bits(op.cast(mask, "uint8"), pixels.shape[1])
    terms = op.select(winners, op.expand_dims(_flat_images(grad), 2), 0)
    return _sent_back(x, _flat_images(op.expand_as(pixels, terms)), _flat_images(terms))


@op.max_unpool2d_ext.body
def _(
    input: Value,
    indices: Value,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    output_size: Ints | None,
) -> Value:
    window = kernel_size, stride or kernel_size, padding
    kernel, strides, margins = [spread(values, 2, "kernel_size") for values in window]
    height, width = [
        covered_size(input.shape[at - 2], kernel[at], strides[at], margins[at]) for at in (0, 1)
    ]
    if output_size is not None:
        height, width = output_size[-2], output_size[-1]
    zeros = op.new_zeros(input, (*input.shape[:-2], height * width))
    images = op.inplace_scatter_src(zeros, -1, _flat_images(indices), _flat_images(input))
    return op.reshape(images, (*input.shape[:-2], height, width))
