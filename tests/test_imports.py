"""No circle of imports, counting those inside functions, for types only, and by name."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "opdialect").rglob("*.py")
}


def named_in(node):
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases):
            members = [f"{module}.{alias.name}" for alias in aliases]
            return [member if member in MODULES else module for member in members]
        case ast.Constant(value=str() as text) if re.fullmatch(
            r"opdialect\.[\w.]+(:[\w.]+)?", text
        ):
            return [text.partition(":")[0]]
    return []


def imports_of(module):
    nodes = ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8")))
    return {name for node in nodes for name in named_in(node) if name in MODULES} - {module}


def test_imports_form_no_circle():
    try:
        TopologicalSorter({module: imports_of(module) for module in MODULES}).prepare()
    except CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))
