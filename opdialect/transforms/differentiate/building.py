"""New uses of operators."""

from collections.abc import Sequence
from typing import Any

from xdsl.context import Context
from xdsl.ir import Operation, SSAValue

from opdialect.core.errors import OperatorError
from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.schema.context import schema_named
from opdialect.schema.operator import Schema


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
