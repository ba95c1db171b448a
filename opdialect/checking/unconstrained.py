"""A kernel in float64 or int64, although its operator does not take those."""

from dataclasses import replace
from typing import TypeVar

from opdialect.api.library import Library
from opdialect.api.operator import Operator
from opdialect.model.definition import Port
from opdialect.operators.operator import Schema
from opdialect.runtime.dispatch import KernelTable

_Port = TypeVar("_Port", bound=Port)


def unconstrained(operator: Operator) -> Operator:
    """An operator with the same kernel and gradient rule, that takes any dtypes.

    It has no shape rule, since that may refuse dtypes too. A built-in operator stays as it is.
    """
    kernel = operator.library.stubs().get_kernel(operator.name)
    if kernel is None:
        return operator
    library = Library(f"{operator.definition.dialect}_unconstrained")
    twin = _Twin(library, operator)
    library.add(twin, operator.definition.symbol)
    twin.kernel(kernel)
    return twin


class _Twin(Operator):
    def __init__(self, library: Library, original: Operator) -> None:
        super().__init__(library, original.name, self._schema)
        self._original = original
        self._callees: dict[str, Operator | None] = {}

    def _schema(self) -> Schema:
        original = self._original.schema
        definition = replace(
            original.definition,
            dialect=self.library.name,
            arguments=tuple(map(_of_any_dtype, original.definition.arguments)),
            results=tuple(map(_of_any_dtype, original.definition.results)),
        )
        schema = Schema(
            definition, gradient=(lambda: original.gradient) if original.has_own_gradient else None
        )
        schema.kernels = KernelTable()
        return schema

    def applied(self, op_name: str) -> Operator | None:
        """The gradient rule hands the wide dtypes on to the operators that it calls."""
        if op_name not in self._callees:
            callee = self._original.applied(op_name)
            self._callees[op_name] = callee and unconstrained(callee)
        return self._callees[op_name]


def _of_any_dtype(port: _Port) -> _Port:
    return replace(port, dtypes=())
