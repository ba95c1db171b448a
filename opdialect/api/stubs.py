"""A library's operators as functions on NumPy arrays."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cache, cached_property, partial
from inspect import unwrap
from threading import RLock
from typing import Any

from opdialect.api import built_in_stubs
from opdialect.api.functional import PublicFunctions
from opdialect.api.generated import PicklableFunction, redirect
from opdialect.api.operator import Operator, OperatorSet, UnknownOperatorError
from opdialect.backends.python.bodies import body_options, write_body
from opdialect.backends.python.choices import arrays_host
from opdialect.backends.python.contracts import write_contract
from opdialect.backends.python.module import PythonModule
from opdialect.backends.python.source import ModuleSource
from opdialect.model.errors import suggest
from opdialect.operators.operator import Schema
from opdialect.operators.packing import Packed, Recipe
from opdialect.runtime.dispatch import (
    ATTACHED_TO_BUILT_IN,
    DEFAULT_DEVICE,
    Body,
    Dispatcher,
    Entry,
    Kernel,
    Search,
)
from opdialect.runtime.source import execute
from opdialect.transforms.lower_pyboost import build_stub
from opdialect.transforms.memoize_stubs import memoize_stub
from opdialect.transforms.prune_stubs import prune_stub


class Stubs(Packed):
    """`stubs.name` or `stubs["name"]` is the stub of an operator. Each is compiled on first use."""

    def __init__(
        self, library: OperatorSet, device: str = DEFAULT_DEVICE, carried: Mapping[str, Search] = {}
    ) -> None:
        """`carried` finds the kernels that were pickled with it, by the operator's name."""
        self._carried = carried
        self._library = library
        self._device = device
        self._compiled: dict[str, Callable[..., Any]] = {}
        self._devices: dict[str, Stubs] = {device: self}
        self._public = PublicFunctions(
            library, self._stub_of, arrays_host, self, self._picklable_choice
        )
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
    def functional(self) -> Any:
        """The public names. `functional.add` is `add_ext`, and `functional.max` has overloads."""
        return self._public.namespace

    def _stub_of(self, operator: Operator) -> Callable[..., Any] | None:
        stubs = operator.library.stubs().on_device(self._device)
        has_stub = operator.name in stubs
        return stubs[operator.name] if has_stub else None

    def _picklable_choice(self, function: Callable[..., Any], name: str) -> Callable[..., Any]:
        if self._is_built_in_default and not ATTACHED_TO_BUILT_IN.items():
            return self._pickled_by_name(function, f"functional.{name}")
        return PicklableFunction.of(function, (_unpickled_choice, (self, name)))

    def on_device(self, device: str) -> "Stubs":
        """The same operators, with the kernels that were attached for `device`."""
        with self._lock:
            if device not in self._devices:
                other = self._devices[device] = Stubs(self._library, device, self._carried)
                other._devices = self._devices
            return self._devices[device]

    def set_kernel(self, name: str, kernel: Kernel | None, device: str = DEFAULT_DEVICE) -> None:
        """Takes effect at the next call. None brings back the built-in kernel, if there is one."""
        self._library[name].set_kernel(kernel, device)

    def get_kernel(self, name: str) -> Kernel | None:
        """The user's kernel that a call would run on this device, as it was given."""
        return self._search(name).users_kernel(self._library[name].definition.op_name, self._device)

    def _search(self, name: str) -> Search:
        kernels = self._library[name].schema.kernels
        assert kernels is not None
        return self._carried.get(name) or Search.of_library(kernels)

    def kernel_changed(self, name: str) -> None:
        """A built-in stub can be pickled by name only while it has no kernel attached."""
        if (stub := self._compiled.get(name)) is not None:
            vars(self).pop(name, None)
            self._public.forget(self._library[name].definition.op_name)
            self._compiled[name] = self._picklable(unwrap(stub), name)

    def forget(self, name: str | None) -> None:
        """Drops the stubs of an operator that has changed. Those still held follow the change."""
        for stubs in list(self._devices.values()):
            stubs._public.forget()
            if name is not None and (stub := stubs._compiled.pop(name, None)) is not None:
                if vars(stubs).get(name) is stub:
                    delattr(stubs, name)
                redirect(stub, partial(stubs.__getitem__, name))

    def _compile(self, operator: Operator) -> Callable[..., Any]:
        schema = operator.schema
        stub = build_stub(schema)
        prune_stub(stub)
        memoize_stub(stub)
        module = PythonModule([stub])
        dispatcher = module.source.scope.claim("dispatcher")
        composites = [stub] if schema.runs_body else []
        (entry_name,) = module.write_stubs(dispatcher, composites, traceable=True)
        text = module.source.text(f"The stub of {stub.operator}.")
        namespace = execute(text, stub.operator, {dispatcher: Dispatcher(self._device)})
        function = namespace[module.stubs[stub]]
        entry: Entry = namespace[entry_name]
        entry.search = self._search(operator.name)
        entry.contract = cache(lambda: _compile_contract(schema))
        entry.body = self.body_of(operator) if composites else None
        # In a rule, a call of the stub is a call of its operator.
        entry.origin = function.operator = operator
        return function

    def body_of(self, operator: Operator) -> Body | None:
        """Its body as a function that calls the stubs of this device, if it has one."""
        schema = operator.schema

        def load() -> Kernel:
            assert schema.body is not None
            source, name = ModuleSource((), ()), schema.definition.op_name
            function = write_body(source, "body", schema.body)
            text = source.text(f"The body of {name}.")
            return partial(execute(text, name, {})[function], _Callees(operator, self._device))

        return Body(load, **body_options(schema)) if schema.is_composite else None

    def _picklable(self, stub: Callable[..., Any], name: str) -> Callable[..., Any]:
        operator = self._library[name]
        attached = ATTACHED_TO_BUILT_IN.get(operator.definition.op_name, self._device)
        if self._is_built_in_default and attached is None:
            return self._pickled_by_name(stub, name)
        return PicklableFunction.of(stub, (_unpickled_stub, (operator, self, name)))

    @property
    def _is_built_in_default(self) -> bool:
        return self._library.is_built_in and self._device == DEFAULT_DEVICE and not self._carried

    def _pickled_by_name(self, function: Callable[..., Any], path: str) -> Callable[..., Any]:
        """These are the calls that count nanoseconds, and they need no wrapper."""
        function.__module__ = built_in_stubs.__name__
        function.__qualname__ = f"{self._library.name}.{path}"
        return function

    def pickled_reference(self) -> Recipe | None:
        """The built-in library goes by name, so its stubs carry the kernels attached to it."""
        if self._library.is_built_in and (self._carried or ATTACHED_TO_BUILT_IN.items()):
            return None
        return _unpickled_stubs, (self._library, self._device)

    def __getstate__(self) -> tuple[Any, ...]:
        attached = {operator for (operator, _), _ in ATTACHED_TO_BUILT_IN.items()}
        carried = {
            name: self._search(name).portable(operator.definition.op_name)
            for name, operator in self._library.items()
            if name in self._carried or operator.definition.op_name in attached
        }
        return self._library, self._device, carried

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.__init__(*state)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Stubs":
        if self._library.is_built_in:
            return self
        return _unpickled_stubs(deepcopy(self._library, memo), self._device)


class _Callees(dict[str, Callable[..., Any]]):
    """The stubs that a body calls, by their names in the IR. Each is compiled when first called."""

    def __init__(self, caller: Operator, device: str) -> None:
        self._caller = caller
        self._device = device

    def __missing__(self, name: str) -> Callable[..., Any]:
        callee = self._caller.applied(name)
        assert callee is not None
        return self.setdefault(name, callee.library.stubs().on_device(self._device)[callee.name])


def _compile_contract(schema: Schema) -> Any:
    stub, definition = build_stub(schema), schema.definition
    source = PythonModule([stub]).source
    name = write_contract(source, definition.name, stub, definition)
    text = source.text(f"What the kernels of {stub.operator} are held to.")
    return execute(text, stub.operator, {})[name]()


def _unpickled_stubs(library: OperatorSet, device: str) -> Stubs:
    return library.stubs().on_device(device)


def _unpickled_choice(stubs: Stubs, name: str) -> Callable[..., Any]:
    return getattr(stubs.functional, name)


def _unpickled_stub(operator: Operator, stubs: Stubs, name: str) -> Callable[..., Any]:
    if "_library" in vars(stubs) and "_operators" in vars(stubs._library):
        return stubs[name]

    # A kernel holds this stub, and its library is still being read.
    def stub(*arguments: Any, **keywords: Any) -> Any:
        return stubs[name](*arguments, **keywords)

    vars(stub)["operator"] = operator
    return stub
