"""The checks of a function's arguments against their declared types."""

import ast
from collections.abc import Iterator, Sequence

from xdsl.dialects import func

from opdialect.backends.python.constants import element_dtype
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects.shapecalc.types import SHAPE
from opdialect.schema.tensor_types import scalar_class, spec_of
from opdialect.shapes.sizes import parse_size, text_of


def write_entry_checks(function: FunctionSource, op: func.FuncOp, names: Sequence[str]) -> None:
    call, sizes = function.module.call, function.scope.claim("sizes")
    checks: list[str] = []
    named: dict[str, None] = {}
    for name, type in zip(names, op.body.block.arg_types, strict=True):
        if spec := spec_of(type):
            dtype = spec.dtype and element_dtype(op, type)
            check = call("programs.tensor", repr(name), name, repr(dtype), spec.shape, sizes)
            named |= dict.fromkeys(size for size in spec.shape or () if isinstance(size, str))
        elif scalar_class(type):
            check = call("programs.scalar", repr(name), name, repr(element_dtype(op, type)))
        elif type == SHAPE:
            check = call("arguments.ints", repr(name), name, ("tensor",))
        else:
            continue
        checks.append(f"{name} = {check}")
    if checks:
        with function.naming_errors(op.sym_name.data):
            function.add(f"{sizes} = {{}}", *checks)
            function.add(*_formula_checks(function.module, sizes, [*named]))


def _formula_checks(module: ModuleSource, sizes: str, named: Sequence[str]) -> Iterator[str]:
    """A size such as `2*n` is checked where the arguments also show `n` by itself."""
    for size in named:
        formula = ast.parse(text_of(parse_size(size)), mode="eval")
        functions = {node.func for node in ast.walk(formula) if isinstance(node, ast.Call)}
        variables = [node for node in ast.walk(formula) if isinstance(node, ast.Name)]
        if size.isidentifier() or any(v.id not in named for v in variables if v not in functions):
            continue
        for node in variables:
            node.id = module.refer(node.id) if node in functions else f"{sizes}[{node.id!r}]"
        yield module.call("programs.formula", repr(size), sizes, f"lambda: {ast.unparse(formula)}")
