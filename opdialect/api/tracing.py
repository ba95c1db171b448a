"""`opdialect.trace`"""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr

from opdialect.api.contexts import context_for
from opdialect.api.library import Library
from opdialect.api.module import Module
from opdialect.api.operator import Operator
from opdialect.diagnostics import Report
from opdialect.dialects.opdef.regions import applications
from opdialect.frontends.tracing import traced_function
from opdialect.frontends.tracing.tracer import Tracer
from opdialect.model.built_in import built_in_library
from opdialect.operators.declarations import declarations_of, declare, drop_repeats
from opdialect.operators.operator import Schema
from opdialect.operators.packing import pickle_as_module
from opdialect.runtime.numpy.stand_in import StubCaller
from opdialect.transforms.isolate_writes import isolate_writes


class TracedModule(Module):
    """The function, after the definitions of the operators that are not built in."""

    @property
    def function(self) -> func.FuncOp:
        return next(op for op in self.ops if isinstance(op, func.FuncOp))


pickle_as_module(TracedModule)


def trace(
    function: Any, /, *specs: Any, name: str | None = None, libraries: Sequence[Library] = ()
) -> TracedModule:
    """Calls `function` once, and records the operators that it calls.

    Each `TensorSpec` or array among `specs` becomes an argument, and so do the types `int` and
    `float`, which stand for a scalar. They may lie in lists, tuples and dicts, and are taken depth
    first, as are the results. Any other value reaches the function as it is.

    A `torch.nn.Module` goes through `torch.export` instead, and an `ExportedProgram` needs no
    specs. `libraries` says whose definitions `torch.ops.my.op` means, if several could.
    """
    if _is_torch_model(function):
        return _traced_model(function, specs, name or "main", libraries)
    tracer, report = Tracer(StubCaller(built_in_library().stubs())), Report()
    traced = traced_function(tracer, function, specs, name)
    called: list[Operator] = [entry.origin for entry in tracer.entries.values()]
    declarations = declarations_of(_to_declare(called, report), report)
    report.raise_errors()
    module = TracedModule([*declarations, traced])
    if any(operator.definition.writes_arguments for operator in called):
        isolate_writes(context_for(None, module), module)
    return module


def _is_torch_model(function: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(
        function, torch.nn.Module | torch.export.ExportedProgram
    )


def _traced_model(
    model: Any, specs: Sequence[Any], name: str, libraries: Sequence[Library]
) -> TracedModule:
    from opdialect.api.torch_tracing import custom_operators, exported, saved
    from opdialect.frontends.torch.programs import read_program

    program, options = exported(model, specs)
    context, report = context_for(None), Report()
    schemas = _to_declare(custom_operators(program, libraries), report)
    definitions = declare(declarations_of(schemas, report), context, report)
    report.raise_errors()
    imported = read_program(type(model).__name__, saved(program), options, context, report)
    ops = [*definitions.ops, *imported.ops]
    for op in ops:
        op.detach()
    module = TracedModule(ops)
    module.function.sym_name = StringAttr(name)
    drop_repeats(module)
    isolate_writes(context, module)
    return module


def _to_declare(called: Iterable[Operator], report: Report) -> list[Schema]:
    """The user's operators among `called`, and those that their regions call in turn."""
    operators = [each for each in called if not each.library.is_built_in]
    names = {each.definition.op_name for each in operators}
    schemas: list[Schema] = []
    for operator in operators:
        with report.collecting():
            gradient = operator.schema.gradient
            schemas.append(operator.schema)
            for op in (*applications(gradient), *applications(operator.schema.body)):
                if op.operator not in names:
                    callee = operator.applied(op.operator)
                    if callee is not None and not callee.library.is_built_in:
                        names.add(op.operator)
                        operators.append(callee)
    return schemas
