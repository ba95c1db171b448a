"""Pooling. A window's sum or maximum is taken one axis after another, from strided slices."""

import math

from opdialect.api import Tensor, require
from opdialect.libraries.common.scatters import numbered
from opdialect.libraries.common.windows import padded, window_maxima, window_sums, window_winners
from opdialect.libraries.ms.bodies import flat, floated, is_exact, rounded_like
from opdialect.libraries.ms.images.geometry import covered_size
from opdialect.libraries.ms.rules import require_shape
from opdialect.libraries.onnx.base import Ints, Value, body, ms, rule
from opdialect.libraries.onnx.windows import (
    AutoPad,
    given_margins,
    margins,
    per_axis,
    spans_of,
    spatial_sizes,
    window_counts,
)

Amounts = list[int]


def _geometry(
    X: Value,
    kernel_shape: Ints,
    auto_pad: str,
    ceil_mode: int,
    dilations: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
) -> tuple[Amounts, Amounts, Amounts, Amounts]:
    """The windows' counts, the padding before and after, and how far the last window reaches.

    The reach is measured from the end of `X`, and is negative where elements are left over.
    """
    sizes = spatial_sizes(X)
    rank = len(sizes)
    kernel = per_axis(kernel_shape, rank, "kernel_shape")
    spans, steps = spans_of(tuple(kernel), dilations), per_axis(strides, rank, "strides")
    counts = window_counts(sizes, spans, steps, pads, auto_pad, ceil_mode)
    before, after = margins(sizes, spans, steps, pads, auto_pad)
    reach = [
        covered_size(counts[at], spans[at], steps[at], 0) - before[at] - sizes[at]
        for at in range(rank)
    ]
    return counts, before, after, reach


@rule("AveragePool", "LpPool")
def _pooled(
    X: Tensor,
    kernel_shape: Ints,
    auto_pad: str,
    ceil_mode: int,
    dilations: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
) -> Tensor:
    counts, _, _, _ = _geometry(X, kernel_shape, auto_pad, ceil_mode, dilations, pads, strides)
    return Tensor((*X.shape[:2], *counts), X.dtype)


@body("AveragePool")
def average_pool(
    X: Value,
    kernel_shape: Ints,
    auto_pad: AutoPad,
    pads: Ints | None,
    strides: Ints | None,
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints | None = None,
) -> Value:
    _, before, after, reach = _geometry(
        X, kernel_shape, auto_pad, ceil_mode, dilations, pads, strides
    )
    sums = window_sums(padded(floated(X), before, reach), kernel_shape, dilations, strides)
    # What overhangs the padding does not count, as in PyTorch and onnxruntime.
    ones = ms.new_ones(sums, (1, 1, *X.shape[2:]))
    counted = padded(ones, before, after, 1 if count_include_pad else 0)
    overhang = [reach[at] - after[at] for at in range(len(reach))]
    if count_include_pad and ceil_mode and dilations and max(dilations) > 1:
        # ONNX's own tests count the overhang of a dilated window, and onnxruntime does not.
        require(
            max(overhang) <= 0,
            "with 'count_include_pad', a dilated window that overhangs has no agreed divisor",
        )
    counted = padded(counted, [0] * len(reach), overhang)
    return rounded_like(sums / window_sums(counted, kernel_shape, dilations, strides), X)


@body("LpPool", since=2)
def lp_pool(
    X: Value,
    kernel_shape: Ints,
    auto_pad: AutoPad,
    p: int,
    pads: Ints | None,
    strides: Ints | None,
    ceil_mode: int = 0,
    dilations: Ints | None = None,
) -> Value:
    require(p > 0, f"'p' must be positive, got {p}")
    _, before, _, reach = _geometry(X, kernel_shape, auto_pad, ceil_mode, dilations, pads, strides)
    powers = padded(abs(floated(X)) ** p, before, reach)
    return rounded_like(window_sums(powers, kernel_shape, dilations, strides) ** (1 / p), X)


@body("MaxPool", since=8)
def max_pool(
    X: Value,
    kernel_shape: Ints,
    auto_pad: AutoPad,
    pads: Ints | None,
    storage_order: int,
    strides: Ints | None,
    output_count: int,
    ceil_mode: int = 0,
    dilations: Ints | None = None,
) -> tuple[Value, Value]:
    """The indices cost more than the maxima. Unless the node has them, they are a scalar."""
    _, before, _, reach = _geometry(X, kernel_shape, auto_pad, ceil_mode, dilations, pads, strides)
    if is_exact(X):
        image = padded(X, before, reach, -128 if X.dtype == "int8" else 0)
    else:
        image = padded(X, before, reach, -math.inf)
    if output_count < 2:
        return window_maxima(image, kernel_shape, dilations, strides), ms.zeros((), "int64")
    places = padded(_places(X.shape, storage_order), before, reach, -1)
    return window_winners(image, places, kernel_shape, dilations, strides)


@rule("MaxPool")
def _(
    X: Tensor,
    kernel_shape: Ints,
    auto_pad: str,
    ceil_mode: int,
    dilations: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
    output_count: int,
) -> tuple[Tensor, Tensor]:
    maxima = _pooled(X, kernel_shape, auto_pad, ceil_mode, dilations, pads, strides)
    return maxima, Tensor(maxima.shape if output_count > 1 else (), "int64")


def _places(shape: Ints, storage_order: int) -> Value:
    """Each element's index. With a `storage_order` of 1, the first spatial axis counts fastest."""
    if not storage_order:
        return numbered(shape)
    order = [0, 1, *reversed(range(2, len(shape)))]
    return ms.transpose(numbered(tuple([shape[axis] for axis in order])), order)


@body("MaxUnpool")
def max_unpool(
    X: Value,
    I: Value,  # noqa: E741
    output_shape: Ints | None,
    kernel_shape: Ints,
    pads: Ints | None,
    strides: Ints | None,
) -> Value:
    counts = spatial_sizes(X)
    rank = len(counts)
    require_shape(I, X.shape, "I")
    if output_shape is None:
        kernel = per_axis(kernel_shape, rank, "kernel_shape")
        steps = per_axis(strides, rank, "strides")
        before, after = given_margins(pads, rank)
        sizes = [
            covered_size(counts[at], kernel[at], steps[at], 0) - before[at] - after[at]
            for at in range(rank)
        ]
        shape = (*X.shape[:2], *sizes)
    else:
        require(len(output_shape) == X.ndim, f"'output_shape' must have {X.ndim} values")
        shape = output_shape
    zeros = ms.new_zeros(X, (math.prod(shape),))
    return ms.reshape(ms.inplace_scatter_src(zeros, 0, flat(I), flat(X)), shape)


def _spatial_axes(X: Value) -> list[int]:
    return [2 + at for at in range(len(spatial_sizes(X)))]


@body("GlobalAveragePool")
def global_average_pool(X: Value) -> Value:
    return ms.mean_ext(X, _spatial_axes(X), True)


@body("GlobalMaxPool")
def global_max_pool(X: Value) -> Value:
    return ms.reduce_max(X, tuple(_spatial_axes(X)), True)


@body("GlobalLpPool", since=2)
def global_lp_pool(X: Value, p: int) -> Value:
    require(p > 0, f"'p' must be positive, got {p}")
    return ms.linalg_vector_norm(X, p, _spatial_axes(X), True)
