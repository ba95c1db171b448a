"""The `ms` dialect, and the argument types that its families share."""

from typing import Annotated, Any, TypeAlias

from opdialect.api import Constraint, Dialect, DType, Number, Tensor

ms = Dialect("ms")
ms.is_built_in = True
op = ms.operators
"""`op.mul` is the operator `mul`, whichever family defines it."""

Value: TypeAlias = Any
"""In a gradient rule, a tensor that operators and `+ - * /` apply to."""

Ints: TypeAlias = Annotated[tuple[int, ...], Constraint(casts=("list[int]",))]
Tensors: TypeAlias = Annotated[tuple[Tensor, ...], Constraint(casts=("list[tensor]",))]
Dims: TypeAlias = Annotated[tuple[int, ...], Constraint(casts=("int", "list[int]"))]
Natural: TypeAlias = Annotated[int, Constraint(minimum=0)]
Positive: TypeAlias = Annotated[int, Constraint(minimum=1)]
IntOrTensor: TypeAlias = Annotated[int, Constraint(casts=("tensor",))]
NumberOrTensor: TypeAlias = Annotated[Number, Constraint(casts=("tensor",))]
IndexTensor: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int32", "int64"))]
Size: TypeAlias = Annotated[Ints, Constraint(minimum=0)]
Scalar: TypeAlias = Annotated[Tensor, Constraint(ranks=(0,))]
Fraction: TypeAlias = Annotated[float, Constraint(minimum=0, maximum=1)]

PRIM_INIT = Constraint(prim_init=True)
InitBool: TypeAlias = Annotated[bool, PRIM_INIT]
InitInt: TypeAlias = Annotated[int, PRIM_INIT]
InitFloat: TypeAlias = Annotated[float, PRIM_INIT]
InitAxes: TypeAlias = Annotated[tuple[int, ...], Constraint(casts=("int",)), PRIM_INIT]
InitMagnitude: TypeAlias = Annotated[InitFloat, Constraint(minimum=0, casts=("int", "bool"))]
IndexType: TypeAlias = Annotated[DType, Constraint(dtypes=("int32", "int64")), PRIM_INIT]
