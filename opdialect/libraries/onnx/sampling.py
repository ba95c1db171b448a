"""Operators that read images at the points of a grid, or make such a grid."""

from typing import Literal

from opdialect.api import Tensor, require
from opdialect.libraries.common.grids import affine_points, sampled_at
from opdialect.libraries.ms.rules import require_shape
from opdialect.libraries.onnx.base import Ints, Value, body, rule
from opdialect.libraries.onnx.windows import spatial_sizes


@body("GridSample")
def grid_sample(
    X: Value,
    grid: Value,
    align_corners: int,
    mode: Literal["linear", "nearest", "cubic", "bilinear", "bicubic"],
    padding_mode: Literal["zeros", "border", "reflection"],
) -> Value:
    return sampled_at(X, grid, align_corners, mode, padding_mode)


@rule("GridSample")
def _(X: Tensor, grid: Tensor) -> Tensor:
    rank = len(spatial_sizes(X))
    require(grid.ndim == X.ndim, f"'grid' must have rank {X.ndim}, got {grid.shape}")
    require_shape(grid, (X.shape[0], *grid.shape[1:-1], rank), "grid")
    return Tensor((*X.shape[:2], *grid.shape[1:-1]), X.dtype)


@body("AffineGrid")
def affine_grid(theta: Value, size: Ints, align_corners: int) -> Value:
    return affine_points(theta, size, align_corners)
