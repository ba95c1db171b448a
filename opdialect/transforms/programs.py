"""What passes over programs share: which operator an operation uses, and what its values are."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from opdialect.operators.analysis.known_values import KnownValues
from opdialect.operators.context import schema_finder
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.operators.operations import cast_op as cast_op
from opdialect.operators.operations import outermost_module


class Program(KnownValues):
    def __init__(self, context: Context, module: ModuleOp) -> None:
        self.context = context
        self.module = module
        self.schema_of = schema_finder(context, module)
        super().__init__(FunctorRegistry.of(context, outermost_module(module)), self.schema_of)


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op
