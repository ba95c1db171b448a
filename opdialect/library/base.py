"""The `ms` dialect, and the argument types that its families share."""

from typing import Annotated, Any, TypeAlias

from opdialect import Constraint, Dialect, Number, Tensor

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
