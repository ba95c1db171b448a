"""Reading images at the points of a grid, and making such a grid."""

from opdialect.api import require
from opdialect.libraries.common.base import Ints, Value, ms
from opdialect.libraries.common.interpolation import blendable, interpolated, reflected
from opdialect.libraries.ms.bodies import along, as_dtype, floated, positions, rounded_like
from opdialect.libraries.ms.rules import require_shape


def sampled_at(
    images: Value,
    grid: Value,
    align_corners: int,
    mode: str,
    padding_mode: str,
) -> Value:
    """A point's coordinates run from -1 to 1, and that of the last axis comes first."""
    method = "linear" if mode == "bilinear" else "cubic" if mode == "bicubic" else mode
    padding: str = padding_mode
    if padding_mode == "reflection":
        padding = "mirror_centres" if align_corners else "mirror_edges"
    points = as_dtype(grid, "float64") if images.dtype == "float64" else floated(grid)
    coordinates: list[Value] = []
    for at, size in enumerate(images.shape[2:]):
        doubled = ms.select_ext(points, -1, -1 - at) + 1
        coordinate = doubled / 2 * (size - 1) if align_corners else (doubled * size - 1) / 2
        if method == "nearest" and padding_mode == "reflection":
            # A tie is rounded after the reflection.
            coordinate = reflected(coordinate, size, padding)
        coordinates.append(coordinate)
    image = along(positions(images.shape[0]), 0, grid.ndim - 1)
    samples = interpolated(blendable(images), image, coordinates, method, padding)
    return rounded_like(
        ms.transpose(samples, (0, images.ndim - 1, *range(1, images.ndim - 1))), images
    )


def affine_points(theta: Value, size: Ints, align_corners: int) -> Value:
    require(len(size) in (4, 5), f"'size' must have 4 or 5 values, got {size}")
    batch, _, *sizes = size
    rank = len(sizes)
    require_shape(theta, (batch, rank, rank + 1), "theta")
    columns = ms.reshape(floated(theta), (batch, *[1] * rank, rank, rank + 1))
    grid = ms.select_ext(columns, -1, rank)
    for at, count in enumerate(sizes):
        steps = ms.arange(0, count, 1, columns.dtype)
        line = 2 * steps / max(count - 1, 1) if align_corners else (2 * steps + 1) / max(count, 1)
        grid = grid + along(line - 1, at, rank + 1) * ms.select_ext(columns, -1, rank - 1 - at)
    return rounded_like(grid, theta)
