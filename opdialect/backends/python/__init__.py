"""Python source for stubs and programs. It imports `opdialect.runtime`, and not xDSL."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.dialects.pyboost import StubOp
from opdialect.operators.declarations import top_level
from opdialect.operators.op_class import OperatorUse


def missing_passes(module: ModuleOp) -> str:
    has_stubs = any(isinstance(op, StubOp) for op in top_level(module))
    functions = (op for op in top_level(module) if op.name == "func.func")
    uses = (isinstance(op, OperatorUse) for function in functions for op in function.walk())
    return "" if has_stubs and not any(uses) else "lower-pyboost"


def emit(context: Context, module: ModuleOp) -> str:
    # A library's stubs import this package too, and need nothing of programs.
    from opdialect.backends.python.whole import write_module

    return write_module(context, module).text
