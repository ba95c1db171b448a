"""Resizing images by interpolation, and reading them at the points of a grid.

A scale tells how far apart the new elements lie. Without one, the ratio of the sizes does.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from opdialect.api import require
from opdialect.libraries.aten.base import Floating, Ints, Value, ms, overload
from opdialect.libraries.common.grids import affine_points, sampled_at
from opdialect.libraries.common.interpolation import blended
from opdialect.libraries.ms.bodies import floated, positions, rounded_like
from opdialect.libraries.ms.images.geometry import CUBIC_SHARPNESS
from opdialect.libraries.ms.rules import require_filled, require_type
from opdialect.model.dtypes import FLOATS

Scales: TypeAlias = tuple[float, ...]
"""One for each spatial dimension, of which 0 stands for none."""

_ANTIALIASING_SHARPNESS = -0.5
_DENOMINATOR = 64


def _step(size: int, count: int, scale: float) -> float:
    return 1 / scale if scale > 0 else size / count


def _nearest(image: Value, axis: int, count: int, scale: float, method: str) -> Value:
    step = ms.fill_scalar((), _step(image.shape[axis], count, scale), "float32")
    places = ms.cast(positions(count), "float32") + (0.5 if method == "nearest_exact" else 0.0)
    sources = ms.minimum(ms.cast(places * step, "int64"), image.shape[axis] - 1)
    return ms.index_select(image, axis, sources)


def _interpolated(
    image: Value, axis: int, count: int, scale: float, align_corners: bool, method: str
) -> Value:
    size, places = image.shape[axis], ms.arange(0, count, 1, image.dtype)
    step = (size - 1) / max(count - 1, 1) if align_corners else _step(size, count, scale)
    mode = "cubic" if method in ("cubic", "smooth_cubic") else "linear"
    if method in ("smooth_linear", "smooth_cubic"):
        sources, stretch = (places + 0.5) * step - 0.5, max(step, 1.0)
        return blended(image, axis, sources, mode, _ANTIALIASING_SHARPNESS, stretch, 1)
    sources = places * step if align_corners else (places + 0.5) * step - 0.5
    return blended(image, axis, sources, mode, CUBIC_SHARPNESS, 1.0, 0)


def _require_resizable(images: Value, sizes: Ints, rank: int) -> None:
    require(images.ndim == rank + 2, f"the input must have rank {rank + 2}, got {images.shape}")
    require(len(sizes) == rank, f"'output_size' must have {rank} values, got {sizes}")
    require_filled(images, rank + 1, "input")
    for size in sizes:
        require(size > 0, f"the new sizes must be positive, got {sizes}")


def _resized(images: Value, sizes: Ints, scales: Scales, align_corners: bool, method: str) -> Value:
    """For what `ms` lacks: other methods, and sizes together with scales."""
    _require_resizable(images, sizes, len(scales))
    is_nearest = method in ("nearest", "nearest_exact")
    require(is_nearest or images.dtype in FLOATS, f"it cannot interpolate {images.dtype}")
    result = images if is_nearest else floated(images)
    for at, scale in enumerate(scales):
        if is_nearest:
            result = _nearest(result, 2 + at, sizes[at], scale, method)
        else:
            result = _interpolated(result, 2 + at, sizes[at], scale, align_corners, method)
    return rounded_like(result, images)


def _scaled_size(size: int, scale: float) -> int:
    """The usual scales are applied in integers, which keeps a symbolic size a formula."""
    numerator = scale * _DENOMINATOR
    if numerator == math.floor(numerator):
        return size * int(numerator) // _DENOMINATOR
    return int(size * scale)


def _sizes_and_scales(
    images: Value, sizes: Ints | None, scales: Scales | None, rank: int
) -> tuple[Ints, Scales]:
    require((sizes is None) != (scales is None), "give either 'output_size' or 'scale_factors'")
    if sizes is not None:
        return sizes, (0.0,) * rank
    given = scales or ()
    require(len(given) == rank, f"'scale_factors' must have {rank} values, got {given}")
    require(images.ndim == rank + 2, f"the input must have rank {rank + 2}, got {images.shape}")
    return tuple([_scaled_size(images.shape[2 + at], given[at]) for at in range(rank)]), given


def _or_zero(scale: float | None) -> float:
    return 0.0 if scale is None else scale


def _resizer(method: str, twin: Callable[..., Any] | None) -> Callable[..., Any]:
    """`twin` is the operator of `ms`, which serves where the scales are the ratios of the sizes."""

    def in_general(images: Value, sizes: Ints, scales: Scales, align_corners: bool) -> Value:
        return _resized(images, sizes, scales, align_corners, method)

    if twin is None:
        return in_general

    def by_nearest(images: Value, sizes: Ints, align_corners: bool) -> Value:
        return twin(images, sizes)

    def by_blending(images: Value, sizes: Ints, align_corners: bool) -> Value:
        return twin(images, sizes, None, align_corners)

    by_sizes = by_nearest if method == "nearest" else by_blending

    def resize(images: Value, sizes: Ints, scales: Scales, align_corners: bool) -> Value:
        _require_resizable(images, sizes, len(scales))
        are_ratios = all(
            scale == 0 or (scale == int(scale) and sizes[at] == images.shape[2 + at] * int(scale))
            for at, scale in enumerate(scales)
        )
        if align_corners or are_ratios:
            return by_sizes(images, sizes, align_corners)
        return in_general(images, sizes, scales, align_corners)

    return resize


def _define_nearest(name: str, rank: int, resize: Callable[..., Any]) -> None:
    @overload(f"{name}.vec")
    def by_list(input: Value, output_size: Ints | None, scale_factors: Scales | None) -> Value:
        """Resizes images by repeating or dropping elements."""
        return resize(input, *_sizes_and_scales(input, output_size, scale_factors, rank), False)

    def in_1d(self: Value, output_size: Ints, scales: float | None = None) -> Value:
        return resize(self, output_size, (_or_zero(scales),), False)

    def in_2d(
        self: Value, output_size: Ints, scales_h: float | None = None, scales_w: float | None = None
    ) -> Value:
        return resize(self, output_size, (_or_zero(scales_h), _or_zero(scales_w)), False)

    def in_3d(
        self: Value,
        output_size: Ints,
        scales_d: float | None = None,
        scales_h: float | None = None,
        scales_w: float | None = None,
    ) -> Value:
        scales = _or_zero(scales_d), _or_zero(scales_h), _or_zero(scales_w)
        return resize(self, output_size, scales, False)

    overload(name, doc=by_list.__doc__)((in_1d, in_2d, in_3d)[rank - 1])


def _define_interpolation(name: str, rank: int, resize: Callable[..., Any]) -> None:
    @overload(f"{name}.vec")
    def by_list(
        input: Floating, output_size: Ints | None, align_corners: bool, scale_factors: Scales | None
    ) -> Value:
        """Resizes images by interpolation."""
        sizes, scales = _sizes_and_scales(input, output_size, scale_factors, rank)
        return resize(input, sizes, scales, align_corners)

    def in_1d(
        self: Floating, output_size: Ints, align_corners: bool, scales: float | None = None
    ) -> Value:
        return resize(self, output_size, (_or_zero(scales),), align_corners)

    def in_2d(
        self: Floating,
        output_size: Ints,
        align_corners: bool,
        scales_h: float | None = None,
        scales_w: float | None = None,
    ) -> Value:
        return resize(self, output_size, (_or_zero(scales_h), _or_zero(scales_w)), align_corners)

    def in_3d(
        self: Floating,
        output_size: Ints,
        align_corners: bool,
        scales_d: float | None = None,
        scales_h: float | None = None,
        scales_w: float | None = None,
    ) -> Value:
        scales = _or_zero(scales_d), _or_zero(scales_h), _or_zero(scales_w)
        return resize(self, output_size, scales, align_corners)

    overload(name, doc=by_list.__doc__)((in_1d, in_2d, in_3d)[rank - 1])


for _rank, _linear in enumerate(("linear1d", "bilinear2d", "trilinear3d"), 1):
    _name = f"upsample_nearest{_rank}d"
    _define_nearest(_name, _rank, _resizer("nearest", getattr(ms, _name)))
    _define_nearest(f"_upsample_nearest_exact{_rank}d", _rank, _resizer("nearest_exact", None))
    _name = f"upsample_{_linear}"
    _define_interpolation(_name, _rank, _resizer("linear", getattr(ms, _name)))
_define_interpolation("upsample_bicubic2d", 2, _resizer("cubic", ms.upsample_bicubic2d))
_define_interpolation("_upsample_bilinear2d_aa", 2, _resizer("smooth_linear", None))
_define_interpolation("_upsample_bicubic2d_aa", 2, _resizer("smooth_cubic", None))

_MODES = ("bilinear", "nearest", "bicubic")
_PADDINGS = ("zeros", "border", "reflection")


@overload("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def grid_sampler(
    input: Floating, grid: Floating, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Value:
    """Reads images at the points of `grid`, whose coordinates, x first, run from -1 to 1.

    The modes count through bilinear, nearest and bicubic, and zeros, border and reflection.
    """
    require(input.ndim in (4, 5), f"'input' must have rank 4 or 5, got {input.shape}")
    require(0 <= interpolation_mode < 7 - input.ndim, f"there is no mode {interpolation_mode}")
    require(0 <= padding_mode < 3, f"there is no padding {padding_mode}")
    mode, padding = _MODES[interpolation_mode], _PADDINGS[padding_mode]
    if mode == "bicubic":
        require_type(grid, (input.shape[0], grid.shape[1], grid.shape[2], 2), input.dtype, "grid")
        return sampled_at(input, grid, int(align_corners), mode, padding)
    if input.ndim == 4:
        return ms.grid_sampler_2d(input, grid, mode, padding, align_corners)
    return ms.grid_sampler_3d(input, grid, mode, padding, align_corners)


@overload("affine_grid_generator")
def affine_grid(theta: Floating, size: Ints, align_corners: bool) -> Value:
    """The grid with which `grid_sampler` applies an affine map to images of the shape `size`."""
    return affine_points(theta, size, int(align_corners))
