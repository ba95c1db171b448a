"""Programs as Python functions on NumPy arrays."""

from collections.abc import Callable, Iterator, Mapping
from pkgutil import resolve_name
from typing import Any, Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.api.engines import Engine
from opdialect.diagnostics import Location
from opdialect.model.errors import choose, suggest

ENGINES = {
    "numpy": "opdialect.api.engines.numpy:NumPyEngine",
    "iree": "opdialect.api.engines.iree:IreeEngine",
}


class Program(Mapping[str, Callable[..., Any]]):
    """The functions of a module by their symbols.

    The engine "numpy" runs them as the `python` target writes them. "iree" compiles what
    `--lower-linalg` makes of them.
    """

    def __init__(
        self, module: ModuleOp, context: Context | None = None, engine: str = "numpy"
    ) -> None:
        self._engine: Engine = resolve_name(choose("engine", engine, ENGINES))(module, context)

    @property
    def source(self) -> str:
        """The Python that runs, or the MLIR that IREE has compiled."""
        return self._engine.source

    def __getitem__(self, symbol: str) -> Callable[..., Any]:
        if symbol not in self._engine.functions:
            raise KeyError(f"there is no function '{symbol}'{suggest(symbol, self)}")
        return self._engine[symbol]

    def __iter__(self) -> Iterator[str]:
        return iter(self._engine.functions)

    def __len__(self) -> int:
        return len(self._engine.functions)

    def locate(self, error: BaseException) -> Location | None:
        """The operation that was running when a function of this program raised `error`."""
        return self._engine.locate(error)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Like a function, it cannot be changed."""
        return self
