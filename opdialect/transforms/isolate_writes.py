"""Clones what upstream operations make or read, where it is written.

See the note "isolated writes" in `operators.aliasing`.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.operators.aliasing import Aliases, Hazards
from opdialect.operators.context import schema_finder, schema_named

_CLONE = "ms.clone"


def needs_isolation(context: Context, module: ModuleOp) -> bool:
    return any(_hazards(context, module))


def can_clone(context: Context) -> bool:
    """False where the input has a dialect `ms` of its own that lacks the operator."""
    if (schema := schema_named(context, _CLONE)) is None:
        return False
    definition = schema.definition
    is_unary = len(definition.arguments) == len(definition.operands) == len(definition.results) == 1
    return is_unary and definition.effects.view is None and not definition.writes_arguments


def isolate_writes(context: Context, module: ModuleOp) -> None:
    """Changes nothing in a program whose writes are isolated already."""
    results, reads = _hazards(context, module)
    snapshots: dict[tuple[Operation, SSAValue], SSAValue] = {}
    for reader, index in [(use.operation, use.index) for use in reads]:
        key = reader, reader.operands[index]
        if key not in snapshots:
            snapshots[key] = _clone(context, key[1], reader, InsertPoint.before(reader))
        reader.operands[index] = snapshots[key]
    for result in results:
        uses = [*result.uses]
        clone = _clone(context, result, result.op, InsertPoint.after(result.op))
        for use in uses:
            use.operation.operands[use.index] = clone


def _hazards(context: Context, module: ModuleOp) -> Hazards:
    return Aliases(module, schema_finder(context, module)).hazards()


def _clone(context: Context, value: SSAValue, origin: Operation, point: InsertPoint) -> SSAValue:
    schema = schema_named(context, _CLONE)
    if schema is None or not can_clone(context):
        raise error_at(
            location_of(origin),
            f"a tensor of '{origin.name}' is written in place, so passes need '{_CLONE}' to copy "
            "it; define that operator, or give your dialect another name than 'ms'",
        )
    clone = schema.build([value], result_types=[value.type])
    clone.location = origin.location
    Rewriter.insert_op(clone, point)
    return clone.results[0]
