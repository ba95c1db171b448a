"""Sliding windows over the last dimensions of an array, for convolution and pooling."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np

from opdialect.libraries.ms.images.geometry import covered_size, spread, window_count, window_span
from opdialect.libraries.ms.kernels.arrays import Array, Ints, stretched, to_wide
from opdialect.runtime.numpy.sums import wide_sum

_SMALL_AREA = 32
"""So many terms add up accurately one after another, in float32."""

_FEW_ELEMENTS = 2048
"""Up to this many elements of windows, one NumPy call beats one for each place in the kernel."""


@dataclass(frozen=True, eq=False)
class Windows:
    """Each field has an entry for each spatial dimension."""

    sizes: Ints
    kernel: Ints
    stride: Ints
    dilation: Ints
    before: Ints
    """The padding in front. That behind is whatever the last window needs."""
    counts: Ints

    @cached_property
    def rank(self) -> int:
        return len(self.sizes)

    @cached_property
    def area(self) -> int:
        return prod(self.kernel)

    @cached_property
    def count(self) -> int:
        return prod(self.counts)

    @cached_property
    def _padded(self) -> Ints:
        spans = map(window_span, self.kernel, self.dilation)
        return tuple(
            max(covered_size(count, span, stride, 0), before + size)
            for count, span, stride, before, size in zip(
                self.counts, spans, self.stride, self.before, self.sizes, strict=True
            )
        )

    @cached_property
    def _interior(self) -> tuple[Any, ...]:
        ends = zip(self.before, self.sizes, strict=True)
        return (..., *(slice(before, before + size) for before, size in ends))

    @cached_property
    def _steps(self) -> Ints:
        """In elements of a padded image, along the kernel and then from window to window."""
        rows = [prod(self._padded[axis + 1 :]) for axis in range(self.rank)]
        # Where there is no second element the step is unused, and may be too large to hold.
        steps = zip(rows * 2, self.dilation + self.stride, self.kernel + self.counts, strict=True)
        return tuple(row * step if size > 1 else 0 for row, step, size in steps)

    def _view(self, padded: Array) -> Array:
        """The windows of a contiguous array."""
        shape = padded.shape[: -self.rank] + self.kernel + self.counts
        if not padded.size:
            return np.empty(shape, padded.dtype)
        strides = (*padded.strides[: -self.rank], *[step * padded.itemsize for step in self._steps])
        return np.ndarray(shape, padded.dtype, padded, 0, strides)

    def unfold(self, array: Array, fill: float = 0) -> Array:
        """The windows with shape (..., *kernel, *counts). They may share `array`'s memory."""
        if self._padded == self.sizes:
            return self._view(np.ascontiguousarray(array))
        shape = array.shape[: -self.rank] + self._padded
        padded = np.full(shape, fill, array.dtype) if fill else np.zeros(shape, array.dtype)
        padded[self._interior] = array
        return self._view(padded)

    def fold(self, windows: Array) -> Array:
        """The transpose of `unfold`. `windows` may broadcast along the kernel's dimensions.

        Whichever way it takes, each element adds its terms in the order of the kernel.
        """
        lead, dtype = windows.shape[: -2 * self.rank], windows.dtype
        if self.area > _SMALL_AREA:
            windows = to_wide(windows)
        padded = np.zeros(lead + self._padded, windows.dtype)
        targets = self._view(padded)
        if targets.size < _FEW_ELEMENTS:
            terms = np.empty(targets.shape, windows.dtype)
            terms[...] = windows
            np.add.at(padded.ravel(), self._places(lead), terms.ravel())
        else:
            windows = stretched(windows, targets.shape)
            # One offset of all windows never overlaps itself, and neither does one window.
            for part in self._offsets() if self.area <= self.count else self._last_to_first():
                target = targets[part]
                np.add(target, windows[part], target)
        return np.ascontiguousarray(padded[self._interior], dtype)

    @lru_cache(maxsize=64)  # noqa: B019  `windows_of` keeps the instances anyway.
    def _places(self, lead: Ints) -> Array:
        """The flat index, among padded images, of each element that `unfold` gives."""
        shape = lead + self._padded
        return self._view(np.arange(prod(shape)).reshape(shape)).ravel()

    def _offsets(self) -> Iterator[tuple[Any, ...]]:
        """For each place in the kernel, the index that picks it from all unfolded windows."""
        every = (slice(None),) * self.rank
        return ((..., *offset, *every) for offset in product(*map(range, self.kernel)))

    def _last_to_first(self) -> Iterator[tuple[Any, ...]]:
        """For each window, the index that picks it from all unfolded windows."""
        backwards = [range(count)[::-1] for count in self.counts]
        return ((..., *window) for window in product(*backwards))

    def sums(self, array: Array) -> Array:
        """The sum of each window of a float array, in float64."""
        windows = self.unfold(array)
        if self.area > _SMALL_AREA:
            return wide_sum(windows, tuple(range(-2 * self.rank, -self.rank)))
        # NumPy's own reduction would run its inner loop along the short rows of the kernel.
        first, *others = self._offsets()
        total = windows[first].astype(np.float64)
        for offset in others:
            total += windows[offset]
        return total

    def positions(self) -> Array:
        """The flat index of each element of each window, or -1 in the padding: (area, count)."""
        flat = np.arange(prod(self.sizes)).reshape(self.sizes)
        return self.unfold(flat, -1).reshape(self.area, self.count)


@lru_cache(maxsize=512)
def windows_of(
    sizes: Ints,
    kernel: Ints,
    stride: Ints | None,
    padding: Ints | str,
    dilation: Ints = (1,),
    ceil_mode: bool = False,
) -> Windows:
    """From an operator's arguments. Without a `stride`, windows lie side by side."""
    rank = len(sizes)
    kernel, stride, dilation = (
        tuple(spread(values, rank, "")) for values in (kernel, stride or kernel, dilation)
    )
    spans = list(map(window_span, kernel, dilation))
    if isinstance(padding, str) and padding.lower() == "same":
        before = tuple((span - 1) // 2 for span in spans)
        return Windows(sizes, kernel, stride, dilation, before, sizes)
    before = tuple(spread((0,) if isinstance(padding, str) else padding, rank, ""))
    counts = tuple(map(window_count, sizes, spans, stride, before, [ceil_mode] * rank))
    return Windows(sizes, kernel, stride, dilation, before, counts)
