"""Programs as Python functions on NumPy arrays."""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from operator import getitem
from pkgutil import resolve_name
from traceback import walk_tb
from typing import Any, Self

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, NameLoc
from xdsl.ir import Operation

from opdialect.api.generated import PicklableFunction
from opdialect.api.pipeline import context_for, prepared
from opdialect.api.registry import ENGINES
from opdialect.backends.python import in_process
from opdialect.backends.python.writer import write_module
from opdialect.diagnostics import Location
from opdialect.diagnostics.locations import location_of
from opdialect.model.errors import OperatorError, choose, suggest
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.operations import program_operations
from opdialect.operators.operator import OperatorUse
from opdialect.operators.packing import Packed
from opdialect.runtime.dispatch import Entry, KernelTable, Search
from opdialect.runtime.source import execute


class Program(Mapping[str, Callable[..., Any]], Packed):
    """The functions of a module by their symbols.

    The engine "numpy" runs them as the `python` target writes them, and "iree" compiles them.
    """

    def __new__(cls, module: Any = None, context: Any = None, engine: str = "numpy") -> Self:
        chosen = resolve_name(choose("engine", engine, ENGINES)) if cls is Program else cls
        return super().__new__(chosen)

    def __init__(
        self, module: ModuleOp, context: Context | None = None, engine: str = "numpy"
    ) -> None:
        context = context_for(context, module)
        written = write_module(context, prepared(module, in_process, context), stands_alone=False)
        self._given = written.given
        self.source = written.text
        self._names = written.functions
        self._dispatcher = written.dispatcher
        self._origins: Mapping[str, Mapping[int, Operation | Location | None]] = written.origins
        """A source map: by function and line, an operation, or after pickling its location."""
        self._has_nodes = any(isinstance(op.location, NameLoc) for op in program_operations(module))
        self._run_source()
        tables = _kernel_tables(module)
        for operator, entry in self._entries.items():
            schema = None if context.declared(operator) else context.schema(operator)
            if (table := tables.get(operator) or (schema and schema.kernels)) is not None:
                entry.search = Search.of_program(table)

    def _run_source(self) -> None:
        self._globals = execute(self.source, "program", {**self._given})
        self._functions = {
            symbol: PicklableFunction.of(self._function(name), (getitem, (self, symbol)))
            for symbol, name in self._names.items()
        }

    def _function(self, name: str) -> Callable[..., Any]:
        """A model has no lines for a traceback to show, so its errors name their node.

        NumPy's warnings are off for it, since its masks make infinities on purpose.
        """
        function = self._globals[name]

        @wraps(function)
        def naming_the_node(*arguments: Any, **keywords: Any) -> Any:
            try:
                with np.errstate(all="ignore"):
                    return function(*arguments, **keywords)
            except OperatorError as error:
                if location := self.locate(error):
                    error.args = (f"{location}: {error}",)
                raise

        return naming_the_node if self._has_nodes else function

    @property
    def _entries(self) -> Mapping[str, Entry]:
        return self._globals[self._dispatcher].entries if self._dispatcher else {}

    def __getitem__(self, symbol: str) -> Callable[..., Any]:
        if symbol not in self._functions:
            raise KeyError(f"there is no function '{symbol}'{suggest(symbol, self)}")
        return self._functions[symbol]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def locate(self, error: BaseException) -> Location | None:
        """The operation that was running when a function of this program raised `error`."""
        found = None
        for frame, line in walk_tb(error.__traceback__):
            if frame.f_globals is self._globals:
                origins = self._origins.get(frame.f_code.co_name, {})
                found = origins.get(line - frame.f_code.co_firstlineno, found)
        return _located(found)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Like a function, it cannot be changed."""
        return self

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
