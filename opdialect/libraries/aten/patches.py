"""Operators that move the pixels of images into channels, and back."""

from opdialect.api import require
from opdialect.libraries.aten.base import Ints, Value, ms, overload
from opdialect.libraries.aten.convolution import batched


@overload("im2col")
def im2col(self: Value, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Value:
    """The elements of each window of an image as a column."""
    columns = ms.im2col_ext(batched(self, 2), kernel_size, dilation, padding, stride)
    return columns if self.ndim == 4 else columns[0]


@overload("col2im")
def col2im(
    self: Value, output_size: Ints, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Value:
    """Adds each column into its window of an image. It is the transpose of `im2col`."""
    return ms.col2im_ext(self, output_size, kernel_size, dilation, padding, stride)


def _rearranged(images: Value, parts: Ints, order: Ints, shape: Ints) -> Value:
    """Splits the last three dimensions into `parts`, reorders those, and merges them to `shape`."""
    leading = images.shape[:-3]
    axes = (*range(len(leading)), *[len(leading) + axis for axis in order])
    return ms.reshape(
        ms.transpose(ms.reshape(images, (*leading, *parts)), axes), (*leading, *shape)
    )


def _image_sizes(self: Value, factor: int) -> Ints:
    require(self.ndim >= 3, f"'self' must have a rank of at least 3, got {self.shape}")
    require(factor > 0, f"the factor must be positive, got {factor}")
    return self.shape[-3:]


@overload("pixel_shuffle")
def pixel_shuffle(self: Value, upscale_factor: int) -> Value:
    """Spreads each group of channels over a square of pixels."""
    side = upscale_factor
    channels, height, width = _image_sizes(self, side)
    groups = channels // (side * side)
    require(groups * side * side == channels, f"{channels} channels do not fill squares of {side}")
    parts = groups, side, side, height, width
    return _rearranged(self, parts, (0, 3, 1, 4, 2), (groups, height * side, width * side))


@overload("pixel_unshuffle")
def pixel_unshuffle(self: Value, downscale_factor: int) -> Value:
    """The inverse of `pixel_shuffle`."""
    side = downscale_factor
    channels, height, width = _image_sizes(self, side)
    require(height % side == 0 and width % side == 0, f"squares of {side} do not tile {self.shape}")
    parts = channels, height // side, side, width // side, side
    shape = channels * side * side, height // side, width // side
    return _rearranged(self, parts, (0, 2, 4, 1, 3), shape)


@overload("channel_shuffle")
def channel_shuffle(self: Value, groups: int) -> Value:
    """Deals the channels of some groups out in turn."""
    _image_sizes(self, groups)
    batch, channels, *sizes = self.shape
    require(channels % groups == 0, f"{channels} channels do not make {groups} groups")
    grouped = ms.reshape(self, (batch, groups, channels // groups, *sizes))
    return ms.reshape(ms.transpose_ext(grouped, 1, 2), self.shape)
