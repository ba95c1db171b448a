"""`opdialect.trace`"""

from collections.abc import Callable, Iterable
from typing import Any

from xdsl.dialects import func

from opdialect.api.module import Module
from opdialect.api.operator import Operator
from opdialect.api.pipeline import context_for
from opdialect.diagnostics import Report
from opdialect.dialects.opdef.regions import applications
from opdialect.frontends.tracing import traced_function
from opdialect.frontends.tracing.tracer import Tracer
from opdialect.model.built_in import built_in_library
from opdialect.operators.declarations import declarations_of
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


def trace(function: Callable[..., Any], /, *specs: Any, name: str | None = None) -> TracedModule:
    """Calls `function` once, and records the operators that it calls.

    Each `TensorSpec` or array among `specs` becomes an argument, and so do the types `int` and
    `float`, which stand for a scalar. They may lie in lists, tuples and dicts, and are taken depth
    first, as are the results. Any other value reaches the function as it is.
    """
    tracer, report = Tracer(StubCaller(built_in_library().stubs())), Report()
    traced = traced_function(tracer, function, specs, name)
    called: list[Operator] = [entry.origin for entry in tracer.entries.values()]
    declarations = declarations_of(_to_declare(called, report), report)
    report.raise_errors()
    module = TracedModule([*declarations, traced])
    if any(operator.definition.writes_arguments for operator in called):
        isolate_writes(context_for(None, module), module)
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
