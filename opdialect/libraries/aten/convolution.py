"""Convolutions in one, two and three dimensions."""

from typing import Literal

from opdialect.api import require
from opdialect.libraries.aten.base import IntOrInts, Ints, Value, ms, overload


@overload("convolution")
def convolution(
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Value:
    """A convolution of a batch, or its transpose."""
    return ms.convolution(
        input, weight, bias, stride, padding, dilation, transposed, output_padding, groups
    )


def batched(input: Value, rank: int) -> Value:
    """With a batch, where it has only channels and `rank` spatial dimensions."""
    require(
        input.ndim in (rank + 1, rank + 2),
        f"the input must have rank {rank + 1} or {rank + 2}, got {input.shape}",
    )
    return input if input.ndim == rank + 2 else ms.expand_dims(input, 0)


def unbatched(batch: Value, input: Value) -> Value:
    return batch if batch.ndim == input.ndim else ms.squeeze(batch, (0,))


def _define(rank: int) -> None:
    ones, zeros = (1,) * rank, (0,) * rank

    @overload(f"conv{rank}d")
    def conv(
        input: Value,
        weight: Value,
        bias: Value | None = None,
        stride: IntOrInts = ones,
        padding: IntOrInts = zeros,
        dilation: IntOrInts = ones,
        groups: int = 1,
    ) -> Value:
        """A convolution, with or without a batch."""
        options = stride, padding, dilation, False, zeros, groups
        return unbatched(ms.convolution(batched(input, rank), weight, bias, *options), input)

    @overload(f"conv{rank}d.padding")
    def conv_with_named_padding(
        input: Value,
        weight: Value,
        bias: Value | None = None,
        stride: IntOrInts = ones,
        padding: Literal["valid", "same"] = "valid",
        dilation: IntOrInts = ones,
        groups: int = 1,
    ) -> Value:
        """A convolution without padding, or with as much as keeps the sizes."""
        options = stride, padding, dilation, False, zeros, groups
        return unbatched(ms.convolution_str(batched(input, rank), weight, bias, *options), input)

    @overload("conv_transpose1d" if rank == 1 else f"conv_transpose{rank}d.input")
    def conv_transpose(
        input: Value,
        weight: Value,
        bias: Value | None = None,
        stride: IntOrInts = ones,
        padding: IntOrInts = zeros,
        output_padding: IntOrInts = zeros,
        groups: int = 1,
        dilation: IntOrInts = ones,
    ) -> Value:
        """The transpose of a convolution, with or without a batch."""
        options = stride, padding, dilation, True, output_padding, groups
        return unbatched(ms.convolution(batched(input, rank), weight, bias, *options), input)


for _rank in (1, 2, 3):
    _define(_rank)
