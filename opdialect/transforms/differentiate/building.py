"""New uses of operators."""

from collections.abc import Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    IndexType,
    bf16,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
)
from xdsl.ir import Operation, SSAValue

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.model.errors import OperatorError
from opdialect.operators.context import schema_named
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import spec_of

HALVES = ("float16", "bfloat16")
ACCUMULATOR = "float32"
"""The dtype in which gradients of half precision are added up."""


def needed_schema(context: Context, name: str) -> Schema:
    if (schema := schema_named(context, name)) is None:
        raise OperatorError(f"it needs the operator '{name}', which is not defined")
    return schema


def build(
    context: Context, origin: Operation, name: str, arguments: Sequence[Any], types: Sequence[Any]
) -> Operation:
    """A use of the operator `name`, at the place of `origin`."""
    try:
        use = needed_schema(context, name).build(arguments, result_types=types)
    except OperatorError as error:
        raise error_at(location_of(origin), f"cannot differentiate this: {error}") from None
    use.location = origin.location
    return use


def members(entry: Any) -> Sequence[SSAValue]:
    """The SSA values of one argument or result."""
    if isinstance(entry, tuple | list):
        return [member for member in entry if isinstance(member, SSAValue)]
    return (entry,) if isinstance(entry, SSAValue) else ()


def widened(scalar: SSAValue) -> Operation | None:
    """The conversion to i64 or f64, with which rules compute. None if it needs none."""
    match scalar.type:
        case IndexType():
            return arith.IndexCastOp(scalar, i64)
        case type if type in (i8, i16, i32):
            return arith.ExtSIOp(scalar, i64)
        case type if type in (bf16, f16, f32):
            return arith.ExtFOp(scalar, f64)
    return None


def dtype_of_tensor(value: Any) -> str | None:
    spec = spec_of(value.type) if isinstance(value, SSAValue) else None
    return spec and spec.dtype
