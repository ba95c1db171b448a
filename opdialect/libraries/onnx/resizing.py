"""Resizing, one axis after another."""

import math
from typing import Literal, TypeAlias

from opdialect.api import Tensor, require
from opdialect.libraries.common.interpolation import (
    as_index,
    blendable,
    blended,
    is_outside,
)
from opdialect.libraries.ms.bodies import (
    along,
    as_dtype,
    is_exact,
)
from opdialect.libraries.ms.creation.limits import HIGHEST_WHOLE, LOWEST_WHOLE
from opdialect.libraries.ms.rules import require_shape
from opdialect.libraries.onnx.base import Floats, Ints, Value, body, ms, rule
from opdialect.libraries.onnx.padding import chosen_axes

Transformation: TypeAlias = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
Rounding: TypeAlias = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]

_DENOMINATOR = 64
"""A scale that is a multiple of one over this is applied in integers, which keeps a formula."""

_SPLITTER = 2.0**29 + 1
"""Veltkamp's constant, which rounds a float64 to the 24 bits of a float32."""


def _scaled_size(size: int, scale: float) -> int:
    """The product is a float32, as the scale is. So 0.7, which is stored as less, makes 10 a 7."""
    require(scale > 0 and math.isfinite(scale), f"'scales' must be positive, got {scale}")
    if scale == int(scale):
        return size * int(scale)
    numerator = scale * _DENOMINATOR
    if numerator == int(numerator):
        return size * int(numerator) // _DENOMINATOR
    product = size * scale
    split = product * _SPLITTER
    return int(split - (split - product))


def _common_scale(old: list[int], sizes: Ints, policy: str) -> float:
    ratios = [new / size for new, size in zip(sizes, old, strict=True)]
    return min(ratios) if policy == "not_larger" else max(ratios)


def _new_sizes(old: list[int], scales: Floats | None, sizes: Ints | None, policy: str) -> list[int]:
    count = len(old)
    if not sizes:
        factors = scales or ()
        require(len(factors) == count, f"'scales' needs {count} values, got {factors}")
        return [_scaled_size(old[at], factors[at]) for at in range(count)]
    require(not scales, "give either 'scales' or 'sizes'")
    require(len(sizes) == count, f"'sizes' needs {count} values, got {sizes}")
    if policy == "stretch":
        return list(sizes)
    scale = _common_scale(old, sizes, policy)
    return [int(size * scale + 0.5) for size in old]


@body("Resize", since=11)
def resize(
    X: Value,
    roi: Value | None,
    scales: Floats | None,
    sizes: Ints | None,
    coordinate_transformation_mode: Transformation,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    mode: Literal["nearest", "linear", "cubic"],
    nearest_mode: Rounding,
    antialias: int = 0,
    axes: Ints | None = None,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
) -> Value:
    chosen = chosen_axes(axes, X.ndim)
    old = [X.shape[axis] for axis in chosen]
    new = _new_sizes(old, scales, sizes, keep_aspect_ratio_policy)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    precision = "float64" if X.dtype == "float64" else "float32"
    result = X if mode == "nearest" else blendable(X)
    is_extrapolated = ms.zeros((), "bool")
    for at, axis in enumerate(chosen):
        size, count = old[at], new[at]
        require(size > 0 or count == 0, f"an empty axis of {X.shape} cannot be resized to {count}")
        # Where `sizes` are kept as they are, the unrounded length is the size itself.
        scale, length = count / max(size, 1), float(count)
        if scales:
            scale, length = scales[at], size * scales[at]
        elif sizes is not None and keep_aspect_ratio_policy != "stretch":
            scale = _common_scale(old, sizes, keep_aspect_ratio_policy)
            length = size * scale
        if count == 0:
            result = ms.narrow(result, axis, 0, 0)
        elif scale != 1 or crops:
            places = ms.arange(0, count, 1, precision)
            if crops and roi is not None:
                require_shape(roi, (2 * len(chosen),), "roi")
                bounds = as_dtype(roi, precision)
                sources = _cropped(places, size, bounds[at], bounds[len(chosen) + at])
                is_extrapolated = is_extrapolated | along(is_outside(sources, size), axis, X.ndim)
            else:
                sources = _sources(places, size, scale, length, coordinate_transformation_mode)
            if mode == "nearest":
                nearest = as_index(_rounded(sources, nearest_mode), size)
                result = ms.index_select(result, axis, nearest)
            else:
                stretch = max(1 / scale, 1.0) if antialias else 1.0
                result = blended(
                    result, axis, sources, mode, cubic_coeff_a, stretch, exclude_outside
                )
    if crops:
        result = ms.masked_fill(result, is_extrapolated, extrapolation_value)
    if is_exact(X) and mode != "nearest":
        return _saturated(result, X.dtype)
    return as_dtype(result, X.dtype)


@rule("Resize")
def _(
    X: Tensor,
    scales: Floats | None,
    sizes: Ints | None,
    axes: Ints | None,
    keep_aspect_ratio_policy: str,
) -> Tensor:
    chosen = chosen_axes(axes, X.ndim)
    new = _new_sizes([X.shape[axis] for axis in chosen], scales, sizes, keep_aspect_ratio_policy)
    shape = list(X.shape)
    for at, axis in enumerate(chosen):
        shape[axis] = new[at]
    return Tensor(shape, X.dtype)


@body("Upsample", since=7)
def upsample(X: Value, scales: Floats, mode: Literal["nearest", "linear"]) -> Value:
    return resize(X, None, scales, None, "asymmetric", 0.0, 0, 0.0, mode, "floor")


@rule("Upsample")
def _(X: Tensor, scales: Floats) -> Tensor:
    return Tensor(_new_sizes(list(X.shape), scales, None, "stretch"), X.dtype)


def _sources(places: Value, size: int, scale: float, length: float, transformation: str) -> Value:
    """Where the new elements lie on the old axis. `length` is their count before rounding."""
    if transformation == "asymmetric":
        return places / scale
    if transformation == "tf_half_pixel_for_nn":
        return (places + 0.5) / scale
    if transformation in ("align_corners", "tf_crop_and_resize"):
        return places * (size - 1) / max(places.size - 1, 1)
    if transformation == "pytorch_half_pixel" and places.size == 1:
        return places
    centres = (places + 0.5) / scale - 0.5
    if transformation == "half_pixel_symmetric":
        return centres + size / 2 * (1 - places.size / length)
    return centres


def _cropped(places: Value, size: int, start: Value, end: Value) -> Value:
    """Spreads the new elements from `start` to `end`, which are fractions of the old axis."""
    if places.size == 1:
        return places + (start + end) * 0.5 * (size - 1)
    return start * (size - 1) + places * (end - start) * (size - 1) / (places.size - 1)


def _rounded(sources: Value, rounding: str) -> Value:
    if rounding == "round_prefer_floor":
        return ms.ceil(sources - 0.5)
    if rounding == "round_prefer_ceil":
        return ms.floor(sources + 0.5)
    return ms.floor(sources) if rounding == "floor" else ms.ceil(sources)


def _saturated(image: Value, dtype: str) -> Value:
    """Rounds to an integer dtype. Cubic interpolation can overshoot its range."""
    bounded = ms.clamp_scalar(image, LOWEST_WHOLE[dtype], HIGHEST_WHOLE[dtype])
    return ms.cast(ms.round(bounded), dtype)
