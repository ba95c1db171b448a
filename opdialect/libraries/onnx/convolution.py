"""Convolutions, and the folding of windows back into an image."""

import math
from typing import Literal

from opdialect.api import Tensor, require
from opdialect.libraries.common.interpolation import interpolated
from opdialect.libraries.common.windows import padded
from opdialect.libraries.ms.bodies import along, flat, floated, positions, rounded_like, sums_at
from opdialect.libraries.ms.rules import require_shape
from opdialect.libraries.onnx.base import Ints, Value, body, ms, rule
from opdialect.libraries.onnx.windows import (
    SAME,
    AutoPad,
    given_margins,
    halved,
    margins,
    per_axis,
    spans_of,
    spatial_sizes,
    window_counts,
    window_places,
)


def _kernel_of(X: Value, W: Value, group: int, kernel_shape: Ints | None) -> Ints:
    require(X.ndim == W.ndim, f"'X' {X.shape} and 'W' {W.shape} must have one rank")
    require(
        group > 0 and W.shape[0] % group == 0,
        f"'group' {group} must divide the first size of 'W' {W.shape}",
    )
    if kernel_shape:
        require(kernel_shape == W.shape[2:], f"'W' {W.shape} must end in 'kernel_shape'")
    return W.shape[2:]


def _require_channels(X: Value, channels: int) -> None:
    require(X.shape[1] == channels, f"'X' must have {channels} channels for 'W', got {X.shape}")


@body("Conv")
def conv(
    X: Value,
    W: Value,
    B: Value | None,
    auto_pad: AutoPad,
    dilations: Ints | None,
    group: int,
    kernel_shape: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
) -> Value:
    sizes = spatial_sizes(X)
    rank = len(sizes)
    steps, gaps = per_axis(strides, rank, "strides"), per_axis(dilations, rank, "dilations")
    spans = spans_of(_kernel_of(X, W, group, kernel_shape), dilations)
    before, after = margins(sizes, spans, steps, pads, auto_pad)
    if auto_pad not in SAME and before == after:
        return ms.convolution(X, W, B, steps, before, gaps, groups=group)
    return ms.convolution(padded(X, before, after), W, B, steps, 0, gaps, groups=group)


@rule("Conv")
def convolved(
    X: Tensor,
    W: Tensor,
    B: Tensor | None,
    auto_pad: str,
    dilations: Ints | None,
    group: int,
    kernel_shape: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
) -> Tensor:
    spans = spans_of(_kernel_of(X, W, group, kernel_shape), dilations)
    sizes = spatial_sizes(X)
    _require_channels(X, W.shape[1] * group)
    require_shape(B, W.shape[:1], "B")
    counts = window_counts(sizes, spans, per_axis(strides, len(sizes), "strides"), pads, auto_pad)
    return Tensor((X.shape[0], W.shape[0], *counts), X.dtype)


@body("ConvTranspose")
def conv_transpose(
    X: Value,
    W: Value,
    B: Value | None,
    auto_pad: AutoPad,
    dilations: Ints | None,
    group: int,
    kernel_shape: Ints | None,
    output_padding: Ints | None,
    output_shape: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
) -> Value:
    """Everything that the windows cover is computed, and then cut or extended to size."""
    _kernel_of(X, W, group, kernel_shape)
    sizes = spatial_sizes(X)
    rank = len(sizes)
    _require_channels(X, W.shape[0])
    require_shape(B, (W.shape[1] * group,), "B")
    steps, gaps = per_axis(strides, rank, "strides"), per_axis(dilations, rank, "dilations")
    extras = per_axis(output_padding, rank, "output_padding", 0)
    covered = ms.convolution(floated(X), floated(W), None, steps, 0, gaps, True, groups=group)
    full = [covered.shape[2 + at] + extras[at] for at in range(rank)]
    if output_shape or auto_pad in SAME:
        # As in ONNX's own inference, SAME adds nothing where the kernel is shorter than its step.
        wanted = [min(sizes[at] * steps[at], full[at]) for at in range(rank)]
        if output_shape:
            # Some exporters list the batch and the channels as well.
            wanted = per_axis(output_shape[-rank:], rank, "output_shape")
        before, _ = halved([max(full[at] - wanted[at], 0) for at in range(rank)], auto_pad)
        after = [full[at] - wanted[at] - before[at] for at in range(rank)]
    else:
        before, after = given_margins(None if auto_pad == "VALID" else pads, rank)
    ends = [extras[at] - after[at] for at in range(rank)]
    result = padded(covered, [-amount for amount in before], ends)
    return rounded_like(result if B is None else result + along(B, 1, X.ndim), X)


@body("CausalConvWithState")
def causal_conv(
    input: Value,
    weight: Value,
    bias: Value | None,
    past_state: Value | None,
    activation: Literal["none", "silu", "swish"],
    dilation: int = 1,
) -> tuple[Value, Value]:
    require(input.ndim == 3, f"'input' must have rank 3, got {input.shape}")
    batch, channels, length = input.shape
    require(weight.ndim == 3, f"'weight' must have rank 3, got {weight.shape}")
    taps = weight.shape[2]
    require(taps > 0 and dilation > 0, "'dilation' and the kernel's size must be positive")
    require_shape(weight, (channels, 1, taps), "weight")
    require_shape(bias, (channels,), "bias")
    memory = (taps - 1) * dilation
    require_shape(past_state, (batch, channels, memory), "past_state")
    if past_state is None:
        samples = padded(input, [memory], [0])
    else:
        samples = ms.concat((past_state, input), 2)
    signal, factors = floated(samples), ms.reshape(floated(weight), (channels, taps))
    total = ms.narrow(signal, 2, 0, length) * ms.narrow(factors, 1, 0, 1)
    for tap in range(1, taps):
        total = total + ms.narrow(signal, 2, tap * dilation, length) * ms.narrow(factors, 1, tap, 1)
    if bias is not None:
        total = total + along(bias, 1, 3)
    output = total if activation == "none" else ms.silu(total)
    return rounded_like(output, input), ms.narrow(samples, 2, length, memory)


@body("DeformConv")
def deform_conv(
    X: Value,
    W: Value,
    offset: Value,
    B: Value | None,
    mask: Value | None,
    dilations: Ints | None,
    group: int,
    kernel_shape: Ints | None,
    offset_group: int,
    pads: Ints | None,
    strides: Ints | None,
) -> Value:
    """Each group of channels that shares offsets is sampled as an image of its own."""
    batch, channels, *sizes = X.shape
    rank, kernel, counts = len(sizes), W.shape[2:], list(offset.shape[2:])
    area, windows, images = math.prod(kernel), math.prod(counts), batch * offset_group
    before, _ = given_margins(pads, rank)
    places = window_places(kernel, counts, per_axis(strides, rank, "strides"), dilations)
    shifts = ms.reshape(floated(offset), (images, area, rank, windows))
    coordinates = [
        ms.select_ext(shifts, 2, at) + ms.reshape(places[at] - before[at], (area, windows))
        for at in range(rank)
    ]
    grouped = ms.reshape(floated(X), (images, channels // offset_group, *sizes))
    samples = interpolated(grouped, along(positions(images), 0, 3), coordinates, "linear", "zeros")
    if mask is not None:
        samples = samples * ms.reshape(mask, (images, area, windows, 1))
    depth = W.shape[1] * area
    columns = ms.reshape(ms.transpose(samples, (0, 3, 1, 2)), (batch, group, depth, windows))
    filters = ms.reshape(floated(W), (group, W.shape[0] // group, depth))
    result = ms.reshape(filters @ columns, (batch, W.shape[0], *counts))
    return rounded_like(result if B is None else result + along(B, 1, X.ndim), X)


@rule("DeformConv")
def _(
    X: Tensor,
    W: Tensor,
    offset: Tensor,
    B: Tensor | None,
    mask: Tensor | None,
    dilations: Ints | None,
    group: int,
    kernel_shape: Ints | None,
    offset_group: int,
    pads: Ints | None,
    strides: Ints | None,
) -> Tensor:
    result = convolved(X, W, B, "NOTSET", dilations, group, kernel_shape, pads, strides)
    require(
        offset_group > 0 and X.shape[1] % offset_group == 0,
        f"'offset_group' {offset_group} must divide the channels of 'X' {X.shape}",
    )
    points, counts = offset_group * math.prod(W.shape[2:]), result.shape[2:]
    require_shape(offset, (X.shape[0], points * len(counts), *counts), "offset")
    require_shape(mask, (X.shape[0], points, *counts), "mask")
    return result


@body("Col2Im")
def col2im(
    input: Value,
    image_shape: Ints,
    block_shape: Ints,
    dilations: Ints | None,
    pads: Ints | None,
    strides: Ints | None,
) -> Value:
    rank = len(image_shape)
    require(input.ndim == 3, f"'input' must have rank 3, got {input.shape}")
    require(
        rank > 0 and len(block_shape) == rank and min(block_shape) > 0,
        f"'block_shape' {block_shape} needs a positive size for each of 'image_shape'",
    )
    steps = per_axis(strides, rank, "strides")
    counts = window_counts(image_shape, spans_of(block_shape, dilations), steps, pads, "NOTSET")
    area, windows = math.prod(block_shape), math.prod(counts)
    batch, channels = input.shape[0], input.shape[1] // area
    require_shape(input, (batch, channels * area, windows), "input")
    before, after = given_margins(pads, rank)
    sizes = [image_shape[at] + before[at] + after[at] for at in range(rank)]
    places = window_places(block_shape, counts, steps, dilations)
    index = places[0]
    for at in range(1, rank):
        index = index * sizes[at] + places[at]
    columns = ms.reshape(input, (batch, channels, area * windows))
    sums = sums_at(columns, 2, flat(index), math.prod(sizes))
    image = ms.reshape(sums, (batch, channels, *sizes))
    return padded(image, [-amount for amount in before], [-amount for amount in after])
