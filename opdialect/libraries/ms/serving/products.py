"""Matrix products with one or both factors in int8."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, DType, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import CONSTANT, PRIM_INIT, InitBool, Natural, ms
from opdialect.libraries.ms.layers.linalg import flipped_product
from opdialect.libraries.ms.rules import require_dtype, require_shape
from opdialect.libraries.ms.serving.rules import require_bias, require_offset, require_per_channel
from opdialect.model.dtypes import FLOATS

MATRICES = Constraint(ranks=(2, 3, 4, 5, 6))
PACKED_SCALES = ("int64", "uint64")
"""The dtypes of a scale whose low 32 bits are those of a float32."""

FloatMatrices: TypeAlias = Annotated[FloatTensor, MATRICES]
Int8Matrices: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int8",)), MATRICES]
Scale: TypeAlias = Annotated[Tensor, Constraint(dtypes=(*FLOATS, *PACKED_SCALES))]
Bias: TypeAlias = Annotated[Tensor, Constraint(dtypes=(*FLOATS, "int32"), ranks=(1, 3))]
ResultType: TypeAlias = Annotated[
    DType, Constraint(dtypes=("int8", "float16", "bfloat16")), PRIM_INIT
]
GroupSize: TypeAlias = Annotated[Natural, PRIM_INIT]


@ms.operator(results="y", dtype_groups=[("x1", "x2")], **CONSTANT)
def quant_batch_matmul(
    x1: Int8Matrices,
    x2: Int8Matrices,
    scale: Scale,
    offset: FloatTensor | None = None,
    bias: Bias | None = None,
    pertokenScaleOptional: FloatTensor | None = None,
    transpose_x1: InitBool = False,
    transpose_x2: InitBool = False,
    dtype: ResultType = "float16",
) -> Tensor:
    """`x1 @ x2`, times `scale` for each column and `pertokenScaleOptional` for each row.

    An int32 `bias` is added before the scales. A float `bias`, or `offset`, is added after them.
    An integer `scale` holds the bits of a float32 in its low half.
    """
    shape = flipped_product(x1, x2, transpose_x1, transpose_x2, "x2").shape
    require_per_channel(scale, shape, "scale")
    require(
        dtype != "int8" or scale.dtype not in PACKED_SCALES,
        "an integer 'scale' is not supported for an int8 result, as it may hold an offset too",
    )
    require_per_channel(offset, shape, "offset")
    require_shape(pertokenScaleOptional, shape[-2:-1], "pertokenScaleOptional")
    if bias is not None:
        require_shape(bias, shape[-1:] if bias.ndim == 1 else (*shape[:-2], 1, shape[-1]), "bias")
    if offset is not None:
        require(pertokenScaleOptional is None, "'offset' does not go with 'pertokenScaleOptional'")
        require(bias is None or bias.dtype == "int32", "'offset' does not go with a float 'bias'")
    return Tensor(shape, dtype)


@ms.operator(results="y")
def weight_quant_batch_matmul(
    x: FloatMatrices,
    weight: Int8Matrices,
    antiquant_scale: FloatTensor,
    antiquant_offset: FloatTensor | None = None,
    quant_scale: FloatTensor | None = None,
    quant_offset: FloatTensor | None = None,
    bias: FloatTensor | None = None,
    transpose_x: InitBool = False,
    transpose_weight: InitBool = False,
    antiquant_group_size: GroupSize = 0,
) -> Tensor:
    """`x @ ((weight + antiquant_offset) * antiquant_scale) + bias`.

    The scale has one element, or one for each column of the result. With `antiquant_group_size`,
    it has a row of those for each run of that many rows of `weight`. With `quant_scale`, the
    result is multiplied by it, moved by `quant_offset` and rounded to int8.
    """
    floats = Tensor(weight.shape, x.dtype)
    shape = flipped_product(x, floats, transpose_x, transpose_weight, "weight").shape
    if antiquant_group_size == 0:
        require_per_channel(antiquant_scale, weight.shape[:-1] + shape[-1:], "antiquant_scale")
    else:
        require(
            not transpose_weight, "'antiquant_group_size' is not supported with 'transpose_weight'"
        )
        groups = (weight.shape[-2] + antiquant_group_size - 1) // antiquant_group_size
        require_shape(antiquant_scale, (groups, shape[-1]), "antiquant_scale")
    require_dtype(antiquant_scale, x.dtype, "antiquant_scale")
    require_offset(antiquant_offset, antiquant_scale, "antiquant_offset")
    require_per_channel(quant_scale, shape, "quant_scale")
    require_offset(quant_offset, quant_scale, "quant_offset")
    if bias is not None:
        require_bias(bias, (1, shape[-1]) if bias.ndim == 2 else shape[-1:], x.dtype, "bias")
    return Tensor(shape, x.dtype if quant_scale is None else "int8")
