"""Unfolding as a gather from the padded image, and folding as its transpose."""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import flat, sums_at
from opdialect.libraries.ms.images.convolution_shapes import window_counts
from opdialect.libraries.ms.images.geometry import spread
from opdialect.libraries.ms.images.taps import window_positions


def _pixels(sizes: Ints, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Value:
    """The flat index in the padded image of each element of each window: (area, windows)."""
    kernel, gaps = spread(kernel_size, 2, "kernel_size"), spread(dilation, 2, "dilation")
    strides, margins = spread(stride, 2, "stride"), spread(padding, 2, "padding")
    counts = window_counts(sizes, tuple(kernel), stride, padding, dilation, 2)
    rows, columns = [
        window_positions(counts[at], strides[at], kernel[at], gaps[at]).T for at in (0, 1)
    ]
    pixels = rows[:, None, :, None] * (sizes[1] + 2 * margins[1]) + columns[:, None, :]
    return op.reshape(pixels, (kernel[0] * kernel[1], counts[0] * counts[1]))


@op.im2col_ext.body
def _(input: Value, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Value:
    pixels = _pixels(input.shape[-2:], kernel_size, dilation, padding, stride)
    above, left = spread(padding, 2, "padding")
    padded = op.constant_pad_nd(input, (left, left, above, above), 0)
    images = op.reshape(padded, (*input.shape[:-2], padded.shape[-2] * padded.shape[-1]))
    shape = (*input.shape[:-3], input.shape[-3] * pixels.shape[0], pixels.shape[1])
    return op.reshape(op.index_select(images, -1, flat(pixels)), shape)


@op.col2im_grad.body
def _(input: Value, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Value:
    return op.im2col_ext(input, kernel_size, dilation, padding, stride)


@op.col2im_ext.body
def _(
    input: Value, output_size: Ints, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Value:
    sizes, (above, left) = spread(output_size, 2, "output_size"), spread(padding, 2, "padding")
    pixels = _pixels(tuple(sizes), kernel_size, dilation, padding, stride)
    lead = (*input.shape[:-2], input.shape[-2] // pixels.shape[0])
    height, width = sizes[0] + 2 * above, sizes[1] + 2 * left
    sums = sums_at(op.reshape(input, (*lead, pixels.size)), -1, flat(pixels), height * width)
    padded = op.reshape(sums, (*lead, height, width))
    return op.constant_pad_nd(padded, (-left, -left, -above, -above))
