"""The passes that come before the lowering itself."""

from collections.abc import Container

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnrankedTensorType
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint

from opdialect.dialects.shapecalc.bridges import FromTensorOp
from opdialect.operators.operations import program_operations
from opdialect.operators.operator import Schema
from opdialect.operators.uses import DYNAMIC_ARGS
from opdialect.transforms.decompose import decompose
from opdialect.transforms.functionalize import FunctionalizePass
from opdialect.transforms.functionalize.bodies import is_write
from opdialect.transforms.infer_shapes.functions import refine_module
from opdialect.transforms.inlining import InlinePass
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.building import UseBuilder
from opdialect.transforms.staging.expanding import read_tensors_given_for_numbers
from opdialect.transforms.staging.numbers import widen_arguments


def reduce_to_primitives(context: Context, module: ModuleOp, kept: Container[str]) -> Program:
    """Inlines, decomposes and functionalizes. The operators in `kept` stay as they are."""
    if any(isinstance(op, func.CallOp) for op in program_operations(module)):
        InlinePass().apply(context, module)
    program = refine_module(context, module)

    def is_chosen(schema: Schema) -> bool:
        return schema.definition.op_name not in kept

    def expand() -> set[Operation]:
        """Returns the writes that it adds."""
        before = set(program_operations(module))
        decompose(program, program_operations(module), is_chosen, "lower", may_stay=True)
        return {
            op for op in program_operations(module) if op not in before and is_write(program, op)
        }

    # Bodies may write tensors of their own, and the pure forms of writes may be composites.
    needs_functionalizing = bool(expand()) or any(
        is_write(program, op) for op in program_operations(module)
    )
    while needs_functionalizing:
        FunctionalizePass().apply(context, module)
        program = refine_module(context, module)
        needs_functionalizing = bool(expand())
    for op in [op for op in program_operations(module) if DYNAMIC_ARGS in op.attributes]:
        if (schema := program.schema_of(op)) is not None:
            build = UseBuilder(context, Builder(InsertPoint.before(op)), op.location)
            read_tensors_given_for_numbers(build, schema, op)
            widen_arguments(build, schema, op)
    if any(map(_gains_from_inference, program_operations(module))):
        program = refine_module(context, module)
    return program


def _gains_from_inference(op: Operation) -> bool:
    has_no_rank = any(isinstance(result.type, UnrankedTensorType) for result in op.results)
    return has_no_rank or isinstance(op, FromTensorOp)
