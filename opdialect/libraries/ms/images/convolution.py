"""Convolutions."""

# MindSpore gives lists a lone int as their default.
# pyright: reportArgumentType=false

from typing import Annotated, Literal, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor
from opdialect.libraries.ms.base import (
    BareMargins,
    BareSteps,
    Floats1,
    Floats4,
    Floats5,
    Image,
    Margins,
    Positive,
    Sizes,
    Steps,
    Value,
    Volume,
    Wanted,
    ms,
)
from opdialect.libraries.ms.images.convolution_shapes import (
    convolved,
    deconvolved,
    either_way,
    gradient_types,
    is_same,
    require_batched,
    require_image,
)

Padding: TypeAlias = Literal["valid", "same", "VALID", "SAME"]
Filters: TypeAlias = Annotated[FloatTensor, Constraint(ranks=(3, 4, 5))]

GRADIENTS = ("dx", "dw", "dbias")


@ms.operator(class_name="Conv2DExt", has_function=False)
def conv2d_ext(
    input: Image,
    weight: Floats4,
    bias: Floats1 | None = None,
    stride: Steps = 1,
    padding: Margins = 0,
    dilation: Steps = 1,
    groups: Positive = 1,
) -> Tensor:
    """The cross-correlation of images with the filters `weight`, plus `bias`."""
    return convolved(input, weight, bias, stride, padding, dilation, groups, 2)


@ms.operator(class_name="Conv3DExt", has_function=False)
def conv3d_ext(
    input: Volume,
    weight: Floats5,
    bias: Floats1 | None = None,
    stride: Steps = 1,
    padding: Margins = 0,
    dilation: Steps = 1,
    groups: Positive = 1,
) -> Tensor:
    """The cross-correlation of volumes with the filters `weight`, plus `bias`."""
    return convolved(input, weight, bias, stride, padding, dilation, groups, 3)


@ms.operator(class_name="Conv2DPadding", has_function=False)
def conv2d_padding(
    input: Image,
    weight: Floats4,
    bias: Floats1 | None = None,
    stride: Steps = 1,
    padding: Padding = "valid",
    dilation: Steps = 1,
    groups: Positive = 1,
) -> Tensor:
    """`conv2d_ext` with no padding ("valid"), or with as much as keeps the size ("same")."""
    return convolved(input, weight, bias, stride, (0,), dilation, groups, 2, is_same(padding))


@ms.operator(class_name="Conv3DPadding", has_function=False)
def conv3d_padding(
    input: Volume,
    weight: Floats5,
    bias: Floats1 | None = None,
    stride: Steps = 1,
    padding: Padding = "valid",
    dilation: Steps = 1,
    groups: Positive = 1,
) -> Tensor:
    """`conv3d_ext` with no padding ("valid"), or with as much as keeps the size ("same")."""
    return convolved(input, weight, bias, stride, (0,), dilation, groups, 3, is_same(padding))


@ms.operator(class_name="ConvTranspose2D")
def conv_transpose2d(
    input: Image,
    weight: Floats4,
    bias: Floats1 | None = None,
    stride: Steps = 1,
    padding: Margins = 0,
    output_padding: Margins = 0,
    groups: Positive = 1,
    dilation: Steps = 1,
) -> Tensor:
    """The transpose of `conv2d_ext`. `output_padding` lengthens the result at its far ends."""
    return deconvolved(input, weight, bias, stride, padding, dilation, output_padding, groups, 2)


@ms.operator
def convolution(
    input: Filters,
    weight: Filters,
    bias: Floats1 | None = None,
    stride: Steps = 1,
    padding: Margins = 0,
    dilation: Steps = 1,
    transposed: bool = False,
    output_padding: Margins = 0,
    groups: Positive = 1,
) -> Tensor:
    """The convolution of a batch over one, two or three dimensions, or its transpose."""
    require_batched(input, weight)
    steps = (stride, padding, dilation)
    return either_way(input, weight, bias, *steps, transposed, output_padding, groups)


@ms.operator(has_function=False)
def convolution_str(
    input: Filters,
    weight: Filters,
    bias: Floats1 | None = None,
    stride: Steps = 1,
    padding: Padding = "valid",
    dilation: Steps = 1,
    transposed: bool = False,
    output_padding: Margins = 0,
    groups: Positive = 1,
) -> Tensor:
    """`convolution` with no padding ("valid"), or with as much as keeps the size ("same")."""
    require_batched(input, weight)
    steps, same = (stride, (0,), dilation), is_same(padding)
    return either_way(input, weight, bias, *steps, transposed, output_padding, groups, same)


@ms.operator(has_function=False, differentiable=False, results=GRADIENTS)
def convolution_grad(
    dout: FloatTensor,
    input: FloatTensor,
    weight: Filters,
    bias: Floats1 | None = None,
    stride: BareSteps = 1,
    padding: BareMargins = 0,
    dilation: BareSteps = (1, 1),
    transposed: bool = False,
    output_padding: BareMargins = 0,
    groups: Positive = 1,
    output_mask: Wanted = (),
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `convolution` that `output_mask` asks for; all of them if it is empty."""
    require_image(input, weight)
    steps = (stride, padding, dilation)
    output = either_way(input, weight, bias, *steps, transposed, output_padding, groups)
    return gradient_types(dout, output, input, weight, output_mask)


@ms.operator(has_function=False, differentiable=False, results=GRADIENTS)
def convolution_str_grad(
    dout: FloatTensor,
    input: FloatTensor,
    weight: Filters,
    bias: Floats1 | None = None,
    stride: BareSteps = 1,
    padding: Padding = "valid",
    dilation: BareSteps = 1,
    transposed: bool = False,
    output_padding: BareMargins = 0,
    groups: Positive = 1,
    output_mask: Wanted = (),
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `convolution_str` that `output_mask` asks for; all if it is empty."""
    require_image(input, weight)
    steps, same = (stride, (0,), dilation), is_same(padding)
    output = either_way(input, weight, bias, *steps, transposed, output_padding, groups, same)
    return gradient_types(dout, output, input, weight, output_mask)


def _add_gradient_rule(operator: Value, gradient: Value) -> None:
    @operator.gradient
    def _(
        dout: Value,
        input: Value,
        weight: Value,
        bias: Value,
        stride: Sizes,
        padding: Sizes | str,
        dilation: Sizes,
        transposed: bool,
        output_padding: Sizes,
        groups: int,
    ) -> Value:
        # One call for each gradient, so that only those that are needed are computed.
        options = (stride, padding, dilation, transposed, output_padding, groups)
        call = (dout, input, weight, None, *options)
        dbias = None if bias is None else gradient(*call, (0, 0, 1))[2]
        return gradient(*call, (1, 0, 0))[0], gradient(*call, (0, 1, 0))[1], dbias


_add_gradient_rule(convolution, convolution_grad)
_add_gradient_rule(convolution_str, convolution_str_grad)
