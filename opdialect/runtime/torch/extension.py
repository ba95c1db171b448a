"""Lays the compiled kernels of a package over its operators in Python."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from opdialect.model.errors import OperatorError
from opdialect.runtime.packages import direct_function
from opdialect.runtime.torch.description import Description
from opdialect.runtime.torch.kernels import Implementation
from opdialect.runtime.torch.operator import Operator


class Extension:
    def __init__(self, package: str, operators: Mapping[str, Operator]) -> None:
        """`operators` are those of the package's Python, by their names in the IR."""
        self._stubs = import_module(f"{package}._stubs")
        self._operators = operators

    def compiled(self, name: str, op_name: str, general: Callable[..., Any]) -> Callable[..., Any]:
        """Registers an operator's kernels, and gives the function that may skip the dispatcher."""
        operator = self._operators[op_name]
        validate = partial(_validate, operator.description)
        self._stubs.attach(name, validate, operator.backward, [*operator.saved])
        self._stubs.register_as(name, operator.overload.name())
        operator.on_retire.append(partial(self._stubs.register_as, name))
        direct = direct_function(self._stubs, name, general)
        for caller in self._operators.values():
            caller.calls[op_name] = direct
        return direct


def _validate(description: Description, *arguments: Any) -> None:
    try:
        Implementation(description).validate(arguments)
    except OperatorError as error:
        raise error.within(description.name) from None
