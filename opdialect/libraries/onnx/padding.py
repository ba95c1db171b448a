"""Operators that add elements at the ends of axes, or take them away."""

from typing import Literal

from opdialect.api import Tensor, require
from opdialect.libraries.common.windows import padded, padding_sources
from opdialect.libraries.ms.rules import axes_of
from opdialect.libraries.onnx.base import Ints, Value, body, ms, rule


def chosen_axes(axes: Ints | None, rank: int) -> list[int]:
    return list(range(rank)) if axes is None else axes_of(axes, rank, "axes")


def _amounts(rank: int, pads: Ints, axes: Ints | None) -> tuple[list[int], list[int]]:
    """What goes before and after each axis, also those that `axes` leaves out."""
    chosen = chosen_axes(axes, rank)
    count = len(chosen)
    require(len(pads) == 2 * count, f"'pads' must have {2 * count} values, got {pads}")
    before, after = [0] * rank, [0] * rank
    for at, axis in enumerate(chosen):
        before[axis], after[axis] = pads[at], pads[count + at]
    return before, after


@body("Pad", since=11)
def pad(
    data: Value,
    pads: Ints,
    constant_value: Value | None,
    mode: Literal["constant", "reflect", "edge", "wrap"],
    axes: Ints | None = None,
) -> Value:
    before, after = _amounts(data.ndim, pads, axes)
    if mode != "constant":
        for axis in range(data.ndim):
            if before[axis] != 0 or after[axis] != 0:
                sources = padding_sources(data.shape[axis], before[axis], after[axis], mode)
                data = ms.index_select(data, axis, sources)
        return data
    result = padded(data, before, after)
    if constant_value is None:
        return result
    is_data = padded(ms.ones_like_ext(data, "bool"), before, after)
    return ms.select(is_data, result, ms.reshape(constant_value, ()))


@rule("Pad")
def _(data: Tensor, pads: Ints, axes: Ints | None) -> Tensor:
    before, after = _amounts(data.ndim, pads, axes)
    sizes = [size + before[axis] + after[axis] for axis, size in enumerate(data.shape)]
    for size in sizes:
        require(size >= 0, f"'pads' {pads} remove more than there is of shape {data.shape}")
    return Tensor(sizes, data.dtype)


@body("CenterCropPad")
def center_crop_pad(input_data: Value, shape: Ints, axes: Ints | None) -> Value:
    chosen = chosen_axes(axes, input_data.ndim)
    require(len(shape) == len(chosen), f"'shape' must have {len(chosen)} values, got {shape}")
    before, after = [0] * input_data.ndim, [0] * input_data.ndim
    for axis, size in zip(chosen, shape, strict=True):
        growth = size - input_data.shape[axis]
        # An odd element is added, or taken away, at the far end.
        before[axis] = max(growth, 0) // 2 - max(-growth, 0) // 2
        after[axis] = growth - before[axis]
    return padded(input_data, before, after)
