"""The `ms` dialect, and the argument types that its families share."""

from typing import Annotated, Any, TypeAlias

from opdialect import Constraint, Dialect, Tensor

ms = Dialect("ms")
op = ms.operators
"""`op.mul` is the operator `mul`, whichever family defines it."""

Value: TypeAlias = Any
"""In a gradient rule, a tensor that operators and `+ - * /` apply to."""

Ints: TypeAlias = Annotated[tuple[int, ...], Constraint(casts=("list[int]",))]
Tensors: TypeAlias = Annotated[tuple[Tensor, ...], Constraint(casts=("list[tensor]",))]
