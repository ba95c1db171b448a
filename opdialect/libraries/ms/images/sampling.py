"""Resizing by interpolation, and sampling at the points of a grid."""

from typing import Annotated, Any, Literal, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import PRIM_INIT, InitBool, Sizes, Value, Wanted, ms, op
from opdialect.libraries.ms.images.geometry import scaled_size
from opdialect.libraries.ms.rules import like, require_filled, require_flags, require_type

Extents: TypeAlias = Annotated[Sizes, Constraint(minimum=1, casts=("list[int]",))]
Scales: TypeAlias = Annotated[tuple[float, ...], Constraint(minimum=0, casts=("list[float]",))]
Interpolation: TypeAlias = Annotated[
    Literal["bilinear", "nearest", "BILINEAR", "NEAREST"], PRIM_INIT
]
Outside: TypeAlias = Annotated[
    Literal["zeros", "border", "reflection", "ZEROS", "BORDER", "REFLECTION"], PRIM_INIT
]


def resized(
    shape: Sizes, output_size: Sizes | None, scales: tuple[float, ...] | None, rank: int
) -> Sizes:
    require((output_size is None) != (scales is None), "give either 'output_size' or 'scales'")
    for at in range(rank):
        require(shape[2 + at] > 0, f"'x' has an empty image: shape {shape}")
    sizes = [0] * rank
    if output_size is not None:
        require(len(output_size) == rank, f"'output_size' needs {rank} values, got {output_size}")
        sizes = [output_size[at] for at in range(rank)]
    elif scales is not None:
        require(len(scales) == rank, f"'scales' needs {rank} values, got {scales}")
        sizes = [scaled_size(shape[2 + at], scales[at]) for at in range(rank)]
        for size in sizes:
            require(size > 0, f"'scales' {scales} leave nothing of shape {shape}")
    return (shape[0], shape[1], *sizes)


def unresized(
    dy: Tensor, input_size: Sizes, output_size: Sizes | None, scales: Any, rank: int
) -> Tensor:
    require(len(input_size) == rank + 2, f"'input_size' needs {rank + 2} values, got {input_size}")
    require_type(dy, resized(input_size, output_size, scales, rank), dy.dtype, "dy")
    return Tensor(input_size, dy.dtype)


def upsampling_options(method: str, rank: int, how: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of an upsampling operator, and those of its gradient."""
    name, class_name = f"upsample_{method}{rank}d", f"Upsample{method.title()}{rank}D"
    doc = f"Resizes {rank}-D images to `output_size`, or by `scales`, {how}."
    forward = {"name": name, "class_name": class_name, "has_function": False}
    backward = {"name": f"{name}_grad", "class_name": f"{class_name}Grad", "differentiable": False}
    return (
        forward | {"results": "y", "doc": doc},
        forward | backward | {"results": "dx", "doc": f"The gradient of `{name}`."},
    )


def define_nearest(rank: int) -> None:
    forward, backward = upsampling_options("nearest", rank, "by repeating or dropping elements")
    images = Constraint(ranks=(rank + 2,))

    @ms.operator(**forward)
    def resize(
        x: Annotated[Tensor, images],
        output_size: Extents | None = None,
        scales: Scales | None = None,
    ) -> Tensor:
        return Tensor(resized(x.shape, output_size, scales, rank), x.dtype)

    @ms.operator(**backward)
    def unresize(
        dy: Annotated[FloatTensor, images],
        input_size: Extents,
        output_size: Extents | None = None,
        scales: Scales | None = None,
    ) -> Tensor:
        return unresized(dy, input_size, output_size, scales, rank)

    @resize.gradient
    def _(x: Value, output_size: Sizes | None, scales: Value, dout: Value) -> Value:
        return unresize(dout, x.shape, output_size, scales) if x.size else op.zeros_like_ext(x)


def define_interpolation(method: str, rank: int, prim_init: bool = False) -> None:
    forward, backward = upsampling_options(method, rank, f"by {method} interpolation")
    images, corners = Constraint(ranks=(rank + 2,)), Constraint(prim_init=prim_init)

    @ms.operator(**forward)
    def resize(
        x: Annotated[FloatTensor, images],
        output_size: Extents | None = None,
        scales: Scales | None = None,
        align_corners: Annotated[bool, corners] = False,
    ) -> Tensor:
        return Tensor(resized(x.shape, output_size, scales, rank), x.dtype)

    @ms.operator(**backward)
    def unresize(
        dy: Annotated[FloatTensor, images],
        input_size: Extents,
        output_size: Extents | None = None,
        scales: Scales | None = None,
        align_corners: Annotated[bool, corners] = False,
    ) -> Tensor:
        return unresized(dy, input_size, output_size, scales, rank)

    @resize.gradient
    def _(x: Value, output_size: Value, scales: Value, align_corners: bool, dout: Value) -> Value:
        options = (output_size, scales, align_corners)
        return unresize(dout, x.shape, *options) if x.size else op.zeros_like_ext(x)


def sampled(input_x: Tensor, grid: Tensor, rank: int) -> Tensor:
    points = [grid.shape[1 + at] for at in range(rank)]
    require_type(grid, (input_x.shape[0], *points, rank), input_x.dtype, "grid")
    require_filled(input_x, rank, "input_x")
    return Tensor((input_x.shape[0], input_x.shape[1], *points), input_x.dtype)


def define_grid_sampler(rank: int) -> None:
    name, class_name = f"grid_sampler_{rank}d", f"GridSampler{rank}D"
    images = Constraint(ranks=(rank + 2,))

    @ms.operator(name=name, class_name=class_name, has_function=False)
    def sample(
        input_x: Annotated[FloatTensor, images],
        grid: Annotated[FloatTensor, images],
        interpolation_mode: Interpolation = "bilinear",
        padding_mode: Outside = "zeros",
        align_corners: InitBool = False,
    ) -> Tensor:
        """Reads images at the points of `grid`, whose coordinates, x first, run from -1 to 1."""
        return sampled(input_x, grid, rank)

    @ms.operator(
        name=f"{name}_grad",
        class_name=f"{class_name}Grad",
        has_function=False,
        differentiable=False,
        results=("dx", "dgrid"),
        doc=f"The gradients of `{name}` that `output_mask` asks for.",
    )
    def unsample(
        grad: Annotated[FloatTensor, images],
        input_x: Annotated[FloatTensor, images],
        grid: Annotated[FloatTensor, images],
        interpolation_mode: Interpolation = "bilinear",
        padding_mode: Outside = "zeros",
        align_corners: InitBool = False,
        output_mask: Annotated[Wanted, PRIM_INIT] = (1, 1),
    ) -> tuple[Tensor, Tensor]:
        require_type(grad, sampled(input_x, grid, rank).shape, input_x.dtype, "grad")
        require_flags(output_mask, 2)
        return like(input_x), like(grid)

    @sample.gradient
    def _(
        input_x: Value,
        grid: Value,
        interpolation_mode: str,
        padding_mode: str,
        align_corners: bool,
        dout: Value,
    ) -> tuple[Value, Value]:
        call = (dout, input_x, grid, interpolation_mode, padding_mode, align_corners)
        return unsample(*call, (1, 0))[0], unsample(*call, (0, 1))[1]


define_nearest(1)
define_nearest(2)
define_nearest(3)
define_interpolation("linear", 1)
define_interpolation("bilinear", 2)
define_interpolation("bicubic", 2)
define_interpolation("trilinear", 3, prim_init=True)
define_grid_sampler(2)
define_grid_sampler(3)
