"""Reading images between their elements. A coordinate of `i` is the centre of element `i`."""

import math

from opdialect.api import require
from opdialect.libraries.common.base import Value, ms
from opdialect.libraries.ms.bodies import along, flat, floated, is_exact, positions, zero_where
from opdialect.libraries.ms.images.geometry import CUBIC_SHARPNESS

_FAR = 2**31
"""Coordinates are clamped to this, so that they fit an int64 and still lie outside the image."""


def blendable(image: Value) -> Value:
    """In a float dtype that keeps the digits of half precision, and of integers up to 2**53."""
    return ms.cast(image, "float64") if is_exact(image) else floated(image)


def radius_of(mode: str) -> int:
    """The distance from which on an element has no weight."""
    return 2 if mode == "cubic" else 1


def weight_at(offset: Value, mode: str, sharpness: float = CUBIC_SHARPNESS) -> Value:
    """The weight of an element in linear or cubic interpolation, by how far off it lies."""
    distance = abs(offset)
    if mode != "cubic":
        return ms.relu(1 - distance)
    near = ((sharpness + 2) * distance - (sharpness + 3)) * distance * distance + 1
    far = sharpness * (distance - 1) * (distance - 2) * (distance - 2)
    return ms.select(distance <= 1, near, zero_where(distance >= 2, far))


def as_index(place: Value, size: int) -> Value:
    """A whole number held as a float, moved to the nearest element of an axis."""
    bounded = ms.clamp_scalar(ms.nan_to_num(ms.stop_gradient(place), 0.0), 0, _FAR)
    return ms.clamp_scalar(ms.cast(bounded, "int64"), 0, size - 1)


def is_outside(place: Value, size: int) -> Value:
    return (place < 0) | (place > size - 1)


def reflected(coordinate: Value, size: int, padding: str) -> Value:
    """Mirrored at the outer edges of the axis, or at the centres of its outer elements."""
    margin = 0.0 if padding == "mirror_centres" else 0.5
    span = size - 1 + 2 * margin
    # An axis of one element has a span of 0 between its centres, and any period will do.
    phase = (coordinate + margin) % max(2 * span, 1.0)
    return span - abs(phase - span) - margin


def _neighbours(
    coordinate: Value, size: int, mode: str, padding: str
) -> tuple[list[Value], list[Value]]:
    """The indices and the weights of the elements that points read along one axis.

    With "zeros" as `padding`, they index an axis that has a zero added at each end.
    """
    if mode == "nearest":
        places = [ms.round(coordinate)]
    else:
        radius, below = radius_of(mode), ms.floor(coordinate)
        places = [below + shift for shift in range(1 - radius, 1 + radius)]
    indices: list[Value] = []
    weights: list[Value] = []
    for place in places:
        if mode == "nearest":
            weight = ms.ones_like_ext(place)
        else:
            weight = weight_at(coordinate - place, mode)
        if padding == "zeros":
            indices.append(as_index(place + 1, size + 2))
        elif padding == "border":
            indices.append(as_index(place, size))
        else:
            indices.append(as_index(reflected(place, size, padding), size))
        weights.append(weight)
    return indices, weights


def pixel_rows(images: Value) -> Value:
    """A matrix with the channels of one pixel in each row, image after image."""
    batch, channels, *sizes = images.shape
    require(0 not in sizes, f"an empty image cannot be sampled: shape {images.shape}")
    channels_last = ms.transpose(images, (0, *range(2, images.ndim), 1))
    return ms.reshape(channels_last, (batch * math.prod(sizes), channels))


def pixels_at(rows: Value, index: Value) -> Value:
    return ms.reshape(ms.index_select(rows, 0, flat(index)), (*index.shape, rows.shape[1]))


def weighted_neighbours(
    rows: Value, sizes: list[int], image: Value, coordinates: list[Value], mode: str, padding: str
) -> list[Value]:
    """The terms of `interpolated`, from the images' `pixel_rows` and spatial sizes."""
    indices, weights = [image], [ms.new_ones(coordinates[0], ())]
    border = 2 if padding == "zeros" else 0
    for size, coordinate in zip(sizes, coordinates, strict=True):
        own_indices, own_weights = _neighbours(coordinate, size, mode, padding)
        indices = [outer * (size + border) + own for outer in indices for own in own_indices]
        weights = [outer * own for outer in weights for own in own_weights]
    return [
        pixels_at(rows, index) * ms.expand_dims(weight, -1)
        for index, weight in zip(indices, weights, strict=True)
    ]


def interpolated(
    images: Value, image: Value, coordinates: list[Value], mode: str, padding: str
) -> Value:
    """The channels, as a last axis, at some points of a batch of images.

    A point has the number of its `image` and a coordinate for each spatial axis. These broadcast.
    `padding` is "zeros", "border", "mirror_edges" or "mirror_centres".
    """
    sizes = list(images.shape[2:])
    if padding == "zeros":
        # A weight of zero would not do, since the nearest element may be infinite.
        images = ms.constant_pad_nd(images, [1, 1] * len(sizes))
    total, *others = weighted_neighbours(
        pixel_rows(images), sizes, image, coordinates, mode, padding
    )
    for other in others:
        total = total + other
    return total


def blended(
    image: Value,
    axis: int,
    sources: Value,
    mode: str,
    sharpness: float,
    stretch: float,
    exclude_outside: int,
) -> Value:
    """Interpolates along one axis. A `stretch` above 1 widens the filter, against aliasing."""
    size = image.shape[axis]
    radius = math.ceil(radius_of(mode) * stretch)
    places = ms.floor(sources) + along(positions(2 * radius) + (1 - radius), 0, 2)
    weights = weight_at((places - sources) / stretch, mode, sharpness)
    if exclude_outside:
        weights = zero_where(is_outside(places, size), weights)
    if exclude_outside or stretch > 1:
        weights = weights / ms.sum_ext(weights, (0,), True)
    indices = as_index(places, size)
    total = ms.index_select(image, axis, indices[0]) * along(weights[0], axis, image.ndim)
    for tap in range(1, 2 * radius):
        taken = ms.index_select(image, axis, indices[tap])
        total = total + taken * along(weights[tap], axis, image.ndim)
    return total
