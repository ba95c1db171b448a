"""Clones what upstream operations make or read, where it is written.

See the note "isolated writes" in `operators.aliasing`.
"""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue, Use
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.shapecalc.regions import CalcOp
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


def isolate_writes(context: Context, module: ModuleOp, must_clone: bool = True) -> None:
    """Changes nothing in a program whose writes are isolated already.

    Without `must_clone`, a lack of `ms.clone` is no error: the program runs, but passes refuse it.
    """
    results, reads = _hazards(context, module)
    if any(isinstance(use.operation, CalcOp) for result in results for use in result.uses):
        # Only this rare case is worth the time that these take to load.
        from opdialect.transforms.functor_inputs import extract_functor_inputs
        from opdialect.transforms.programs import Program

        extract_functor_inputs(Program(context, module), results, can_clone(context))
        results, reads = _hazards(context, module)
    if (results or reads) and (must_clone or can_clone(context)):
        _clone_before_reads(context, reads)
        for result in results:
            _clone_after(context, result)


def _clone_before_reads(context: Context, reads: Sequence[Use]) -> None:
    pairs = dict.fromkeys((use.operation, use.operation.operands[use.index]) for use in reads)
    for reader, tensor in pairs:
        clone = _clone(context, tensor, reader, InsertPoint.before(reader))
        reader.operands = [clone if operand is tensor else operand for operand in reader.operands]


def _clone_after(context: Context, result: OpResult) -> None:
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
