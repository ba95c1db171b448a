"""Runs a program as the Python that the `python` target writes."""

from collections.abc import Mapping
from traceback import walk_tb
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from opdialect.api.contexts import context_for
from opdialect.api.engines import Engine
from opdialect.api.pipeline import prepared
from opdialect.backends.python import in_process
from opdialect.backends.python.writer import write_module
from opdialect.diagnostics import Location
from opdialect.diagnostics.locations import location_of
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.operator import OperatorUse
from opdialect.runtime.dispatch import Entry, KernelTable, Search
from opdialect.runtime.source import execute


class NumPyEngine(Engine):
    def __init__(self, module: ModuleOp, context: Context | None) -> None:
        super().__init__(module)
        context = context_for(context, module)
        written = write_module(context, prepared(module, in_process, context), stands_alone=False)
        self._given = written.given
        self.source = written.text
        self._names = written.functions
        self._dispatcher = written.dispatcher
        self._origins: Mapping[str, Mapping[int, Operation | Location | None]] = written.origins
        """A source map: by function and line, an operation, or after pickling its location."""
        self._run_source()
        tables = _kernel_tables(module)
        for operator, entry in self._entries.items():
            schema = None if context.declared(operator) else context.schema(operator)
            if (table := tables.get(operator) or (schema and schema.kernels)) is not None:
                entry.search = Search.of_program(table)

    def _run_source(self) -> None:
        self._globals = execute(self.source, "program", {**self._given})
        self._publish({symbol: self._globals[name] for symbol, name in self._names.items()})

    @property
    def _entries(self) -> Mapping[str, Entry]:
        return self._globals[self._dispatcher].entries if self._dispatcher else {}

    def locate(self, error: BaseException) -> Location | None:
        found = None
        for frame, line in walk_tb(error.__traceback__):
            if frame.f_globals is self._globals:
                origins = self._origins.get(frame.f_code.co_name, {})
                found = origins.get(line - frame.f_code.co_firstlineno, found)
        return _located(found)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "_given": self._given,
            "_has_nodes": self._has_nodes,
            "_names": self._names,
            "_dispatcher": self._dispatcher,
            "_origins": {
                function: {line: _located(origin) for line, origin in origins.items()}
                for function, origins in self._origins.items()
            },
            "searches": {name: each.search.portable(name) for name, each in self._entries.items()},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        searches = state.pop("searches")
        vars(self).update(state)
        self._run_source()
        for operator, entry in self._entries.items():
            entry.search = searches[operator]


def _located(origin: Operation | Location | None) -> Location | None:
    return location_of(origin) if isinstance(origin, Operation) else origin


def _kernel_tables(module: ModuleOp) -> dict[str, KernelTable]:
    """The kernels of the libraries that its definitions and uses came from, by operator."""
    classes = {type(op) for op in module.walk()}
    used = [cls.SCHEMA for cls in classes if issubclass(cls, OperatorUse)]
    return {
        schema.definition.op_name: schema.kernels
        for schema in (*used, *declared_schemas(module))
        if schema.kernels is not None
    }
