"""Python source for stubs and programs. It imports `opdialect.runtime`, and not xDSL."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.stubs import missing_lowering
from opdialect.dialects.pyboost import GuardOp, StubOp
from opdialect.operators.operations import top_level


def missing_passes(module: ModuleOp) -> str:
    if lowering := missing_lowering(module):
        return f"{lowering},prune-stubs,memoize-stubs"
    stubs = (op for op in top_level(module) if isinstance(op, StubOp))
    lacks_guard = any(stub.rule and not stub.steps(GuardOp) for stub in stubs)
    return "prune-stubs,memoize-stubs" if lacks_guard else ""


def emit(context: Context, module: ModuleOp) -> str:
    # A library's stubs import this package too, and need nothing of programs.
    from opdialect.backends.python.writer import write_module

    return write_module(context, module).text
