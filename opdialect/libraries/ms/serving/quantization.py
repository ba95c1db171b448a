"""Conversions of floats to int8."""

from typing import Annotated, Literal, TypeAlias

from opdialect.api import Constraint, DType, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import CONSTANT, INTERNAL, Floats1, Real, ms
from opdialect.libraries.ms.layers.normalization import root_mean_square
from opdialect.libraries.ms.rules import like, require_type, statistic_dtype
from opdialect.libraries.ms.serving.rules import Rows, require_per_channel

Rounding: TypeAlias = Literal["ROUND", "FLOOR", "CEIL", "TRUNC"]
Int8Type: TypeAlias = Annotated[DType, Constraint(dtypes=("int8",))]


@ms.operator(results="y", **INTERNAL, **CONSTANT)
def quant_v2(
    x: Rows,
    scale: FloatTensor,
    offset: Real,
    sqrt_mode: bool = False,
    rounding_mode: Rounding = "ROUND",
    dst_type: Int8Type = "int8",
) -> Tensor:
    """`x * scale + offset`, rounded and limited to int8. `sqrt_mode` applies the scale twice.

    `scale` and `offset` have one element, or one for each position in the last dimension.
    """
    require_per_channel(scale, x.shape, "scale")
    require_per_channel(offset, x.shape, "offset")
    return Tensor(x.shape, dst_type)


@ms.operator(results=("y", "scale"), **INTERNAL, **CONSTANT)
def dynamic_quant_ext(x: Rows, smooth_scales: Floats1 | None = None) -> tuple[Tensor, Tensor]:
    """Each row of `x * smooth_scales` in int8, and the scale that multiplies it back.

    The scale takes the greatest magnitude in the row to 127. A row of zeros has the scale 0.
    """
    require(x.shape[-1] > 0, f"the rows of 'x' must not be empty, got shape {x.shape}")
    require_type(smooth_scales, x.shape[-1:], x.dtype, "smooth_scales")
    return Tensor(x.shape, "int8"), Tensor(x.shape[:-1], statistic_dtype(x.dtype))


@ms.operator(results=("y1", "y2", "x"), class_name="AddRmsNormQuantV2", has_class=False, **INTERNAL)
def add_rmsnorm_quant_v2(
    x1: Rows, x2: Rows, gamma: Rows, scale: FloatTensor, offset: Real, epsilon: float = 1e-5
) -> tuple[Tensor, Tensor, Tensor]:
    """`rms_norm(x1 + x2, gamma) / scale + offset` in int8, zeros like it, and the sum.

    Unlike `quant_v2`, it divides by its scale. The second result is for a second scale, which
    Ascend's kernel takes and this operator does not.
    """
    require_type(x2, x1.shape, x1.dtype, "x2")
    root_mean_square(x1, gamma, "x1")
    require_per_channel(scale, x1.shape, "scale")
    require_per_channel(offset, x1.shape, "offset")
    return Tensor(x1.shape, "int8"), Tensor(x1.shape, "int8"), like(x1)
