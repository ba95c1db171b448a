"""Maxima and means of windows. An empty `stride` is the size of the window."""

import math
from collections.abc import Callable
from typing import Any

from opdialect.api import require
from opdialect.libraries.aten.base import Floating, IntOrInts, Ints, Real, Value, ms, overload
from opdialect.libraries.aten.convolution import batched, unbatched
from opdialect.libraries.common.scatters import numbered
from opdialect.libraries.common.windows import padded, window_sums, window_winners
from opdialect.libraries.ms.bodies import flat, is_exact, is_nan, rounded_like
from opdialect.libraries.ms.creation.limits import LOWEST_WHOLE
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.images.geometry import covered_size, spread, window_span
from opdialect.libraries.ms.images.pooling import pooled, require_divisor
from opdialect.libraries.ms.images.taps import even_cover, resampled
from opdialect.libraries.ms.rules import require_filled


def _images(self: Value, rank: int) -> Value:
    """With a batch, which alone may be empty."""
    images = batched(self, rank)
    require_filled(images, rank + 1, "self")
    return images


def _geometry(
    volumes: Value, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """The first four for each dimension, and how far the last window reaches past the end."""
    kernel, gaps = spread(kernel_size, 3, "kernel_size"), spread(dilation, 3, "dilation")
    steps, margins = spread(stride or kernel_size, 3, "stride"), spread(padding, 3, "padding")
    require(
        min(*kernel, *steps, *gaps) > 0, "'kernel_size', 'stride' and 'dilation' must be positive"
    )
    require(min(margins) >= 0, f"'padding' must not be negative, got {padding}")
    shape = pooled(volumes, kernel_size, stride or kernel_size, padding, dilation, ceil_mode, 3)
    reach = [
        covered_size(shape[2 + at], window_span(kernel[at], gaps[at]), steps[at], 0)
        - margins[at]
        - volumes.shape[2 + at]
        for at in range(3)
    ]
    return tuple(kernel), tuple(steps), tuple(margins), tuple(gaps), tuple(reach)


def _maxima_1d(
    signals: Value, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[Value, Value]:
    kernel, gaps = spread(kernel_size, 1, "kernel_size"), spread(dilation, 1, "dilation")
    steps, margins = spread(stride or kernel_size, 1, "stride"), spread(padding, 1, "padding")
    window = (1, *kernel), (1, *steps), (0, *margins), (1, *gaps)
    maxima, indices = _maxima_2d(ms.expand_dims(signals, 2), *window, ceil_mode)
    return ms.select_ext(maxima, 2, 0), ms.select_ext(indices, 2, 0)


def _maxima_2d(
    images: Value, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[Value, Value]:
    steps = stride or kernel_size
    if not is_exact(images):
        return ms.max_pool_with_indices(images, kernel_size, steps, padding, dilation, ceil_mode)
    window = _with_depth(kernel_size, steps, padding)
    gaps = (1, *spread(dilation, 2, "dilation"))
    maxima, indices = _maxima_3d(ms.expand_dims(images, 2), *window, gaps, ceil_mode)
    return ms.select_ext(maxima, 2, 0), ms.select_ext(indices, 2, 0)


def _with_depth(kernel_size: Ints, stride: Ints, padding: Ints) -> tuple[Ints, Ints, Ints]:
    """`ms` pools no integers, so such images are taken as volumes of one layer."""
    kernel, steps = spread(kernel_size, 2, "kernel_size"), spread(stride, 2, "stride")
    return (1, *kernel), (1, *steps), (0, *spread(padding, 2, "padding"))


def _places(images: Value) -> Value:
    """The flat index of each element in its own image."""
    return ms.broadcast_to(numbered(images.shape[2:]), images.shape)


def _maxima_3d(
    volumes: Value, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[Value, Value]:
    window = kernel_size, stride, padding, dilation
    kernel, steps, margins, gaps, reach = _geometry(volumes, *window, ceil_mode)
    if is_exact(volumes):
        elements = padded(volumes, margins, reach, LOWEST_WHOLE[volumes.dtype])
    else:
        elements = padded(volumes, margins, reach, -math.inf)
    places = padded(_places(volumes), margins, reach, -1)
    return window_winners(elements, places, kernel, gaps, steps)


def _define_max_pool(rank: int, maxima_of: Callable[..., Any]) -> None:
    zeros, ones = (0,) * rank, (1,) * rank

    @overload(f"max_pool{rank}d_with_indices")
    def with_indices(
        self: Real,
        kernel_size: IntOrInts,
        stride: IntOrInts = (),
        padding: IntOrInts = zeros,
        dilation: IntOrInts = ones,
        ceil_mode: bool = False,
    ) -> tuple[Value, Value]:
        """The maximum of each window, and its flat index in the image."""
        window = kernel_size, stride, padding, dilation
        maxima, indices = maxima_of(_images(self, rank), *window, ceil_mode)
        return unbatched(maxima, self), unbatched(indices, self)

    @overload(f"max_pool{rank}d")
    def max_pool(
        self: Real,
        kernel_size: IntOrInts,
        stride: IntOrInts = (),
        padding: IntOrInts = zeros,
        dilation: IntOrInts = ones,
        ceil_mode: bool = False,
    ) -> Value:
        """The maximum of each window."""
        return with_indices(self, kernel_size, stride, padding, dilation, ceil_mode)[0]


for _rank, _maxima in enumerate((_maxima_1d, _maxima_2d, _maxima_3d), 1):
    _define_max_pool(_rank, _maxima)


@overload("avg_pool1d")
def avg_pool1d(
    self: Value,
    kernel_size: IntOrInts,
    stride: IntOrInts = (),
    padding: IntOrInts = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Value:
    """The mean of each window."""
    kernel, steps = (
        spread(kernel_size, 1, "kernel_size"),
        spread(stride or kernel_size, 1, "stride"),
    )
    windows = (1, *kernel), (1, *steps), (0, *spread(padding, 1, "padding")), ceil_mode
    rows = avg_pool2d(ms.expand_dims(self, -2), *windows, count_include_pad)
    return ms.select_ext(rows, -2, 0)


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
    window = kernel_size, stride or kernel_size, padding
    options, images = (ceil_mode, count_include_pad, divisor_override), _images(self, 2)
    if is_exact(self):
        means = _means_3d(ms.expand_dims(images, 2), *_with_depth(*window), *options)
        return unbatched(ms.select_ext(means, 2, 0), self)
    return unbatched(ms.avg_pool2d(images, *window, *options), self)


@overload("avg_pool3d")
def avg_pool3d(
    self: Real,
    kernel_size: IntOrInts,
    stride: IntOrInts = (),
    padding: IntOrInts = (0, 0, 0),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    """The mean of each window. What overhangs the padding never counts."""
    volumes, kernel = _images(self, 3), spread(kernel_size, 3, "kernel_size")
    require(
        all(kernel[at] <= volumes.shape[2 + at] for at in range(3)),
        f"'kernel_size' {kernel_size} does not fit shape {self.shape}",
    )
    options = ceil_mode, count_include_pad, divisor_override
    means = _means_3d(widened(volumes), kernel_size, stride, padding, *options)
    return unbatched(rounded_like(means, self), self)


def _means_3d(
    volumes: Value,
    kernel_size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Value:
    require_divisor(divisor_override)
    window = kernel_size, stride, padding, (1,)
    kernel, steps, margins, _, reach = _geometry(volumes, *window, ceil_mode)
    sums = window_sums(padded(volumes, margins, reach), kernel, None, steps)
    if divisor_override is None:
        ones = ms.new_ones(sums, (1, 1, *volumes.shape[2:]))
        counted = padded(ones, margins, margins, 1 if count_include_pad else 0)
        counted = padded(counted, (0, 0, 0), [reach[at] - margins[at] for at in range(3)])
        divisors = window_sums(counted, kernel, None, steps)
    else:
        divisors = ms.fill_scalar((), divisor_override, sums.dtype)
    return ms.divmod(sums, divisors, "trunc") if is_exact(sums) else sums / divisors


def _counts(output_size: Ints, rank: int) -> Ints:
    for count in output_size:
        require(count >= 0, f"'output_size' must not be negative, got {output_size}")
    return tuple(spread(output_size, rank, "output_size"))


@overload("adaptive_avg_pool1d")
def adaptive_avg_pool1d(self: Value, output_size: IntOrInts) -> Value:
    """The means of as many windows as `output_size` says."""
    return ms.adaptive_avg_pool1d(self, _counts(output_size, 1)[0])


@overload("adaptive_avg_pool2d", "_adaptive_avg_pool2d")
def adaptive_avg_pool2d(self: Value, output_size: IntOrInts) -> Value:
    """The means of as many windows as `output_size` says."""
    return ms.adaptive_avg_pool2d_ext(self, _counts(output_size, 2))


@overload("adaptive_avg_pool3d", "_adaptive_avg_pool3d")
def adaptive_avg_pool3d(self: Floating, output_size: IntOrInts) -> Value:
    """The means of as many windows as `output_size` says."""
    counts = _counts(output_size, 3)
    means = _images(self, 3)
    for at in range(3):  # The operator of `ms` refuses an empty batch.
        means = resampled(means, 2 + at, even_cover(means.shape[2 + at], counts[at]))
    return unbatched(rounded_like(means, self), self)


def _adaptive_winners(best: Value, places: Value, axis: int, count: int) -> tuple[Value, Value]:
    """Along one axis. A short window reads its last element again."""
    reads, weights = even_cover(best.shape[axis], count)
    lasts = ms.reduce_max(ms.select(weights > 0, reads, 0), (1,), True)
    reads = ms.minimum(reads, lasts)
    shape = (*best.shape[:axis], *reads.shape, *best.shape[axis + 1 :])
    windows = ms.reshape(ms.index_select(best, axis, flat(reads)), shape)
    origins = ms.reshape(ms.index_select(places, axis, flat(reads)), shape)
    maxima = ms.reduce_max(windows, (axis + 1,), True)
    winners = ms.argmax_ext(
        ms.cast(ms.equal(windows, maxima) | is_nan(windows), "uint8"), axis + 1, True
    )
    return (
        ms.select_ext(ms.gather_d(windows, axis + 1, winners), axis + 1, 0),
        ms.select_ext(ms.gather_d(origins, axis + 1, winners), axis + 1, 0),
    )


def _define_adaptive_max_pool(rank: int) -> None:
    @overload(f"adaptive_max_pool{rank}d")
    def adaptive_max_pool(self: Real, output_size: IntOrInts) -> tuple[Value, Value]:
        """The maxima of as many windows as `output_size` says, and their flat indices."""
        counts = _counts(output_size, rank)
        best = _images(self, rank)
        places = _places(best)
        # The last axis goes first, so that of equal elements the first in row-major order wins.
        for at in reversed(range(rank)):
            best, places = _adaptive_winners(best, places, 2 + at, counts[at])
        return unbatched(best, self), unbatched(places, self)


for _rank in (1, 2, 3):
    _define_adaptive_max_pool(_rank)
