"""The IR as text."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.text.printer import print_module


def emit(context: Context, module: ModuleOp, generic: bool = False) -> str:
    return print_module(module, context.loaded_dialects, generic)
