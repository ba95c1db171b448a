"""What can run a `Program`. Each engine is a module of its own, imported when it is chosen."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import wraps
from operator import getitem
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, NameLoc

from opdialect.api.generated import PicklableFunction
from opdialect.diagnostics import Location
from opdialect.model.errors import OperatorError
from opdialect.operators.operations import program_operations
from opdialect.operators.packing import Packed

Function = Callable[..., Any]


class Engine(Packed, ABC):
    source: str
    """The text that it has compiled."""
    functions: Mapping[str, Function]
    """By their symbols. They are left out of a pickle, and made again."""

    def __init__(self, module: ModuleOp) -> None:
        self._has_nodes = any(isinstance(op.location, NameLoc) for op in program_operations(module))

    @abstractmethod
    def locate(self, error: BaseException) -> Location | None:
        """The operation that was running when one of its functions raised `error`."""

    def __getitem__(self, symbol: str) -> Function:
        return self.functions[symbol]

    def _publish(self, functions: Mapping[str, Function]) -> None:
        self.functions = {
            symbol: PicklableFunction.of(self._for_users(function), (getitem, (self, symbol)))
            for symbol, function in functions.items()
        }

    def _for_users(self, function: Function) -> Function:
        """A model has no lines for a traceback to show, so its errors name their node.

        NumPy's warnings are off for it, since its masks make infinities on purpose.
        """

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
