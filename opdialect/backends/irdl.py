"""The `irdl` target: the dialects alone, as `mlir-opt --irdl-file` loads them."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.irdl import irdl

from opdialect.diagnostics import error_at
from opdialect.schema.declarations import top_level
from opdialect.syntax.printer import print_module


def emit(context: Context, module: ModuleOp) -> str:
    dialects = [op.clone() for op in top_level(module) if isinstance(op, irdl.DialectOp)]
    if not dialects:
        raise error_at(
            None, "the input defines no operators; give 'ms' to export the built-in ones"
        )
    return print_module(ModuleOp(dialects))
