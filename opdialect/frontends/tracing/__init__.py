"""`opdialect.trace`: Python that calls operators, as a `func.func`."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Region

from opdialect.api.pipeline import context_for
from opdialect.diagnostics import Report
from opdialect.dialects.shapecalc.types import LITERAL_TYPES
from opdialect.frontends.tracing.tracer import Tracer
from opdialect.model.nests import flatten, rebuilt
from opdialect.model.spec import TensorSpec
from opdialect.operators.declarations import declarations_of
from opdialect.operators.packing import pickle_as_module
from opdialect.operators.tensor_types import type_of
from opdialect.runtime.stand_in import call_with_stand_ins
from opdialect.runtime.tracers import tracing
from opdialect.text.printer import print_module
from opdialect.transforms.isolate_writes import isolate_writes


class TracedModule(ModuleOp):
    """The function, after the definitions of the operators that are not built in."""

    @property
    def function(self) -> func.FuncOp:
        return next(op for op in self.ops if isinstance(op, func.FuncOp))

    def __str__(self) -> str:
        return print_module(self)


pickle_as_module(TracedModule)


def trace(function: Callable[..., Any], /, *specs: Any, name: str | None = None) -> TracedModule:
    """Calls `function` once, and records the operators that it calls.

    Each `TensorSpec` or array among `specs` becomes an argument, and so do the types `int` and
    `float`, which stand for a scalar. They may lie in lists, tuples and dicts, and are taken depth
    first, as are the results. Any other value reaches the function as it is.
    """
    tracer = Tracer()
    given = [
        _parameters(tracer, spec, hint) for spec, hint in zip(specs, _names(function), strict=False)
    ]
    with tracing(tracer):
        returned = call_with_stand_ins(function, *given)
    results = [tracer.value("result", each) for each in flatten(returned)]
    tracer.block.add_op(func.ReturnOp(*results))
    types = (tracer.block.arg_types, [result.type for result in results])
    own_name = getattr(function, "__name__", "")
    symbol = name or (own_name if own_name.isidentifier() else "main")
    report = Report()
    operators = (each for each in tracer.operators.values() if not each.library.is_built_in)
    declarations = declarations_of([operator.schema for operator in operators], report)
    report.raise_errors()
    module = TracedModule([*declarations, func.FuncOp(symbol, types, Region(tracer.block))])
    if any(operator.definition.writes_arguments for operator in tracer.operators.values()):
        isolate_writes(context_for(None, module), module)
    return module


def _names(function: Callable[..., Any]) -> Iterator[str]:
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield parameter.name
    while True:
        yield ""


def _parameters(tracer: Tracer, spec: Any, name: str) -> Any:
    def member(key: object, value: Any) -> Any:
        # xDSL would drop a final `_0`, so an index follows its name directly.
        joined = f"{name}{'' if isinstance(key, int) else '_'}{key}" if name else ""
        return _parameters(tracer, value, re.sub(r"\W", "_", joined))

    if isinstance(spec, Mapping):
        return {key: member(key, value) for key, value in spec.items()}
    if isinstance(spec, list | tuple):
        return rebuilt(spec, [member(at, value) for at, value in enumerate(spec)])
    if isinstance(spec, np.ndarray):
        spec = TensorSpec(spec.shape, spec.dtype)
    if isinstance(spec, TensorSpec):
        return tracer.parameter(type_of(spec), name)
    return tracer.parameter(LITERAL_TYPES[spec], name) if spec is int or spec is float else spec
