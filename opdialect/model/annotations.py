"""The type annotations with which Python definitions declare their arguments."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from opdialect.model.dtypes import FLOATS, INTEGERS
from opdialect.model.kinds import Kind
from opdialect.model.vocabulary import Tensor


@dataclass(frozen=True, eq=False)
class Constraint:
    """Goes in `Annotated[...]`. Each field that is set is the key of that name on the argument."""

    kind: Kind | None = None
    dtypes: tuple[str, ...] | None = None
    ranks: tuple[int, ...] | None = None
    minimum: float | None = None
    maximum: float | None = None
    casts: tuple[str, ...] | None = None
    handler: str | None = None
    strided: bool | None = None
    prim_init: bool | None = None
    doc: str | None = None


FloatTensor: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS)]
IntTensor: TypeAlias = Annotated[Tensor, Constraint(dtypes=INTEGERS)]
TensorOrNumber: TypeAlias = Annotated[Tensor, Constraint(casts=("number",))]
Number: TypeAlias = Annotated[float, Constraint(kind=Kind.NUMBER)]
Unsigned: TypeAlias = Annotated[int, Constraint(kind=Kind.UNSIGNED)]
DType: TypeAlias = Annotated[str, Constraint(kind=Kind.DTYPE)]
Shape: TypeAlias = Annotated[tuple[int, ...], Constraint(kind=Kind.UNSIGNED)]
"""Sizes. As an input of a functor, the shape of the tensor that a program passes."""
