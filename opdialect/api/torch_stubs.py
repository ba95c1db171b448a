"""A library's operators as functions on torch tensors."""

from collections.abc import Callable
from functools import partial
from threading import RLock
from types import ModuleType
from typing import Any

from opdialect.api.functional import PublicFunctions
from opdialect.api.generated import redirect
from opdialect.api.operator import Operator, OperatorSet, UnknownOperatorError
from opdialect.backends.torch import choice_host, obstacle, write_module
from opdialect.dialects.opdef.regions import applications
from opdialect.model.errors import suggest
from opdialect.runtime.dispatch import Search
from opdialect.runtime.source import execute
from opdialect.transforms.lower_pyboost import build_stub

_lock = RLock()


class TorchStubs:
    def __init__(self, library: OperatorSet) -> None:
        self._library = library
        self._compiled: dict[str, Callable[..., Any]] = {}
        self.public = PublicFunctions(library, _function_of, choice_host)
        self.functions = _Functions(library, self)
        self.is_stale = not library.is_built_in
        """Whether `torch.ops` lacks an operator that it should have."""

    def register_all(self) -> None:
        for name, operator in self._library.items():
            if obstacle(operator.definition) is None:
                setattr(self.functions, name, self.function(name))
        self.is_stale = False

    def function(self, name: str) -> Callable[..., Any]:
        operator = self._library[name]
        if operator.library is not self._library:
            return operator.library.torch()[operator.name]
        with _lock:
            if name not in self._compiled:
                self._compiled[name] = _compile(operator)
            return self._compiled[name]

    def forget(self, name: str | None) -> None:
        """Drops the function of an operator that has changed. One still held follows the change."""
        self.public.forget()
        if name is None:
            return
        self.is_stale = not self._library.is_built_in
        vars(self.functions).pop(name, None)
        if (function := self._compiled.pop(name, None)) is not None:
            redirect(function, partial(self.function, name))


def _compile(operator: Operator) -> Callable[..., Any]:
    schema, op_name = operator.schema, operator.definition.op_name
    if reason := obstacle(schema.definition):
        raise UnknownOperatorError(f"'{operator.name}' cannot run in PyTorch: {reason}")
    written = write_module([schema], build_stub)
    namespace = execute(written.text, op_name, {})
    del namespace["__name__"]  # Dynamo would look for the globals in the module of that name.
    assert schema.kernels is not None
    namespace[written.operators][op_name].find_kernels(Search.of_library(schema.kernels))
    for call in (*applications(schema.body), *applications(schema.gradient)):
        callee = operator.applied(call.operator)
        if callee is not None and callee is not operator and not callee.schema.is_built_in:
            namespace[written.calls][call.operator] = partial(_call, callee)
    function = namespace[written.functions[op_name]]
    function.operator = operator  # In a rule, a call of the function is a call of its operator.
    return function


def _function_of(operator: Operator) -> Callable[..., Any] | None:
    return None if obstacle(operator.definition) else operator.library.torch()[operator.name]


def _call(operator: Operator, *arguments: Any) -> Any:
    """It is looked up late, since two gradient rules may call each other's operators."""
    return operator.library.torch()[operator.name](*arguments)


class _Functions(ModuleType):
    """`functions.name` or `functions["name"]`.

    It is a module because Dynamo reads a module's attributes for real, and does not trace that.
    """

    def __init__(self, library: OperatorSet, stubs: TorchStubs) -> None:
        super().__init__(library.name)
        self.__library, self.__stubs = library, stubs

    def __getitem__(self, name: str) -> Callable[..., Any]:
        return self.__stubs.function(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        if name == "functional" and name not in self.__library:
            return self.__stubs.public.namespace
        if name not in self.__library:
            raise AttributeError(f"there is no operator '{name}'{suggest(name, self.__library)}")
        function = vars(self)[name] = self[name]
        return function

    def __dir__(self) -> list[str]:
        return list(self.__library)

    def __repr__(self) -> str:
        return f"<the operators of {self.__library.name} on torch tensors>"
