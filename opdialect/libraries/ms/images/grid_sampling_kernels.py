"""Kernels that read images at the points of a grid.

The pixels of a whole batch lie in one row for each channel. A last pixel of 0 stands for everything
outside the images.
"""

from functools import reduce
from math import prod

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS
from opdialect.libraries.ms.kernels.arrays import FLOAT64, Array, Ints, as_dtype, widen


def _in_pixels(grid: Array, sizes: Ints, padding: str, align_corners: bool) -> tuple[Array, Array]:
    """Each dimension's row of coordinates, brought inside as `padding` says, and their slopes."""
    # A weight is the fraction of a coordinate, of which float32 keeps little in a wide image.
    coordinates = np.ascontiguousarray(grid.reshape(-1, len(sizes)).T[::-1], FLOAT64)
    last = np.array(sizes, coordinates.dtype)[:, None] - 1
    extent, edge = (last, 0.0) if align_corners else (last + 1, -0.5)
    slopes = extent / 2
    pixels = (coordinates + 1) * slopes + edge
    if padding == "reflection":
        laps, offsets = np.divmod(np.abs(pixels - edge), np.maximum(extent, 1))
        is_mirrored = laps % 2 == 1
        slopes = np.where(is_mirrored != (pixels < edge), -slopes, slopes)
        pixels = np.where(is_mirrored, extent - offsets, offsets) + edge
    if padding != "zeros":
        slopes = slopes * ((pixels > 0) & (pixels < last))
        pixels = pixels.clip(0, last)
    # Far enough outside to read nothing, and near enough to be an integer. NaNs go there too.
    return np.fmin(np.fmax(pixels, -2), last + 2), slopes


def _combine(ufunc: np.ufunc, rows: Array | list[Array]) -> Array:
    """From (dimensions, neighbours, points), a value for each corner of each point's cell."""
    corners = reduce(lambda so_far, row: ufunc(so_far[..., None, :], row), rows)
    return corners.reshape(prod(corners.shape[:-1]), corners.shape[-1])


def _corners(pixels: Array, images: Ints, mode: str) -> tuple[Array, Array]:
    """The pixel at each corner of each point's cell, and each dimension's two weights."""
    if mode == "nearest":
        positions = np.rint(pixels[:, None]).astype(np.intp)
        weights = np.ones(positions.shape, pixels.dtype)
    else:
        positions = np.floor(pixels[:, None]) + np.array(((0,), (1,)), pixels.dtype)
        weights = 1 - np.abs(positions - pixels[:, None])
        positions = positions.astype(np.intp)
    batch, _, *sizes = images
    area = prod(sizes)
    limits, steps = np.array([(size, prod(sizes[at + 1 :])) for at, size in enumerate(sizes)]).T
    is_inside = (positions >= 0) & (positions < limits[:, None, None])
    # One coordinate outside takes the sum past the last pixel, to which it is then cut.
    offsets = np.where(is_inside, positions * steps[:, None, None], batch * area)
    offsets[0] += (np.arange(batch) * area).repeat(pixels.shape[1] // max(batch, 1))
    return np.minimum(_combine(np.add, offsets), batch * area), weights


def _by_channel(images: Array, spare: int = 0) -> Array:
    batch, channels, *sizes = images.shape
    rows = np.zeros((channels, batch * prod(sizes) + spare), widen(images[:0]).dtype)
    _as_images(rows, images.shape)[...] = images
    return rows


def _as_images(rows: Array, shape: Ints) -> Array:
    batch, channels, *sizes = shape
    return rows[:, : batch * prod(sizes)].reshape(channels, batch, *sizes).swapaxes(0, 1)


def _sample(images: Array, grid: Array, mode: str, padding: str, align_corners: bool) -> Array:
    pixels, _ = _in_pixels(grid, images.shape[2:], padding.lower(), align_corners)
    corners, weights = _corners(pixels, images.shape, mode.lower())
    values = _by_channel(images, 1).take(corners, 1, mode="clip")
    rows = np.einsum("ckp,kp->cp", values, _combine(np.multiply, as_dtype(weights, values.dtype)))
    return np.ascontiguousarray(_as_images(rows, images.shape[:2] + grid.shape[1:-1]), images.dtype)


def _unsample(
    grad: Array,
    images: Array,
    grid: Array,
    mode: str,
    padding: str,
    align_corners: bool,
    wanted: Ints,
) -> tuple[Array, Array]:
    pixels, slopes = _in_pixels(grid, images.shape[2:], padding.lower(), align_corners)
    corners, weights = _corners(pixels, images.shape, mode.lower())
    rows, drows = _by_channel(images, 1), _by_channel(grad)
    dimages, dpixels = np.zeros(images.shape, images.dtype), np.zeros_like(pixels)
    if wanted[0]:
        places = corners + (np.arange(len(rows)) * rows.shape[1])[:, None, None]
        shares = np.multiply(drows[:, None], _combine(np.multiply, weights), dtype=np.float64)
        sums = np.bincount(places.ravel(), shares.ravel(), rows.size)
        dimages[...] = _as_images(sums.reshape(rows.shape), images.shape)
    if wanted[1] and mode.lower() != "nearest":
        # In float64, since a slope is the small difference of these sums over the channels.
        values = as_dtype(rows, FLOAT64).take(corners, 1, mode="clip")
        dweights = np.einsum("ckp,cp->kp", values, as_dtype(drows, FLOAT64))
        signs = np.array(((-1,), (1,)), pixels.dtype)
        for axis, slope in enumerate(slopes):
            factors = [*weights[:axis], signs * slope, *weights[axis + 1 :]]
            dpixels[axis] = np.add.reduce(dweights * _combine(np.multiply, factors))
    return dimages, as_dtype(dpixels[::-1].T.copy(), grid.dtype).reshape(grid.shape)


for _rank in (2, 3):
    KERNELS[f"grid_sampler_{_rank}d"] = _sample
    KERNELS[f"grid_sampler_{_rank}d_grad"] = _unsample
