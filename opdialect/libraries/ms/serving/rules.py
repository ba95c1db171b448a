"""Argument types and pieces of shape rules that the fused operators share."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.libraries.ms.base import InitInt
from opdialect.libraries.ms.rules import require_dtype, require_shape, require_type
from opdialect.model.dtypes import FLOATS

FloatsOrInt8: TypeAlias = Annotated[Tensor, Constraint(dtypes=(*FLOATS, "int8"))]
Floats2: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(2,))]
Rows: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=tuple(range(1, 9)))]
Precision: TypeAlias = Annotated[InitInt, Constraint(minimum=0, maximum=1)]
"""Ascend's choice between accuracy and speed. Both compute the same formula."""


def require_absent(tensor: Tensor | None, name: str) -> None:
    require(tensor is None, f"'{name}' is not supported")


def require_per_channel(tensor: Tensor | None, result: tuple[int, ...], name: str) -> None:
    """One element for each position in the last dimension of `result`, or one for all."""
    if tensor is not None:
        require(tensor.ndim <= len(result), f"'{name}' must have at most rank {len(result)}")
        for size in tensor.shape[:-1]:
            require(size == 1, f"'{name}' may vary only along its last dimension: {tensor.shape}")
        require(
            tensor.size in (1, result[-1]),
            f"'{name}' must have 1 or {result[-1]} elements, got {tensor.size}",
        )


def require_offset(offset: Tensor | None, scale: Tensor | None, name: str) -> None:
    """An offset may be left out. If it is given, it has the type of its scale."""
    if scale is None:
        require(offset is None, f"'{name}' needs its scale")
    else:
        require_type(offset, scale.shape, scale.dtype, name)


def require_bias(bias: Tensor | None, shape: tuple[int, ...], dtype: str, name: str) -> None:
    """Ascend pairs half precision with a bias in float32."""
    require_shape(bias, shape, name)
    if bias is not None and bias.dtype != "float32":
        require_dtype(bias, dtype, name)


def per_column(weight: Tensor) -> tuple[int, ...]:
    """The shape with one element for each column of a matrix, or of each matrix in a stack."""
    return (*weight.shape[:-2], weight.shape[-1])


def require_weight(
    weight: Tensor, scale: Tensor | None, dtype: str, name: str, scale_name: str
) -> None:
    """A weight has the `dtype` of the data, or else is int8 and has a scale for each column."""
    require_dtype(weight, dtype if scale is None else "int8", name)
    require_type(scale, per_column(weight), dtype, scale_name)
