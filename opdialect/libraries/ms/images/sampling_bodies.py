"""Resizing as taps along each dimension, and grid sampling as a gather of each cell's corners."""

import math
from typing import TypeAlias

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import is_nan, positions, rounded_like, sums_at
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.images.geometry import CUBIC_SHARPNESS, scaled_size
from opdialect.libraries.ms.images.taps import Taps, column, resampled, unresampled

Scales: TypeAlias = tuple[float, ...] | None


def _resized(
    shape: Ints, axis: int, output_size: Value, scales: Scales
) -> tuple[int, float | None]:
    """The result's size along an axis, and the scale if the call gives one."""
    if scales is None:
        return output_size[axis - 2], None
    return scaled_size(shape[axis], scales[axis - 2]), scales[axis - 2]


def _nearest(size: int, count: int, scale: float | None) -> Value:
    """The position that each element of the result copies."""
    step = size / count if scale is None else 1 / scale
    step = 1.0 if count == size else 0.5 if count == 2 * size else step
    # In float32, so that a position on the edge of two elements falls as it does in MindSpore.
    places = op.cast(positions(count), "float32") * op.cast(step, "float32")
    return op.minimum(op.cast(places, "int64"), size - 1)


def _repeated(x: Value, output_size: Ints | None, scales: Scales) -> Value:
    resized = x
    for axis in range(2, x.ndim):
        index = _nearest(x.shape[axis], *_resized(x.shape, axis, output_size, scales))
        resized = op.index_select(resized, axis, index)
    return resized


def _unrepeated(dy: Value, input_size: Ints, output_size: Ints | None, scales: Scales) -> Value:
    sums = in_float64(dy)
    for axis in range(2, dy.ndim):
        size = input_size[axis]
        index = _nearest(size, *_resized(input_size, axis, output_size, scales))
        sums = sums_at(sums, axis, index, size)
    return rounded_like(sums, dy)


def _centres(size: int, count: int, scale: float | None, align_corners: bool) -> Value:
    """A column that tells where the centre of each element of the result lies in the input."""
    places = column(in_float64(positions(count)))
    if align_corners:
        return places * (size - 1) / max(count - 1, 1)
    factor = count / max(size, 1) if scale is None else scale
    # A division is never fused with the subtraction, so every engine finds the same centres.
    return (places + 0.5) / factor - 0.5


def _linear(size: int, count: int, scale: float | None, align_corners: bool) -> Taps:
    centres = _centres(size, count, None if count == size else scale, align_corners)
    centres = op.clamp_scalar(centres, 0, size - 1)
    places = op.floor(centres) + positions(2)
    return op.cast(places, "int64"), 1 - op.abs(places - centres)


def _cubic(size: int, count: int, scale: float | None, align_corners: bool) -> Taps:
    centres = _centres(size, count, scale, align_corners)
    places = op.floor(centres) + op.arange(-1, 3, 1)
    distance, a = op.abs(places - centres), CUBIC_SHARPNESS
    near = ((a + 2) * distance - (a + 3)) * op.square(distance) + 1
    far = a * (distance - 1) * op.square(distance - 2)
    return op.cast(places, "int64"), op.select(distance <= 1, near, far)


def _attach_interpolation(name: str, taps: Value) -> None:
    @getattr(op, name).body
    def _(x: Value, output_size: Ints | None, scales: Scales, align_corners: bool) -> Value:
        resized = x
        for axis in range(2, x.ndim):
            count, scale = _resized(x.shape, axis, output_size, scales)
            resized = resampled(resized, axis, taps(x.shape[axis], count, scale, align_corners))
        return rounded_like(resized, x)

    @getattr(op, f"{name}_grad").body
    def _(
        dy: Value, input_size: Ints, output_size: Ints | None, scales: Scales, align_corners: bool
    ) -> Value:
        sums = dy
        for axis in range(2, dy.ndim):
            size, (count, scale) = input_size[axis], _resized(input_size, axis, output_size, scales)
            sums = unresampled(sums, axis, taps(size, count, scale, align_corners), size)
        return rounded_like(sums, dy)


for _rank in (1, 2, 3):
    getattr(op, f"upsample_nearest{_rank}d").body(_repeated)
    getattr(op, f"upsample_nearest{_rank}d_grad").body(_unrepeated)
for _name in ("linear1d", "bilinear2d", "trilinear3d"):
    _attach_interpolation(f"upsample_{_name}", _linear)
_attach_interpolation("upsample_bicubic2d", _cubic)


def _in_pixels(coordinates: Value, size: int, padding: str, align_corners: bool) -> Value:
    """One dimension's coordinates, brought inside as `padding` says, and their slopes."""
    extent, edge = (size - 1, 0.0) if align_corners else (size, -0.5)
    pixels = (coordinates + 1) * (extent / 2) + edge
    slopes = op.full_like(pixels, extent / 2, "float64")
    if padding in ("reflection", "REFLECTION"):
        distance, lap = op.abs(pixels - edge), max(extent, 1)
        offsets, is_mirrored = distance % lap, distance // lap % 2 == 1
        slopes = op.select(is_mirrored != (pixels < edge), -slopes, slopes)
        pixels = op.select(is_mirrored, extent - offsets, offsets) + edge
    if padding not in ("zeros", "ZEROS"):
        slopes = op.select((pixels > 0) & (pixels < size - 1), slopes, 0)
        pixels = op.hardtanh(pixels, 0, size - 1)
    # Far enough outside to read nothing, and near enough to be an integer. NaNs go there too.
    return op.select(is_nan(pixels), -2, op.clamp_scalar(pixels, -2, size + 1)), slopes


def _corners(images: Value, grid: Value, options: Value, sloped_axis: int | None) -> Value:
    """The flat index and the weight of each corner of each cell: (samples, 1, corners, points).

    Everything outside an image is one more pixel after its last. With `sloped_axis`, the weights
    are differentiated by that dimension's coordinate.
    """
    mode, padding, align_corners = options
    samples, _, *sizes = images.shape
    rank, points, area = len(sizes), math.prod(grid.shape[1:-1]), math.prod(sizes)
    # A weight is the fraction of a coordinate, of which float32 keeps little in a wide image.
    coordinates = op.reshape(in_float64(grid), (samples, 1, 1, points, rank))
    is_nearest = mode in ("nearest", "NEAREST")
    corner_numbers = column(positions(1 if is_nearest else 2**rank))
    indices, weights = op.zeros((), "int64"), op.ones((), "float64")
    is_inside = op.ones((), "bool")
    for axis, size in enumerate(sizes):
        pixels, slopes = _in_pixels(coordinates[..., -1 - axis], size, padding, align_corners)
        is_far = corner_numbers // 2**axis % 2 == 1
        places = op.round(pixels) if is_nearest else op.floor(pixels) + is_far
        if axis == sloped_axis:
            weights = weights * op.select(is_far, slopes, -slopes)
        elif not is_nearest:
            weights = weights * op.select(is_far, pixels - (places - 1), (places + 1) - pixels)
        indices = indices * size + op.cast(places, "int64")
        is_inside = is_inside & (places >= 0) & (places < size)
    return op.select(is_inside, indices, area), weights


def _for_each_channel(indices: Value, channels: int) -> Value:
    """With the corners and points in one dimension."""
    samples, _, corners, points = indices.shape
    rows = op.reshape(indices, (samples, 1, corners * points))
    return op.broadcast_to(rows, (samples, channels, corners * points))


def _corner_values(images: Value, indices: Value) -> Value:
    samples, channels, *sizes = images.shape
    rows = op.constant_pad_nd(op.reshape(images, (samples, channels, math.prod(sizes))), (0, 1))
    values = op.gather_d(rows, 2, _for_each_channel(indices, channels))
    return op.reshape(values, (samples, channels, *indices.shape[2:]))


@op.grid_sampler_2d.body
@op.grid_sampler_3d.body
def _(
    input_x: Value, grid: Value, interpolation_mode: str, padding_mode: str, align_corners: bool
) -> Value:
    options = interpolation_mode, padding_mode, align_corners
    indices, weights = _corners(input_x, grid, options, None)
    sums = op.sum_ext(_corner_values(input_x, indices) * weights, (2,), False, input_x.dtype)
    return op.reshape(sums, (*input_x.shape[:2], *grid.shape[1:-1]))


def _image_gradient(dy: Value, images: Value, grid: Value, options: Value) -> Value:
    samples, channels, *sizes = images.shape
    indices, weights = _corners(images, grid, options, None)
    places = _for_each_channel(indices, channels)
    zeros = op.zeros((samples, channels, math.prod(sizes) + 1), "float64")
    sums = op.scatter_add_ext(zeros, 2, places, op.reshape(dy * weights, places.shape))
    return op.reshape(op.cast(sums[..., :-1], images.dtype), images.shape)


def _coordinate_gradient(dy: Value, images: Value, grid: Value, options: Value, axis: int) -> Value:
    indices, slopes = _corners(images, grid, options, axis)
    return op.sum_ext(_corner_values(images, indices) * dy * slopes, (1, 2), False, grid.dtype)


@op.grid_sampler_2d_grad.body
@op.grid_sampler_3d_grad.body
def _(
    grad: Value,
    input_x: Value,
    grid: Value,
    interpolation_mode: str,
    padding_mode: str,
    align_corners: bool,
    output_mask: Ints,
) -> tuple[Value, Value]:
    options = interpolation_mode, padding_mode, align_corners
    dy = op.reshape(in_float64(grad), (*grad.shape[:2], 1, math.prod(grad.shape[2:])))
    if output_mask[0]:
        dimages = _image_gradient(dy, input_x, grid, options)
    else:
        dimages = op.zeros_like_ext(input_x)
    if not output_mask[1] or interpolation_mode in ("nearest", "NEAREST"):
        return dimages, op.zeros_like_ext(grid)
    axes = reversed(range(grid.ndim - 2))
    slopes = [_coordinate_gradient(dy, input_x, grid, options, axis) for axis in axes]
    return dimages, op.reshape(op.stack_ext(slopes, -1), grid.shape)
