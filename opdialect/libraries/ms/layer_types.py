"""The argument types and rule pieces that the families of network layers share."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.model.dtypes import FLOATS

Floats1: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(1,))]
Floats3: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(3,))]
Floats4: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(4,))]
Floats5: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(5,))]

Signal: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(2, 3))]
"""Channels and one spatial dimension, with or without a batch. Likewise the next two."""
Image: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(3, 4))]
Volume: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(4, 5))]

Sizes: TypeAlias = tuple[int, ...]
BareSteps: TypeAlias = Annotated[Sizes, Constraint(minimum=1)]
BareMargins: TypeAlias = Annotated[Sizes, Constraint(minimum=0)]
Steps: TypeAlias = Annotated[BareSteps, Constraint(casts=("int", "list[int]"))]
"""A positive number for each spatial dimension, or one for all."""
Margins: TypeAlias = Annotated[Steps, Constraint(minimum=0)]

Wanted: TypeAlias = Annotated[Sizes, Constraint(minimum=0, maximum=1)]
"""A flag for each result of a gradient operator. An unwanted result is zeros."""


def require_flags(output_mask: tuple[int, ...], count: int) -> None:
    require(len(output_mask) == count, f"'output_mask' must have {count} flags, got {output_mask}")


def require_filled(input: Tensor, rank: int, name: str) -> None:
    for at in range(rank):
        require(
            input.shape[at - rank] > 0, f"'{name}' has an empty spatial dimension: {input.shape}"
        )


def statistic_dtype(dtype: str) -> str:
    """Statistics of half-precision data are kept in float32."""
    return "float64" if dtype == "float64" else "float32"


def like(tensor: Tensor) -> Tensor:
    return Tensor(tensor.shape, tensor.dtype)
