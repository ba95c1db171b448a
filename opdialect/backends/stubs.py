"""What the targets that spell stubs share."""

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from opdialect.dialects.pyboost import StubOp
from opdialect.operators.operations import top_level
from opdialect.operators.operator import OperatorUse


def missing_lowering(module: ModuleOp) -> str:
    """The pass that gives `module` its stubs, unless it has them all."""
    has_stubs = any(isinstance(op, StubOp) for op in top_level(module))
    functions = (op for op in top_level(module) if isinstance(op, func.FuncOp))
    uses = (isinstance(op, OperatorUse) for function in functions for op in function.walk())
    return "" if has_stubs and not any(uses) else "lower-pyboost"
