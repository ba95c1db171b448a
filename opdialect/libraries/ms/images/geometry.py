"""The geometry of sliding windows, for shape rules, bodies and kernels alike."""

from opdialect.model.vocabulary import require

CUBIC_SHARPNESS = -0.75
"""The parameter of the cubic convolution with which images are resized."""


def spread(values: tuple[int, ...], count: int, name: str) -> list[int]:
    """One value for each of `count` dimensions, given either that many or one for all."""
    given = len(values)
    require(given == 1 or count > 1, f"'{name}' must have one value, got {values}")
    require(given == 1 or given == count, f"'{name}' must have 1 or {count} values, got {values}")
    return [values[axis % given] for axis in range(count)]


def window_span(kernel: int, dilation: int) -> int:
    return dilation * (kernel - 1) + 1


def window_count(size: int, span: int, stride: int, padding: int, ceil_mode: bool) -> int:
    """How many windows fit along a dimension that is padded at both ends.

    With `ceil_mode` the last may overhang, provided that it starts before the trailing padding.
    """
    room = size + 2 * padding - span
    if ceil_mode:
        return min(room + stride - 1, size + padding - 1) // stride + 1
    return room // stride + 1


def covered_size(count: int, span: int, stride: int, padding: int) -> int:
    """The least size along which `count` windows fit."""
    return (count - 1) * stride + span - 2 * padding


def mask_bytes(windows: int) -> int:
    """The length of a row of a pooling mask, as Ascend aligns it."""
    return ((windows + 15) // 16 + 1) * 32


def scaled_size(size: int, scale: float) -> int:
    return int(size * scale)
