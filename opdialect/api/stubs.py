"""A library's operators as functions on NumPy arrays."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from threading import RLock
from typing import Any

from opdialect.api import built_in_stubs
from opdialect.api.generated import PicklableFunction, redirect
from opdialect.api.library import Library, UnknownOperatorError
from opdialect.api.operator import Operator
from opdialect.backends.python.contracts import write_contract
from opdialect.backends.python.module import PythonModule
from opdialect.dialects.pyboost import StubOp
from opdialect.model.definition import Definition
from opdialect.model.errors import suggest
from opdialect.operators.packing import Recipe
from opdialect.runtime.dispatch import DEFAULT_DEVICE, Dispatcher, Entry, Kernel, Search
from opdialect.runtime.source import execute
from opdialect.transforms.lower_pyboost import build_stub, wrapper_name


class Stubs:
    """`stubs.name` or `stubs["name"]` is the stub of an operator. Each is compiled on first use."""

    def __init__(self, library: Library, device: str = DEFAULT_DEVICE) -> None:
        self._library = library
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
                    self._compiled[name] = self._picklable(self._compile(operator), name)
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
        return Wrappers(self)

    @cached_property
    def _wrapped(self) -> dict[str, str]:
        """The name of each wrapper's operator."""
        definitions = (operator.definition for operator in self._library.values())
        return {wrapper: each.name for each in definitions if (wrapper := wrapper_name(each))}

    def on_device(self, device: str) -> "Stubs":
        """The same operators, with the kernels that were attached for `device`."""
        with self._lock:
            if device not in self._devices:
                other = self._devices[device] = Stubs(self._library, device)
                other._devices = self._devices
            return self._devices[device]

    def set_kernel(self, name: str, kernel: Kernel | None, device: str = DEFAULT_DEVICE) -> None:
        """Takes effect at the next call. None brings back the built-in kernel, if there is one."""
        self._library[name].set_kernel(kernel, device)

    def get_kernel(self, name: str) -> Kernel | None:
        """The user's kernel that a call would run on this device, as it was given."""
        schema = self._library[name].schema
        assert schema.kernels is not None
        search = Search.of_library(schema.kernels)
        return search.users_kernel(schema.definition.op_name, self._device)

    def forget(self, name: str) -> None:
        """Drops the stubs of an operator that has changed. Those still held follow the change."""
        for stubs in list(self._devices.values()):
            vars(stubs).pop("_wrapped", None)
            if (stub := stubs._compiled.pop(name, None)) is not None:
                if vars(stubs).get(name) is stub:
                    delattr(stubs, name)
                redirect(stub, partial(stubs.__getitem__, name))

    def _compile(self, operator: Operator) -> Callable[..., Any]:
        schema = operator.schema
        stub = build_stub(schema)
        module = PythonModule([stub])
        dispatcher = module.source.scope.claim("dispatcher")
        (entry_name,) = module.write_stubs(dispatcher, traceable=True)
        text = module.source.text(f"The stub of {stub.operator}.")
        namespace = execute(text, stub.operator, {dispatcher: Dispatcher(self._device)})
        function = namespace[module.stubs[stub]]
        entry: Entry = namespace[entry_name]
        assert schema.kernels is not None
        entry.search = Search.of_library(schema.kernels)
        entry.contract = cache(lambda: _compile_contract(build_stub(schema), schema.definition))
        # In a rule, a call of the stub is a call of its operator.
        entry.origin = function.operator = operator
        return function

    def _picklable(self, stub: Callable[..., Any], name: str) -> Callable[..., Any]:
        if self._library.is_built_in and self._device == DEFAULT_DEVICE:
            # These are the calls that count nanoseconds, and pickle can find them by name.
            stub.__module__, stub.__qualname__ = built_in_stubs.__name__, name
            return stub
        return PicklableFunction.of(stub, (_unpickled_stub, (self._library[name], self, name)))

    def __reduce__(self) -> Recipe:
        return _unpickled_stubs, (self._library, self._device)


def _compile_contract(stub: StubOp, definition: Definition) -> Any:
    source = PythonModule([stub]).source
    name = write_contract(source, definition.name, stub, definition)
    text = source.text(f"What the kernels of {stub.operator} are held to.")
    return execute(text, stub.operator, {})[name]()


def _unpickled_stubs(library: Library, device: str) -> Stubs:
    return library.stubs().on_device(device)


def _unpickled_stub(operator: Operator, stubs: Stubs, name: str) -> Callable[..., Any]:
    if "_operators" in vars(stubs._library):
        return stubs[name]

    # A kernel holds this stub, and its library is still being read.
    def stub(*arguments: Any, **keywords: Any) -> Any:
        return stubs[name](*arguments, **keywords)

    vars(stub)["operator"] = operator
    return stub


class Wrappers:
    def __init__(self, stubs: Stubs) -> None:
        self._stubs = stubs

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        if name not in (wrapped := self._stubs._wrapped):
            raise AttributeError(f"there is no wrapper '{name}'{suggest(name, wrapped)}")
        return self._stubs[wrapped[name]]

    def __dir__(self) -> list[str]:
        return [*self._stubs._wrapped]
