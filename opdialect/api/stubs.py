"""A library's operators as functions on NumPy arrays."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from threading import RLock
from types import FunctionType
from typing import TYPE_CHECKING, Any

from opdialect.api.library import Library, UnknownOperatorError
from opdialect.backends.python.module import PythonModule
from opdialect.core.errors import suggest
from opdialect.core.python_text import python_identifiers
from opdialect.runtime.dispatch import (
    ATTACHED,
    DEFAULT_DEVICE,
    REGISTERED,
    Dispatcher,
    Kernel,
    KernelTable,
)
from opdialect.runtime.source import execute
from opdialect.transforms.lower_pyboost import build_stub, wrapper_name

if TYPE_CHECKING:
    from opdialect.api.operator import Operator


def _by_position(kernel: FunctionType, names: Sequence[str]) -> Kernel:
    """For a kernel whose signature repeats the `*` of its definition."""
    first = kernel.__code__.co_argcount
    keywords = python_identifiers(names)[first:]
    if not keywords or not set(keywords) <= set(inspect.getfullargspec(kernel).kwonlyargs):
        return kernel
    return lambda *values: kernel(
        *values[:first], **dict(zip(keywords, values[first:], strict=True))
    )


class Stubs:
    """`stubs.name` or `stubs["name"]` is the stub of an operator. Each is compiled on first use."""

    def __init__(self, library: "Library", device: str = DEFAULT_DEVICE) -> None:
        self._library = library
        self._kernels = KernelTable()
        self._device = device
        self._compiled: dict[str, Callable[..., Any]] = {}
        self._devices: dict[str, Stubs] = {device: self}
        self._lock = RLock()

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._compiled:
            operator = self._library[name]
            if operator.library is not self._library:
                return operator.library.stubs().on_device(self._device)[operator.name]
            if name not in self:
                raise UnknownOperatorError(f"'{name}' has no binding")
            with self._lock:
                if name not in self._compiled:
                    self._compiled[name] = self._compile(operator)
        return self._compiled[name]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        if name not in self._library:
            raise AttributeError(f"there is no operator '{name}'{suggest(name, self._library)}")
        stub = vars(self)[name] = self[name]
        return stub

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str) or name not in self._library:
            return False
        definition = self._library[name].definition
        return definition.dispatch or not definition.target

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self._library)

    def __dir__(self) -> list[str]:
        return [*self._library, "functional", "on_device", "set_kernel"]

    @cached_property
    def functional(self) -> "Wrappers":
        """MindSpore's functional wrappers: `functional.add` is `add_ext`."""
        definitions = (self._library[name].definition for name in self._library)
        return Wrappers(self, {wrapper_name(each): each.name for each in definitions})

    def on_device(self, device: str) -> "Stubs":
        """The same operators, with the kernels that were attached for `device`."""
        with self._lock:
            if device not in self._devices:
                other = self._devices[device] = Stubs(self._library, device)
                other._kernels, other._devices = self._kernels, self._devices
            return self._devices[device]

    def set_kernel(self, name: str, kernel: Kernel | None, device: str = DEFAULT_DEVICE) -> None:
        """Takes effect at the next call. None brings back the built-in kernel, if there is one."""
        operator = self._library[name]
        if target := operator.definition.target:
            raise TypeError(f"'{name}' runs on {target}, so it takes no kernel")
        if isinstance(kernel, FunctionType) and kernel.__code__.co_kwonlyargcount:
            kernel = _by_position(kernel, [each.name for each in operator.arguments])
        for table in (operator.library.stubs()._kernels, ATTACHED):
            table.set(operator.definition.op_name, kernel, device)

    def forget(self, name: str) -> None:
        """Drops a stub whose definition has changed."""
        for stubs in self._devices.values():
            stub = stubs._compiled.pop(name, None)
            if stub is not None and vars(stubs).get(name) is stub:
                delattr(stubs, name)

    def _compile(self, operator: "Operator") -> Callable[..., Any]:
        stub = build_stub(operator.schema)
        module = PythonModule([stub])
        dispatcher = module.source.scope.claim("dispatcher")
        (entry,) = module.write_stubs(dispatcher, traceable=True)
        tables = (self._kernels, REGISTERED)
        given = {dispatcher: Dispatcher(tables, self._device, self._library.is_built_in)}
        namespace = execute(
            module.source.text(f"The stub of {stub.operator}."), stub.operator, given
        )
        function = namespace[module.stubs[stub]]
        # In a rule, a call of the stub is a call of its operator.
        namespace[entry].origin = function.operator = operator
        return function


class Wrappers:
    def __init__(self, stubs: Stubs, operators: dict[str | None, str]) -> None:
        self._stubs = stubs
        self._operators = {wrapper: name for wrapper, name in operators.items() if wrapper}

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in self._operators:
            raise AttributeError(f"there is no wrapper '{name}'{suggest(name, self._operators)}")
        return self._stubs[self._operators[name]]

    def __dir__(self) -> list[str]:
        return [*self._operators]
