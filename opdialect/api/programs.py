"""Programs as Python functions on NumPy arrays."""

from collections.abc import Callable, Iterator, Mapping
from traceback import walk_tb
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.api.pipeline import context_for, prepared
from opdialect.backends import python
from opdialect.backends.python.whole import write_module
from opdialect.core.errors import suggest
from opdialect.diagnostics import Location
from opdialect.diagnostics.locations import location_of
from opdialect.runtime.source import execute


class Program(Mapping[str, Callable[..., Any]]):
    """The functions of a module by their symbols, compiled as the `python` target writes them."""

    def __init__(self, module: ModuleOp, context: Context | None = None) -> None:
        context = context_for(context, module)
        self._written = write_module(context, prepared(module, python, context))
        self._globals = execute(self._written.text, "program", {})

    @property
    def source(self) -> str:
        return self._written.text

    def __getitem__(self, symbol: str) -> Callable[..., Any]:
        if symbol not in self._written.functions:
            raise KeyError(f"there is no function '{symbol}'{suggest(symbol, self)}")
        return self._globals[self._written.functions[symbol]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._written.functions)

    def __len__(self) -> int:
        return len(self._written.functions)

    def locate(self, error: BaseException) -> Location | None:
        """The operation that was running when a function of this program raised `error`."""
        found = None
        for frame, line in walk_tb(error.__traceback__):
            if frame.f_globals is self._globals:
                origins = self._written.origins.get(frame.f_code.co_name, {})
                found = origins.get(line - frame.f_code.co_firstlineno, found)
        return location_of(found)
