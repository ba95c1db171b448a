"""Joins the compiled kernels of a package to its Python stubs."""

from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from opdialect.runtime.dispatch import DEFAULT_DEVICE, Dispatcher, Kernel, KernelTable
from opdialect.runtime.packages import direct_function

_Function = TypeVar("_Function", bound=Callable[..., Any])

DEFINITIONS = "definitions.mlir"


class Extension:
    def __init__(self, package: str, dispatcher: Dispatcher, load: Callable[[Path], Any]) -> None:
        """`dispatcher` is that of the Python stubs, and `load` is `opdialect.load`."""
        self._stubs = import_module(f"{package}._stubs")
        self._dispatcher = dispatcher
        self._load = load
        self._kernels = KernelTable()

    def compiled(self, name: str, operator: str) -> Callable[[_Function], _Function]:
        """Decorates the function of an operator that has a kernel. `operator` is its name in IR."""
        self._kernels.set(operator, partial(self._call_kernel, name), DEFAULT_DEVICE)
        entry = self._dispatcher.entries[operator]
        # Both paths have to run the same kernel, whatever else is attached under that name.
        entry.search = entry.search._replace(tiers=((self._kernels,),))
        return partial(direct_function, self._stubs, name)

    def traceable(self, operator: str) -> Kernel:
        """A stub that knows its definition, as `trace` needs."""
        return self._library.stubs()[self._names[operator]]

    def _call_kernel(self, name: str, *arguments: Any) -> Any:
        return self._stubs.kernel(name, arguments)

    @cached_property
    def _library(self) -> Any:
        library = self._load(Path(self._stubs.__file__ or "").with_name(DEFINITIONS))
        for each in library.values():
            if kernel := self._kernels.get(each.definition.op_name, DEFAULT_DEVICE):
                each.set_kernel(kernel, DEFAULT_DEVICE)
        return library

    @cached_property
    def _names(self) -> dict[str, str]:
        return {each.definition.op_name: name for name, each in self._library.items()}
