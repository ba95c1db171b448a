"""The unfolding of images into a column for each window, and the reverse."""

# MindSpore gives lists a lone int as their default.
# pyright: reportArgumentType=false

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.libraries.ms.base import BareSteps, Sizes, Value, ms, op
from opdialect.libraries.ms.images.convolution_shapes import window_counts
from opdialect.libraries.ms.images.geometry import spread
from opdialect.libraries.ms.rules import require_filled
from opdialect.model.dtypes import COMPLEXES, FLOATS

Pair: TypeAlias = Annotated[BareSteps, Constraint(casts=("list[int]",), handler="to_pair")]
MarginPair: TypeAlias = Annotated[Pair, Constraint(minimum=0)]
AnyImage: TypeAlias = Annotated[Tensor, Constraint(ranks=(3, 4))]
Columns: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS + COMPLEXES, ranks=(2, 3))]


def column_sizes(
    sizes: Sizes, kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes
) -> tuple[int, int]:
    """The elements in a window, and the number of windows."""
    height, width = spread(kernel_size, 2, "kernel_size")
    rows, columns = window_counts(sizes, (height, width), stride, padding, dilation, 2)
    return height * width, rows * columns


def unfolded(
    input: AnyImage,
    kernel_size: Pair,
    dilation: Pair = 1,
    padding: MarginPair = 0,
    stride: Pair = 1,
) -> Tensor:
    """A column for each window of an image, holding the window's elements channel by channel."""
    require_filled(input, 2, "input")
    area, windows = column_sizes(input.shape[-2:], kernel_size, dilation, padding, stride)
    return Tensor((*input.shape[:-3], input.shape[-3] * area, windows), input.dtype)


im2col_ext = ms.operator(name="im2col_ext", class_name="Im2ColExt", function_name="unfold_ext")(
    unfolded
)
ms.operator(name="col2im_grad", class_name="Col2ImGrad", has_function=False, differentiable=False)(
    unfolded
)


@im2col_ext.gradient
def _(
    input: Value, kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes, dout: Value
) -> Value:
    return op.col2im_ext(dout, input.shape[-2:], kernel_size, dilation, padding, stride)


@ms.operator(class_name="Col2ImExt", function_name="fold_ext")
def col2im_ext(
    input: Columns,
    output_size: Pair,
    kernel_size: Pair,
    dilation: Pair = 1,
    padding: MarginPair = 0,
    stride: Pair = 1,
) -> Tensor:
    """Puts each column back in its window of an image, adding where windows overlap."""
    height, width = spread(output_size, 2, "output_size")
    area, windows = column_sizes((height, width), kernel_size, dilation, padding, stride)
    rows, columns = input.shape[-2], input.shape[-1]
    require(rows % area == 0, f"'input' must have a multiple of {area} rows, got {rows}")
    require(columns == windows, f"'input' must have {windows} columns, got {columns}")
    return Tensor((*input.shape[:-2], rows // area, height, width), input.dtype)


@col2im_ext.gradient
def _(kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes, dout: Value) -> Value:
    return op.col2im_grad(dout, kernel_size, dilation, padding, stride)
