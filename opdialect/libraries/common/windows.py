"""Sums and maxima of sliding windows, taken one axis after another from strided slices.

An image has a batch, channels, and then its spatial axes.
"""

from collections.abc import Sequence

from opdialect.api import require
from opdialect.libraries.common.base import Ints, Value, ms
from opdialect.libraries.ms.bodies import is_nan, positions


def padded(tensor: Value, before: Sequence[int], after: Sequence[int], value: float = 0) -> Value:
    """Pads the last axes, with an amount for each in `before` and `after`. Negative ones crop."""
    pairs = [amount for at in reversed(range(len(before))) for amount in (before[at], after[at])]
    return ms.constant_pad_nd(tensor, pairs, value)


def padding_sources(size: int, before: int, after: int, mode: str) -> Value:
    """The element that each place of a padded axis copies. What is cropped is not copied."""
    first, kept = max(-before, 0), size + min(before, 0) + min(after, 0)
    require(kept > 0, f"'mode' {mode} needs an element to pad with")
    places = positions(size + before + after) - max(before, 0)
    if mode == "edge":
        return first + ms.clamp_scalar(places, 0, kept - 1)
    if mode == "wrap":
        return first + places % kept
    period = max(2 * (kept - 1), 1)
    return first + ms.minimum(places % period, -places % period)


def _taps(
    image: Value, at: int, kernel_shape: Ints, dilations: Ints | None, strides: Ints | None
) -> list[Value]:
    """For each place in the kernel along a spatial axis, that element of every window."""
    gap, step = dilations[at] if dilations else 1, strides[at] if strides else 1
    starts = image.shape[2 + at] - gap * (kernel_shape[at] - 1)
    return [
        ms.slice_ext(image, 2 + at, place * gap, place * gap + starts, step)
        for place in range(kernel_shape[at])
    ]


def window_sums(
    image: Value, kernel_shape: Ints, dilations: Ints | None, strides: Ints | None
) -> Value:
    for at in range(len(kernel_shape)):
        image, *others = _taps(image, at, kernel_shape, dilations, strides)
        for other in others:
            image = image + other
    return image


def window_maxima(
    image: Value, kernel_shape: Ints, dilations: Ints | None, strides: Ints | None
) -> Value:
    for at in range(len(kernel_shape)):
        image, *others = _taps(image, at, kernel_shape, dilations, strides)
        for other in others:
            image = ms.maximum(image, other)
    return image


def window_winners(
    best: Value, places: Value, kernel_shape: Ints, dilations: Ints | None, strides: Ints | None
) -> tuple[Value, Value]:
    """The maxima, and what `places` holds for each. A negative place marks padding."""
    # The last axis goes first, so that of equal elements the first in row-major order wins.
    for at in reversed(range(len(kernel_shape))):
        best, *others = _taps(best, at, kernel_shape, dilations, strides)
        places, *other_places = _taps(places, at, kernel_shape, dilations, strides)
        for other, place in zip(others, other_places, strict=True):
            wins = (other > best) | is_nan(other) | (places < 0)
            best, places = ms.select(wins, other, best), ms.select(wins, place, places)
    return best, places
