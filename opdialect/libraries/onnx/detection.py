"""The operators of object detectors: pooling of regions, and the choice among boxes."""

import math
from typing import Literal, TypeAlias

from opdialect.api import Tensor, data_dependent, require
from opdialect.libraries.common.interpolation import (
    as_index,
    pixel_rows,
    pixels_at,
    weighted_neighbours,
)
from opdialect.libraries.common.windows import padded
from opdialect.libraries.ms.bodies import (
    along,
    as_dtype,
    flat,
    floated,
    positions,
    rounded_like,
    zero_where,
)
from opdialect.libraries.ms.rules import require_shape
from opdialect.libraries.onnx.base import Ints, Value, body, ms, rule
from opdialect.model.limits import BIN_SAMPLES

Alignment: TypeAlias = Literal["half_pixel", "output_half_pixel"]

_MOST_TURNS = 2**31
"""More than a loop may take, so that clamping a count to this changes no result."""


def _greatest(counts: Value) -> int:
    """The greatest element, or 0, as a number that can bound a loop.

    A body cannot read an element, but it can make a tensor that long and read its size.
    """
    most = ms.max(padded(flat(ms.stop_gradient(counts)), [0], [1]))
    return ms.zeros(ms.reshape(as_index(most, _MOST_TURNS), (1,)), "bool").size


def _pooled_regions(X: Tensor, rois: Tensor, columns: int, sizes: Ints) -> Tensor:
    require(X.ndim == 4, f"'X' must have rank 4, got {X.shape}")
    require(rois.ndim == 2, f"'rois' must have rank 2, got {rois.shape}")
    require_shape(rois, (rois.shape[0], columns), "rois")
    require(len(sizes) == 2 and min(sizes) > 0, f"the output needs 2 positive sizes, got {sizes}")
    return Tensor((rois.shape[0], X.shape[1], sizes[0], sizes[1]), X.dtype)


def _columns(rois: Value) -> list[Value]:
    """Each broadcasts over the bins of its region."""
    return ms.unstack_ext(ms.reshape(rois, (rois.shape[0], 1, 1, rois.shape[1])), 3)


@body("RoiAlign")
def roi_align(
    X: Value,
    rois: Value,
    batch_indices: Value,
    mode: Literal["avg", "max"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: Alignment = "output_half_pixel",
) -> Value:
    """Each turn of the loops takes one sample from every bin of every region."""
    is_shifted = coordinate_transformation_mode == "half_pixel"
    left, top, right, bottom = _columns(floated(rois) * spatial_scale - (0.5 if is_shifted else 0))
    least = -math.inf if is_shifted else 1.0
    bin_height = ms.clamp_scalar(bottom - top, least, None) / output_height
    bin_width = ms.clamp_scalar(right - left, least, None) / output_width
    tops = top + along(positions(output_height), 0, 2) * bin_height
    lefts = left + positions(output_width) * bin_width
    down, most_down = _sample_counts(bin_height, sampling_ratio)
    across, most_across = _sample_counts(bin_width, sampling_ratio)
    require(
        most_down * most_across <= BIN_SAMPLES,
        f"a bin would take {most_down} by {most_across} samples, and the limit is {BIN_SAMPLES}",
    )

    _, channels, height, width = X.shape
    rows, sizes, image = pixel_rows(floated(X)), [height, width], along(batch_indices, 0, 3)
    result = ms.new_zeros(rows, (rois.shape[0], output_height, output_width, channels))
    for row in range(most_down):
        y = tops + (row + 0.5) * bin_height / ms.clamp_scalar(down, 1, None)
        for column in range(most_across):
            x = lefts + (column + 0.5) * bin_width / ms.clamp_scalar(across, 1, None)
            point = [ms.clamp_scalar(y, 0, height - 1), ms.clamp_scalar(x, 0, width - 1)]
            sample, *terms = weighted_neighbours(rows, sizes, image, point, "linear", "border")
            # ONNX takes the maximum of the weighted terms, and not of the interpolated samples.
            for term in terms:
                sample = sample + term if mode == "avg" else ms.maximum(sample, term)
            is_off = (y < -1) | (y > height) | (x < -1) | (x > width)
            sample = zero_where(ms.expand_dims(is_off, 3), sample)
            if mode == "avg":
                sample = result + sample
            elif row > 0 or column > 0:
                sample = ms.maximum(result, sample)
            result = ms.select(ms.expand_dims((down > row) & (across > column), 3), sample, result)
    if mode == "avg":
        result = result / ms.expand_dims(ms.clamp_scalar(down * across, 1, None), 3)
    return rounded_like(ms.transpose(result, (0, 3, 1, 2)), X)


@rule("RoiAlign")
def _(
    X: Tensor, rois: Tensor, batch_indices: Tensor, output_height: int, output_width: int
) -> Tensor:
    result = _pooled_regions(X, rois, 4, (output_height, output_width))
    require_shape(batch_indices, rois.shape[:1], "batch_indices")
    return result


def _sample_counts(bin_size: Value, sampling_ratio: int) -> tuple[Value, int]:
    """How many samples the bins of each region take along one axis, and the most of these."""
    if sampling_ratio > 0:
        return ms.full_like(bin_size, sampling_ratio, bin_size.dtype), sampling_ratio
    counts = ms.ceil(bin_size)
    return counts, _greatest(counts)


@body("MaxRoiPool")
def max_roi_pool(X: Value, rois: Value, pooled_shape: Ints, spatial_scale: float) -> Value:
    """Each turn of the loops reads one pixel of every bin. A smaller bin repeats its last one."""
    _, channels, height, width = X.shape
    image, *corners = _columns(floated(rois))
    left, top, right, bottom = [_nearest(corner * spatial_scale) for corner in corners]
    tops, bottoms = _bins(top, bottom, along(positions(pooled_shape[0]), 0, 2), height)
    lefts, rights = _bins(left, right, positions(pooled_shape[1]), width)
    rows, first_row = pixel_rows(X), as_dtype(image, "int64") * height
    result = ms.fill_scalar((rois.shape[0], *pooled_shape, channels), -math.inf, X.dtype)
    most_across = _greatest(rights - lefts)
    for row in range(_greatest(bottoms - tops)):
        y = first_row + as_index(ms.minimum(tops + row, bottoms - 1), height)
        for column in range(most_across):
            x = as_index(ms.minimum(lefts + column, rights - 1), width)
            result = ms.maximum(result, pixels_at(rows, y * width + x))
    is_empty = (bottoms <= tops) | (rights <= lefts)
    return ms.transpose(zero_where(ms.expand_dims(is_empty, 3), result), (0, 3, 1, 2))


@rule("MaxRoiPool")
def _(X: Tensor, rois: Tensor, pooled_shape: Ints) -> Tensor:
    return _pooled_regions(X, rois, 5, pooled_shape)


def _nearest(coordinate: Value) -> Value:
    """A tie goes away from zero."""
    return ms.sign(coordinate) * ms.floor(abs(coordinate) + 0.5)


def _bins(first: Value, last: Value, numbers: Value, size: int) -> tuple[Value, Value]:
    """Where the bins of the pixels from `first` to `last` start and end, within the image."""
    extent = ms.clamp_scalar(last - first + 1, 1, None) / numbers.size
    starts, ends = first + ms.floor(numbers * extent), first + ms.ceil((numbers + 1) * extent)
    return ms.clamp_scalar(starts, 0, size), ms.clamp_scalar(ends, 0, size)


@body("NonMaxSuppression", differentiable=False)
def non_max_suppression(
    boxes: Value,
    scores: Value,
    max_output_boxes_per_class: int | None,
    iou_threshold: float | None,
    score_threshold: float | None,
    center_point_box: int,
) -> Value:
    """Each turn of the loop takes the best remaining box of every class of every image."""
    threshold = 0.0 if iou_threshold is None else iou_threshold
    require(0 <= threshold <= 1, f"'iou_threshold' must be in [0, 1], got {threshold}")
    remains = ms.ones_like_ext(scores, "bool")
    if score_threshold is not None:
        remains = scores > score_threshold
    # Only so many candidates take part as the class with the most of them has.
    count = _greatest(ms.sum_ext(remains, (2,), False, "float64"))
    _, order = ms.topk_ext(ms.select(remains, scores, -math.inf), count, 2)
    remains = ms.gather_d(remains, 2, order)
    images = along(positions(scores.shape[0]), 0, 3)
    edges = [ms.index(edge, (images, order)) for edge in _edges(boxes, center_point_box)]

    taken = ms.zeros_like_ext(remains)
    wanted = 0 if max_output_boxes_per_class is None else max_output_boxes_per_class
    for _turn in range(min(count, wanted)):
        best = ms.argmax_ext(remains, 2, True)
        is_best = ms.equal(positions(count), best) & remains
        overlaps = _overlaps(edges, [ms.gather_d(edge, 2, best) for edge in edges])
        taken, remains = taken | is_best, remains & ~(is_best | (overlaps > threshold))
        if _greatest(ms.cast(ms.reduce_any(remains), "float32")) == 0:
            break
    found = ms.non_zero(taken)
    return ms.concat((found[:, :2], ms.expand_dims(ms.masked_select(order, taken), 1)), 1)


@rule("NonMaxSuppression")
def _(boxes: Tensor, scores: Tensor) -> Tensor:
    require(scores.ndim == 3, f"'scores' must have rank 3, got {scores.shape}")
    require_shape(boxes, (scores.shape[0], scores.shape[2], 4), "boxes")
    return Tensor((data_dependent(), 3), "int64")


def _edges(boxes: Value, center_point_box: int) -> list[Value]:
    """The two low edges of each box, and then the two high ones."""
    first, second = ms.split(boxes, 2, 2)
    if center_point_box:
        low, high = first - second / 2, first + second / 2
    else:
        low, high = ms.minimum(first, second), ms.maximum(first, second)
    return [*ms.unstack_ext(low, 2), *ms.unstack_ext(high, 2)]


def _area(edges: list[Value]) -> Value:
    return ms.relu(edges[2] - edges[0]) * ms.relu(edges[3] - edges[1])


def _overlaps(first: list[Value], second: list[Value]) -> Value:
    """Intersection over union. It is NaN, and so above no threshold, for two empty boxes."""
    low = [ms.maximum(first[at], second[at]) for at in (0, 1)]
    high = [ms.minimum(first[at], second[at]) for at in (2, 3)]
    shared = _area([*low, *high])
    return shared / (_area(first) + _area(second) - shared)
