"""The pieces of the convolutions' shape rules. `rank` counts the spatial dimensions."""

from opdialect.api import Tensor, require
from opdialect.libraries.ms.base import Sizes
from opdialect.libraries.ms.images.geometry import covered_size, spread, window_count, window_span
from opdialect.libraries.ms.rules import (
    like,
    require_dtype,
    require_filled,
    require_flags,
    require_type,
)


def window_counts(
    sizes: Sizes, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, rank: int
) -> list[int]:
    strides, margins = spread(stride, rank, "stride"), spread(padding, rank, "padding")
    gaps = spread(dilation, rank, "dilation")
    spans = [window_span(kernel[at], gaps[at]) for at in range(rank)]
    for at in range(rank):
        require(
            sizes[at] + 2 * margins[at] >= spans[at],
            f"a kernel that spans {spans[at]} does not fit the size {sizes[at]} of 'input' with a "
            f"'padding' of {margins[at]}",
        )
    return [
        window_count(sizes[at], spans[at], strides[at], margins[at], False) for at in range(rank)
    ]


def same_sizes(sizes: Sizes, stride: Sizes, dilation: Sizes, rank: int) -> list[int]:
    spread(dilation, rank, "dilation")
    for step in spread(stride, rank, "stride"):
        require(step == 1, f"'stride' must be 1 where 'padding' is 'same', got {stride}")
    return [sizes[at] for at in range(rank)]


def layer_result(
    input: Tensor, weight: Tensor, bias: Tensor | None, channels: int, sizes: list[int], rank: int
) -> Tensor:
    require_filled(input, rank, "input")
    require_filled(weight, rank, "weight")
    require_dtype(weight, input.dtype, "weight")
    require_type(bias, (channels,), input.dtype, "bias")
    return Tensor((*input.shape[: -rank - 1], channels, *sizes), input.dtype)


def require_channels(input: Tensor, weight: Tensor, channels: int, groups: int, rank: int) -> None:
    given = input.shape[-rank - 1]
    require(given == channels, f"'input' must have {channels} channels for 'weight', got {given}")
    first = weight.shape[0]
    require(first % groups == 0, f"'groups' must divide the first size of 'weight', {first}")


def convolved(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
    rank: int,
    same: bool = False,
) -> Tensor:
    require_channels(input, weight, weight.shape[1] * groups, groups, rank)
    if same:
        sizes = same_sizes(input.shape[-rank:], stride, dilation, rank)
    else:
        sizes = window_counts(
            input.shape[-rank:], weight.shape[2:], stride, padding, dilation, rank
        )
    return layer_result(input, weight, bias, weight.shape[0], sizes, rank)


def deconvolved(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    output_padding: Sizes,
    groups: int,
    rank: int,
) -> Tensor:
    require_channels(input, weight, weight.shape[0], groups, rank)
    strides, margins = spread(stride, rank, "stride"), spread(padding, rank, "padding")
    gaps, extras = (
        spread(dilation, rank, "dilation"),
        spread(output_padding, rank, "output_padding"),
    )
    spans = [window_span(weight.shape[2 + at], gaps[at]) for at in range(rank)]
    sizes = [
        covered_size(input.shape[at - rank], spans[at], strides[at], margins[at]) + extras[at]
        for at in range(rank)
    ]
    for at in range(rank):
        require(
            extras[at] < max(strides[at], gaps[at]),
            f"'output_padding' must be less than 'stride' or 'dilation', got {output_padding}",
        )
        require(sizes[at] > 0, f"a 'padding' of {padding} leaves nothing of the result")
    return layer_result(input, weight, bias, weight.shape[1] * groups, sizes, rank)


def either_way(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
    same: bool = False,
) -> Tensor:
    rank = weight.ndim - 2
    if transposed:
        require(not same, "'padding' cannot be 'same' in a transposed convolution")
        return deconvolved(
            input, weight, bias, stride, padding, dilation, output_padding, groups, rank
        )
    return convolved(input, weight, bias, stride, padding, dilation, groups, rank, same)


def is_same(padding: str) -> bool:
    return padding in ("same", "SAME")


def require_batched(input: Tensor, weight: Tensor) -> None:
    require(input.ndim == weight.ndim, f"'input' must have rank {weight.ndim}, got {input.ndim}")


def require_image(input: Tensor, weight: Tensor) -> None:
    rank = weight.ndim
    require(rank - 1 <= input.ndim <= rank, f"'input' must have rank {rank - 1} or {rank}")


def gradient_types(
    dout: Tensor, output: Tensor, input: Tensor, weight: Tensor, output_mask: Sizes
) -> tuple[Tensor, Tensor, Tensor]:
    require_type(dout, output.shape, output.dtype, "dout")
    if output_mask:
        require_flags(output_mask, 3)
    return like(input), like(weight), Tensor((output.shape[1 - weight.ndim],), input.dtype)
