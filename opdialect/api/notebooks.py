"""What a module shows in a notebook, by MIME type."""

import shutil
import subprocess
from itertools import islice

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from opdialect.api.contexts import context_for
from opdialect.backends import dot
from opdialect.text.elements import LISTED_ELEMENTS
from opdialect.text.printer import print_module
from opdialect.text.resources import ResourceTable

_MOST_DRAWN = 100
"""Operations. A larger picture is too small to read, and Graphviz takes long over it."""
_MOST_LINES = 500


def module_display(module: ModuleOp) -> dict[str, str]:
    """Its text without weights. A short program also has a picture, if Graphviz is installed."""
    resources = ResourceTable(elide_above=LISTED_ELEMENTS)
    lines = print_module(module, resources=resources).splitlines()
    if left_out := len(lines[_MOST_LINES:]):
        lines[_MOST_LINES:] = [f"// ... and {left_out:,} more lines, which print() shows"]
    display = {"text/plain": "\n".join(lines)}
    if _is_short_program(module) and shutil.which("dot"):
        graph = dot.emit(context_for(None, module), module)
        drawn = subprocess.run(["dot", "-Tsvg"], input=graph, capture_output=True, encoding="utf-8")
        if drawn.returncode == 0:
            display["image/svg+xml"] = drawn.stdout
    return display


def _is_short_program(module: ModuleOp) -> bool:
    functions = (op for op in module.ops if isinstance(op, func.FuncOp))
    ops = (op for function in functions for block in function.body.blocks for op in block.ops)
    return 0 < len([*islice(ops, _MOST_DRAWN + 1)]) <= _MOST_DRAWN
