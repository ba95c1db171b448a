"""Contexts that know xDSL's dialects, ours, the built-in libraries and installed plug-ins."""

from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Dialect

from opdialect.api.registry import DIALECTS, REPLACED_DIALECTS
from opdialect.diagnostics import Report
from opdialect.model.built_in import BUILT_INS, built_in_library
from opdialect.operators.context import OperatorContext
from opdialect.operators.operations import top_level


def new_context(allow_unregistered: bool = False) -> OperatorContext:
    """Knows xDSL's dialects, ours and the built-in libraries, and loads each on first use."""
    return _with_built_ins(OperatorContext(allow_unregistered))


def _with_built_ins(context: OperatorContext) -> OperatorContext:
    """What `context` already has takes precedence."""
    taken = {*context.registered_dialect_names, *BUILT_INS}
    for name, load in (get_all_dialects() | DIALECTS | REPLACED_DIALECTS).items():
        if name not in taken:
            context.register_dialect(name, load)
    context.find_dialect = _installed_dialect
    loaded = {dialect.name for dialect in context.loaded_dialects}
    for name in BUILT_INS:
        if name not in loaded:
            context.register_library(name, lambda name=name: built_in_library(name).schemas)
    return context


def _installed_dialect(name: str) -> Callable[[], Dialect] | None:
    from opdialect.api.plugins import installed

    return installed().all_dialects.get(name)


def context_for(context: Context | None, module: ModuleOp | None = None) -> OperatorContext:
    """`context` if it is ours. Otherwise a new one that knows what it and `module` define.

    Either way it knows each operator that `module` uses.
    """
    if not isinstance(context, OperatorContext):
        context, report = _with_built_ins(OperatorContext.extending(context or Context())), Report()
        for op in top_level(module) if module else ():
            context.declare(op, report)
        report.raise_errors()
    if module is not None:
        context.adopt(module)
    return context
