"""Kernels that read images at the points of a grid.

Sampling is a sparse matrix, with a row for each point and a column for each pixel of the batch. One
more column stands for everything outside the images.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from opdialect.runtime.kernels import KERNELS
from opdialect.runtime.kernels.common import Array, Ints, as_dtype, widen


@dataclass(frozen=True)
class _Neighbours:
    """Along one dimension, the pixels that each point reads: arrays of (neighbours, points)."""

    positions: Array
    weights: Array
    slopes: Array
    """The derivatives of the weights by the grid's coordinate."""


def _pixel_coordinates(
    coordinates: Array, size: int, padding_mode: str, align_corners: bool
) -> tuple[Array, Array]:
    """Coordinates from -1 to 1 in pixels, brought inside as the mode says, with their slopes."""
    extent = size - 1 if align_corners else size
    pixels = ((coordinates + 1) * extent - (0 if align_corners else 1)) / 2
    slopes = np.full_like(pixels, extent / 2)
    if padding_mode == "reflection" and extent:
        edge = 0.0 if align_corners else -0.5
        laps, offsets = np.divmod(np.abs(pixels - edge), extent)
        is_mirrored = laps % 2 == 1
        slopes[is_mirrored != (pixels < edge)] *= -1
        pixels = np.where(is_mirrored, extent - offsets, offsets) + edge
    if padding_mode != "zeros":
        slopes *= (pixels > 0) & (pixels < size - 1)
        pixels = pixels.clip(0, size - 1)
    # Far enough outside to read nothing, near enough to be an integer. It also takes the NaNs.
    return np.fmin(np.fmax(pixels, -2), size + 1), slopes


def _neighbours(pixels: Array, slopes: Array, interpolation_mode: str) -> _Neighbours:
    if interpolation_mode == "nearest":
        ones = np.ones_like(pixels[None])
        return _Neighbours(np.rint(pixels[None]).astype(np.intp), ones, ones * 0)
    floor = np.floor(pixels)
    fraction = pixels - floor
    positions = floor.astype(np.intp) + np.arange(2)[:, None]
    return _Neighbours(positions, np.array((1 - fraction, fraction)), np.array((-slopes, slopes)))


class _Sampler:
    def __init__(self, images: Array, grid: Array, mode: str, padding: str, corners: bool) -> None:
        batch, channels, *sizes = images.shape
        self.outside = batch * prod(sizes)
        self.pixels = np.zeros((self.outside + 1, channels), widen(grid[:0]).dtype)
        self.pixels[:-1].reshape(batch, *sizes, channels)[...] = _channels_last(images)
        coordinates = widen(grid).reshape(-1, len(sizes)).T[::-1]
        self.dimensions = [
            _neighbours(*_pixel_coordinates(along, size, padding.lower(), corners), mode.lower())
            for along, size in zip(coordinates, sizes, strict=True)
        ]
        columns, is_inside = np.arange(batch).repeat(prod(grid.shape[1:-1])), True
        for size, dimension in zip(sizes, self.dimensions, strict=True):
            columns = columns[..., None, :] * size + dimension.positions
            fits = dimension.positions.view(np.uintp) < size
            is_inside = fits if is_inside is True else is_inside[..., None, :] & fits
        self.columns = _by_point(np.where(is_inside, columns, self.outside))

    def matrix(self, slope_along: int | None = None) -> Any:
        """The sampling matrix, or its derivative by one coordinate."""
        from scipy.sparse import csr_array

        weights, *others = (
            dimension.slopes if axis == slope_along else dimension.weights
            for axis, dimension in enumerate(self.dimensions)
        )
        for factor in others:
            weights = weights[..., None, :] * factor
        points, corners = self.columns.shape
        entries = _by_point(weights).ravel(), self.columns.ravel(), np.arange(points + 1) * corners
        return csr_array(entries, shape=(points, self.outside + 1))


def _by_point(corners: Array) -> Array:
    return np.ascontiguousarray(corners.reshape(prod(corners.shape[:-1]), corners.shape[-1]).T)


def _channels_last(images: Array) -> Array:
    return images.transpose(0, *range(2, images.ndim), 1)


def _channels_first(rows: Array, shape: Ints, dtype: np.dtype[Any]) -> Array:
    images = np.empty(shape, dtype)
    target = _channels_last(images)
    target[...] = rows.reshape(target.shape)
    return images


def _sample(images: Array, grid: Array, mode: str, padding: str, corners: bool) -> Array:
    sampler = _Sampler(images, grid, mode, padding, corners)
    shape = images.shape[:2] + grid.shape[1:-1]
    return _channels_first(sampler.matrix() @ sampler.pixels, shape, images.dtype)


def _unsample(
    grad: Array, images: Array, grid: Array, mode: str, padding: str, corners: bool, wanted: Ints
) -> tuple[Array, Array]:
    sampler, rank = _Sampler(images, grid, mode, padding, corners), grid.shape[-1]
    rows = _channels_last(widen(grad)).reshape(len(sampler.columns), grad.shape[1])
    dimages, dgrid = np.zeros(images.shape, images.dtype), np.zeros((len(rows), rank), rows.dtype)
    if wanted[0]:
        dimages = _channels_first((sampler.matrix().T @ rows)[:-1], images.shape, images.dtype)
    for axis in range(rank if wanted[1] else 0):
        dgrid[:, -1 - axis] = np.einsum("pc,pc->p", sampler.matrix(axis) @ sampler.pixels, rows)
    return dimages, as_dtype(dgrid, grid.dtype).reshape(grid.shape)


for _rank in (2, 3):
    KERNELS[f"grid_sampler_{_rank}d"] = _sample
    KERNELS[f"grid_sampler_{_rank}d_grad"] = _unsample
