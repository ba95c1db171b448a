"""Average, adaptive and maximum pooling, and unpooling."""

# MindSpore gives lists a lone int as their default.
# pyright: reportArgumentType=false

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.libraries.ms.base import (
    BareMargins,
    BareSteps,
    Floats4,
    Image,
    IndexTensor,
    IndexType,
    InitBool,
    Margins,
    Positive,
    Signal,
    Sizes,
    Steps,
    Value,
    Volume,
    ms,
    op,
)
from opdialect.libraries.ms.images.geometry import (
    covered_size,
    mask_bytes,
    spread,
    window_count,
    window_span,
)
from opdialect.libraries.ms.indexing.scatter import gathered_by_last_write
from opdialect.libraries.ms.rules import like, require_filled, require_shape, require_type

Kernel: TypeAlias = Annotated[BareSteps, Constraint(handler="to_kernel_size", prim_init=True)]
Strides: TypeAlias = Annotated[Kernel, Constraint(handler="to_strides")]
Pads: TypeAlias = Annotated[Kernel, Constraint(handler="to_output_padding", minimum=0)]
Dilation: TypeAlias = Annotated[Kernel, Constraint(handler="to_dilations")]
Kept: TypeAlias = Annotated[Steps, Constraint(minimum=-1)]
"""Result sizes, in which -1 keeps the input's."""
OneOrTwo: TypeAlias = Annotated[BareSteps, Constraint(casts=("int",))]


def pooled(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    rank: int,
    names: tuple[str, str, str] = ("input", "stride", "padding"),
) -> Sizes:
    kernel, gaps = spread(kernel_size, rank, "kernel_size"), spread(dilation, rank, "dilation")
    strides = spread(kernel_size if stride is None else stride, rank, names[1])
    margins = spread(padding, rank, names[2])
    spans = [window_span(kernel[at], gaps[at]) for at in range(rank)]
    require_filled(input, rank, names[0])
    counts = [
        window_count(input.shape[at - rank], spans[at], strides[at], margins[at], ceil_mode)
        for at in range(rank)
    ]
    for at in range(rank):
        require(
            2 * margins[at] <= kernel[at],
            f"'{names[2]}' must be at most half of 'kernel_size', got {padding}",
        )
        require(counts[at] > 0, f"'kernel_size' {kernel_size} does not fit shape {input.shape}")
    return (*input.shape[:-rank], *counts)


def require_divisor(divisor: int | None) -> None:
    require(divisor is None or divisor != 0, "'divisor_override' must not be 0")


@ms.operator(class_name="AvgPool1D", function_name="avg_pool1d_ext")
def avg_pool1d(
    input: Signal,
    kernel_size: Steps,
    stride: Steps | None = None,
    padding: Margins = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of a signal."""
    return Tensor(pooled(input, kernel_size, stride, padding, (1,), ceil_mode, 1), input.dtype)


@avg_pool1d.gradient
def _(
    input: Value,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    dout: Value,
) -> Value:
    step = kernel_size[0] if stride is None else stride[0]
    rows = op.expand_dims(dout, -2), op.expand_dims(input, -2)
    window = (1, kernel_size[0]), (1, step), (0, padding[0])
    return op.reshape(op.avg_pool2d_grad(*rows, *window, ceil_mode, count_include_pad), input.shape)


@ms.operator(class_name="AvgPool2D", has_function=False)
def avg_pool2d(
    input: Image,
    kernel_size: Steps,
    stride: Steps,
    padding: Margins = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of an image, or its sum over `divisor_override`."""
    require_divisor(divisor_override)
    return Tensor(pooled(input, kernel_size, stride, padding, (1,), ceil_mode, 2), input.dtype)


@avg_pool2d.gradient
def _(
    input: Value,
    kernel_size: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
    dout: Value,
) -> Value:
    window = (kernel_size, stride, padding, ceil_mode)
    return op.avg_pool2d_grad(dout, input, *window, count_include_pad, divisor_override)


@ms.operator(class_name="AvgPool2DGrad", has_function=False, differentiable=False)
def avg_pool2d_grad(
    grad: Image,
    image: Image,
    kernel_size: Steps,
    stride: Steps,
    padding: Margins = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The gradient of `avg_pool2d`."""
    require_divisor(divisor_override)
    names = ("image", "stride", "padding")
    shape = pooled(image, kernel_size, stride, padding, (1,), ceil_mode, 2, names)
    require_type(grad, shape, image.dtype, "grad")
    return like(image)


def adapted(input: Tensor, output_size: Sizes, rank: int) -> Tensor:
    wanted = spread(output_size, rank, "output_size")
    require_filled(input, rank, "input")
    sizes = [input.shape[at - rank] if wanted[at] == -1 else wanted[at] for at in range(rank)]
    return Tensor((*input.shape[:-rank], *sizes), input.dtype)


def unadapted(grad: Tensor, input: Tensor, rank: int, names: tuple[str, str]) -> Tensor:
    require_filled(input, rank, names[1])
    require_type(grad, (*input.shape[:-rank], *grad.shape[-rank:]), input.dtype, names[0])
    return like(input)


@ms.operator(class_name="AdaptiveAvgPool1D")
def adaptive_avg_pool1d(input: Signal, output_size: Positive) -> Tensor:
    """The means of `output_size` windows that cover a signal evenly."""
    return adapted(input, (output_size,), 1)


@adaptive_avg_pool1d.gradient
def _(input: Value, dout: Value) -> Value:
    rows = op.adaptive_avg_pool2d_grad_ext(op.expand_dims(dout, -2), op.expand_dims(input, -2))
    return op.reshape(rows, input.shape)


@ms.operator(class_name="AdaptiveAvgPool2DExt", has_function=False)
def adaptive_avg_pool2d_ext(
    input: Image, output_size: Annotated[Kept, Constraint(handler="to_2d_paddings")]
) -> Tensor:
    """The means of `output_size` windows that cover an image evenly. A size of -1 is kept."""
    return adapted(input, output_size, 2)


@adaptive_avg_pool2d_ext.gradient
def _(input: Value, dout: Value) -> Value:
    return op.adaptive_avg_pool2d_grad_ext(dout, input)


@ms.operator(class_name="AdaptiveAvgPool2DGradExt", differentiable=False)
def adaptive_avg_pool2d_grad_ext(grad_output: Image, x: Image) -> Tensor:
    """The gradient of `adaptive_avg_pool2d_ext`."""
    return unadapted(grad_output, x, 2, ("grad_output", "x"))


@ms.operator(class_name="AdaptiveAvgPool3DExt")
def adaptive_avg_pool3d_ext(input: Volume, output_size: Kept) -> Tensor:
    """The means of `output_size` windows that cover a volume evenly. A size of -1 is kept."""
    require(0 not in input.shape, f"'input' must not be empty, got shape {input.shape}")
    return adapted(input, output_size, 3)


@adaptive_avg_pool3d_ext.gradient
def _(input: Value, dout: Value) -> Value:
    return op.adaptive_avg_pool3d_grad_ext(dout, input)


@ms.operator(
    class_name="AdaptiveAvgPool3DGradExt",
    has_function=False,
    differentiable=False,
    results="output_grad",
)
def adaptive_avg_pool3d_grad_ext(input_grad: Volume, input: Volume) -> Tensor:
    """The gradient of `adaptive_avg_pool3d_ext`."""
    return unadapted(input_grad, input, 3, ("input_grad", "input"))


def max_pooled(
    x: Tensor,
    kernel_size: Sizes,
    strides: Sizes | None,
    pads: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Sizes:
    return pooled(x, kernel_size, strides, pads, dilation, ceil_mode, 2, ("x", "strides", "pads"))


def mask_shape(shape: Sizes, kernel_size: Sizes) -> Sizes:
    return (shape[0], shape[1], kernel_size[0] * kernel_size[-1], mask_bytes(shape[2] * shape[3]))


@ms.operator(has_function=False, results=("output", "argmax"))
def max_pool_with_indices(
    x: Floats4,
    kernel_size: Kernel,
    strides: Strides | None = None,
    pads: Pads = 0,
    dilation: Dilation = (1, 1),
    ceil_mode: InitBool = False,
    argmax_type: IndexType = "int64",
) -> tuple[Tensor, Tensor]:
    """The maximum of each window, and the flat index in its image of the first to reach it."""
    shape = max_pooled(x, kernel_size, strides, pads, dilation, ceil_mode)
    return Tensor(shape, x.dtype), Tensor(shape, argmax_type)


@ms.operator(has_function=False, results=("output", "mask"))
def max_pool_with_mask(
    x: Floats4,
    kernel_size: Kernel,
    strides: Strides | None = None,
    pads: Pads = 0,
    dilation: Dilation = (1, 1),
    ceil_mode: InitBool = False,
    argmax_type: IndexType = "int64",
) -> tuple[Tensor, Tensor]:
    """The maximum of each window, and for each place in the kernel a bit for each window it won."""
    shape = max_pooled(x, kernel_size, strides, pads, dilation, ceil_mode)
    return Tensor(shape, x.dtype), Tensor(mask_shape(shape, kernel_size), "int8")


@ms.operator(has_function=False, differentiable=False, results="y")
def max_pool_grad_with_indices(
    x: Floats4,
    grad: Floats4,
    argmax: IndexTensor,
    kernel_size: Kernel,
    strides: Strides | None = None,
    pads: Pads = 0,
    dilation: Dilation = (1, 1),
    ceil_mode: InitBool = False,
    argmax_type: IndexType = "int64",
) -> Tensor:
    """The gradient of `max_pool_with_indices`."""
    shape = max_pooled(x, kernel_size, strides, pads, dilation, ceil_mode)
    require_type(grad, shape, x.dtype, "grad")
    require_shape(argmax, shape, "argmax")
    return like(x)


@ms.operator(has_function=False, differentiable=False, results="y")
def max_pool_grad_with_mask(
    x: Floats4,
    grad: Floats4,
    mask: Annotated[Tensor, Constraint(dtypes=("int8",), ranks=(4,))],
    kernel_size: Kernel,
    strides: Strides | None = None,
    pads: Pads = 0,
    dilation: Dilation = (1, 1),
    ceil_mode: InitBool = False,
    argmax_type: IndexType = "int64",
) -> Tensor:
    """The gradient of `max_pool_with_mask`."""
    shape = max_pooled(x, kernel_size, strides, pads, dilation, ceil_mode)
    require_type(grad, shape, x.dtype, "grad")
    require_shape(mask, mask_shape(shape, kernel_size), "mask")
    return like(x)


def max_pool_gradient(gradient: Value) -> Value:
    def rule(
        x: Value,
        kernel_size: Sizes,
        strides: Sizes | None,
        pads: Sizes,
        dilation: Sizes,
        ceil_mode: bool,
        out: Value,
        dout: Value,
    ) -> Value:
        return gradient(x, dout[0], out[1], kernel_size, strides, pads, dilation, ceil_mode)

    return rule


max_pool_with_indices.gradient(max_pool_gradient(max_pool_grad_with_indices))
max_pool_with_mask.gradient(max_pool_gradient(max_pool_grad_with_mask))


@ms.operator(class_name="MaxUnpool2DExt")
def max_unpool2d_ext(
    input: Annotated[Tensor, Constraint(ranks=(3, 4))],
    indices: IndexTensor,
    kernel_size: OneOrTwo,
    stride: OneOrTwo | None = None,
    padding: Annotated[OneOrTwo, Constraint(minimum=0)] = 0,
    output_size: BareMargins | None = None,
) -> Tensor:
    """Zeros, but for each element of `input` at its flat index in `indices`."""
    require_shape(indices, input.shape, "indices")
    require_filled(input, 2, "input")
    kernel, margins = spread(kernel_size, 2, "kernel_size"), spread(padding, 2, "padding")
    strides = spread(kernel_size if stride is None else stride, 2, "stride")
    sizes = [
        covered_size(input.shape[at - 2], kernel[at], strides[at], margins[at]) for at in (0, 1)
    ]
    if output_size is not None:
        require(
            len(output_size) == 2 or output_size[:-2] == input.shape[:-2],
            f"'output_size' must be two sizes or a whole shape, got {output_size}",
        )
        for at in (0, 1):
            require(
                abs(output_size[at - 2] - sizes[at]) <= strides[at],
                f"'output_size' must be within a stride of {sizes}, got {output_size}",
            )
        sizes = [output_size[-2], output_size[-1]]
    require(sizes[0] > 0 and sizes[1] > 0, f"'padding' and 'output_size' leave the sizes {sizes}")
    return Tensor((*input.shape[:-2], *sizes), input.dtype)


@max_unpool2d_ext.gradient
def _(indices: Value, dout: Value) -> tuple[Value, None]:
    places, flat = op.flatten_ext(indices, -2, -1), op.flatten_ext(dout, -2, -1)
    return op.reshape(gathered_by_last_write(flat, -1, places), indices.shape), None
