"""Maxima and means of windows. An empty `stride` is the size of the window."""

from opdialect.api import require
from opdialect.libraries.aten.base import IntOrInts, Value, ms, overload
from opdialect.libraries.aten.convolution import batched, unbatched


@overload("max_pool2d_with_indices")
def max_pool2d_with_indices(
    self: Value,
    kernel_size: IntOrInts,
    stride: IntOrInts = (),
    padding: IntOrInts = (0, 0),
    dilation: IntOrInts = (1, 1),
    ceil_mode: bool = False,
) -> tuple[Value, Value]:
    """The maximum of each window, and its flat index in the image."""
    options = kernel_size, stride or kernel_size, padding, dilation, ceil_mode
    maxima, indices = ms.max_pool_with_indices(batched(self, 2), *options)
    return unbatched(maxima, self), unbatched(indices, self)


@overload("max_pool2d")
def max_pool2d(
    self: Value,
    kernel_size: IntOrInts,
    stride: IntOrInts = (),
    padding: IntOrInts = (0, 0),
    dilation: IntOrInts = (1, 1),
    ceil_mode: bool = False,
) -> Value:
    """The maximum of each window."""
    return max_pool2d_with_indices(self, kernel_size, stride, padding, dilation, ceil_mode)[0]


@overload("avg_pool2d")
def avg_pool2d(
    self: Value,
    kernel_size: IntOrInts,
    stride: IntOrInts = (),
    padding: IntOrInts = (0, 0),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    """The mean of each window."""
    windows = kernel_size, stride or kernel_size, padding, ceil_mode
    means = ms.avg_pool2d(batched(self, 2), *windows, count_include_pad, divisor_override)
    return unbatched(means, self)


@overload("adaptive_avg_pool1d")
def adaptive_avg_pool1d(self: Value, output_size: IntOrInts) -> Value:
    """The means of as many windows as `output_size` says."""
    require(len(output_size) == 1, f"'output_size' must have one entry, got {output_size}")
    return ms.adaptive_avg_pool1d(self, output_size[0])


@overload("adaptive_avg_pool2d", "_adaptive_avg_pool2d")
def adaptive_avg_pool2d(self: Value, output_size: IntOrInts) -> Value:
    """The means of as many windows as `output_size` says."""
    return ms.adaptive_avg_pool2d_ext(self, output_size)
