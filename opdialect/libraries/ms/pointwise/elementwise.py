"""What the pointwise families share: argument types, and the rules of the commonest signatures."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from opdialect.api import (
    Constraint,
    DType,
    FloatTensor,
    Number,
    Operator,
    Tensor,
    TensorOrNumber,
    broadcast,
    promote,
    require,
)
from opdialect.libraries.ms.base import Value, ms, op
from opdialect.libraries.ms.pointwise.shared import HIGHEST_WHOLE, LOWEST_WHOLE
from opdialect.libraries.ms.rules import require_broadcasts_to, require_type
from opdialect.model.dtypes import COMPLEXES, FLOATS, INTEGERS

Numeric: TypeAlias = Annotated[Tensor, Constraint(dtypes=(*INTEGERS, *FLOATS, *COMPLEXES))]
Real: TypeAlias = Annotated[Tensor, Constraint(dtypes=(*INTEGERS, *FLOATS))]
Ordered: TypeAlias = Annotated[Tensor, Constraint(dtypes=("bool", *INTEGERS, *FLOATS))]
Inexact: TypeAlias = Annotated[Tensor, Constraint(dtypes=(*FLOATS, *COMPLEXES))]
Mask: TypeAlias = Annotated[Tensor, Constraint(dtypes=("bool",))]
FloatDType: TypeAlias = Annotated[DType, Constraint(dtypes=FLOATS)]

OR_NUMBER = Constraint(casts=("number",))
NumericOrNumber: TypeAlias = Annotated[Numeric, OR_NUMBER]
OrderedOrNumber: TypeAlias = Annotated[Ordered, OR_NUMBER]

Gradients: TypeAlias = tuple[Value, Value]

# Options of `ms.operator`.
PAIR: dict[str, Any] = {"dtype_groups": [("input", "other")]}
INPLACE: dict[str, Any] = {"inplace": "input"}
INTERNAL: dict[str, Any] = {"has_function": False}
CONSTANT: dict[str, Any] = {"differentiable": False}
BACKWARD: dict[str, Any] = INTERNAL | CONSTANT


def define(name: str, rule: Callable[..., Any], doc: str, **options: Any) -> Operator:
    """An operator whose signature and shape rule are those of others too."""
    return ms.operator(name=name, doc=doc, **options)(rule)


def same_float(input: FloatTensor) -> Tensor:
    return input


def same_real(input: Real) -> Tensor:
    return input


def floating(dtype: str) -> str:
    """Integers and booleans become float32."""
    return promote(dtype, 1.0)


def like(tensor: Tensor, name: str, model: Tensor) -> Tensor:
    """`model`, once `tensor` is known to have its shape and dtype."""
    require_type(tensor, model.shape, model.dtype, name)
    return model


def require_number_fits(number: float, name: str, dtype: str) -> None:
    require(promote(dtype, number) == dtype, f"'{name}' is {number}, of a higher kind than {dtype}")


def require_in_range(whole: int, name: str, dtype: str) -> None:
    """`dtype` is that of integers."""
    require(
        LOWEST_WHOLE[dtype] <= whole <= HIGHEST_WHOLE[dtype],
        f"'{name}' leads to {whole}, which {dtype} cannot hold; use a wider dtype",
    )


def written_with(input: Tensor, other: Tensor, name: str) -> Tensor:
    """`input`, updated in place. `other` may be wider, but not of a higher kind."""
    require_broadcasts_to(other, input.shape, name)
    require(
        _kind(promote(input.dtype, other.dtype)) == _kind(input.dtype),
        f"'{name}' has dtype {other.dtype}, which cannot be written into {input.dtype}",
    )
    return input


def inplace_named(function_name: str) -> dict[str, Any]:
    return {"function_name": function_name, **INPLACE}


def paired(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    return Tensor(broadcast(input.shape, other.shape), input.dtype)


def with_number(input: Tensor, other: Number) -> Tensor:
    return Tensor(input.shape, promote(input.dtype, other))


def not_bool(result: Tensor, names: str) -> Tensor:
    require(result.dtype != "bool", f"{names} cannot both be bool")
    return result


def updated(input: Tensor, other: Tensor) -> Tensor:
    return written_with(input, other, "other")


def updated_with_number(input: Tensor, other: Number) -> Tensor:
    require_number_fits(other, "other", input.dtype)
    return input


def in_float64(tensor: Value) -> Value:
    """For a gradient rule whose steps could leave the range of a narrower dtype.

    A number that was given for the tensor keeps its value this way.
    """
    return op.cast(tensor, "float64")


def _kind(dtype: str) -> int:
    if dtype in FLOATS:
        return 2
    return 1 if dtype in INTEGERS else 0 if dtype == "bool" else 3
