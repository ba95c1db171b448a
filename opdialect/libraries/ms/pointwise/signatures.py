"""The argument types and shape rules that many pointwise operators have in common."""

from typing import Annotated, Any, TypeAlias

from opdialect.api import (
    Constraint,
    FloatTensor,
    Number,
    Tensor,
    TensorOrNumber,
    broadcast,
    promote,
    require,
)
from opdialect.libraries.ms.base import INPLACE, Numeric, Ordered, Real, Value
from opdialect.libraries.ms.rules import require_broadcasts_to
from opdialect.model.dtypes import FLOATS, INTEGERS

OR_NUMBER = Constraint(casts=("number",))
NumericOrNumber: TypeAlias = Annotated[Numeric, OR_NUMBER]
OrderedOrNumber: TypeAlias = Annotated[Ordered, OR_NUMBER]

Gradients: TypeAlias = tuple[Value, Value]

PAIR: dict[str, Any] = {"dtype_groups": [("input", "other")]}
"""The option of `ms.operator` that promotes two operands together."""

COMMUTATIVE: dict[str, Any] = {"commutative": ("input", "other")}
"""Not for `maximum` and `minimum`, where the order decides between 0.0 and -0.0."""


def same_float(input: FloatTensor) -> Tensor:
    return input


def same_real(input: Real) -> Tensor:
    return input


def floating(dtype: str) -> str:
    """Integers and booleans become float32."""
    return promote(dtype, 1.0)


def require_number_fits(number: float, name: str, dtype: str) -> None:
    require(promote(dtype, number) == dtype, f"'{name}' is {number}, of a higher kind than {dtype}")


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


def _kind(dtype: str) -> int:
    """Bool, integer, float and complex, in that order."""
    if dtype in FLOATS:
        return 2
    if dtype in INTEGERS:
        return 1
    return 0 if dtype == "bool" else 3
