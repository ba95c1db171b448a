"""Kernels that resize images."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np

from opdialect.libraries.ms.images.geometry import CUBIC_SHARPNESS, scaled_size
from opdialect.libraries.ms.kernels import KERNELS
from opdialect.libraries.ms.kernels.arrays import Array, Ints
from opdialect.libraries.ms.kernels.resampling import AxisMap, Taps, picks, resample

Scales: TypeAlias = tuple[float, ...] | None
Method: TypeAlias = Callable[[int, int, float | None, bool], Taps]


@lru_cache(maxsize=64)
def _nearest(size: int, count: int, scale: float | None, _: bool) -> Taps:
    if count in (size, 2 * size):
        return picks(np.arange(count) // (count // size))
    # In float32, so that a position on the edge of two elements falls as it does in MindSpore.
    step = np.float32(1 / scale if scale else size / count)
    return picks(np.minimum((np.arange(count, dtype=np.float32) * step).astype(np.intp), size - 1))


def _centres(size: int, count: int, scale: float | None, align_corners: bool) -> Array:
    """Where the centre of each result element lies in the input."""
    if align_corners:
        return np.arange(count) * (size - 1) / max(count - 1, 1)
    return (np.arange(count) + 0.5) / (scale or count / size) - 0.5


def _linear(size: int, count: int, scale: float | None, align_corners: bool) -> Taps:
    if count == size:
        return picks(np.arange(size))
    centres = _centres(size, count, scale, align_corners).clip(0, size - 1)[:, None]
    positions = np.floor(centres) + np.arange(2)
    return positions.clip(0, size - 1).astype(np.intp), 1 - np.abs(positions - centres)


def _cubic(size: int, count: int, scale: float | None, align_corners: bool) -> Taps:
    centres = _centres(size, count, scale, align_corners)[:, None]
    positions = np.floor(centres) + np.arange(-1, 3)
    distance, a = np.abs(positions - centres), CUBIC_SHARPNESS
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return positions.clip(0, size - 1).astype(np.intp), np.where(distance <= 1, near, far)


def _maps(
    method: Method, shape: Ints, output_size: Ints | None, scales: Scales, align_corners: bool
) -> list[AxisMap]:
    if scales is None:
        steps = [(count, None) for count in output_size or ()]
    else:
        steps = zip(map(scaled_size, shape[2:], scales), scales, strict=True)
    return [
        (method, size, *step, align_corners) for size, step in zip(shape[2:], steps, strict=True)
    ]


def _repeat(x: Array, output_size: Ints | None, scales: Scales) -> Array:
    # The last dimension goes first: its elements are copied one by one, the others' in rows.
    maps = _maps(_nearest, x.shape, output_size, scales, False)
    for from_end, (taps, *arguments) in enumerate(reversed(maps), 1):
        positions, _ = taps(*arguments)
        x = x.take(positions[:, 0], -from_end, mode="clip")
    return x


def _resize(
    method: Method, x: Array, output_size: Ints | None, scales: Scales, align_corners: bool
) -> Array:
    return resample(x, _maps(method, x.shape, output_size, scales, align_corners))


def _unresize(
    method: Method,
    dy: Array,
    input_size: Ints,
    output_size: Ints | None,
    scales: Scales,
    align_corners: bool = False,
) -> Array:
    maps = _maps(method, input_size, output_size, scales, align_corners)
    return resample(dy, maps, transposed=True)


for _name, _method in {
    **dict.fromkeys(("nearest1d", "nearest2d", "nearest3d"), _nearest),
    **dict.fromkeys(("linear1d", "bilinear2d", "trilinear3d"), _linear),
    "bicubic2d": _cubic,
}.items():
    KERNELS[f"upsample_{_name}"] = _repeat if _method is _nearest else partial(_resize, _method)
    KERNELS[f"upsample_{_name}_grad"] = partial(_unresize, _method)
