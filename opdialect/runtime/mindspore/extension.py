"""Joins a package's compiled stubs to MindSpore's Python."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any

import mindspore
from mindspore.graph._parse.parser import eval_script
from mindspore.graph._parse.resources import convert_object_map

from opdialect.model.errors import OperatorError, suggest
from opdialect.runtime.mindspore import primitives
from opdialect.runtime.mindspore.gradients import refuse
from opdialect.runtime.mindspore.kernels import Kernel

Function = Callable[..., Any]


class Extension:
    def __init__(self, package: str) -> None:
        self._package = package
        self._stubs = self.load("_stubs")
        self.functions: dict[str, Function] = {}
        """The package's public functions, by operator."""

    def load(self, module: str) -> ModuleType:
        members = vars(sys.modules[self._package])
        # Importing binds the module's name in the package, where an operator may have it.
        kept = {module: members[module]} if module in members else {}
        loaded = import_module(f"{self._package}.{module}")
        members.update(kept)
        return loaded

    def builtin(self, name: str) -> Function:
        """The stub of one of the wheel's operators."""
        entry = self._stubs.entries[name]
        dtypes = tuple(at for at, is_dtype in enumerate(entry.is_dtype) if is_dtype)
        return _stub(entry, _primitive_route(name, entry.class_name, dtypes), None)

    def kernel(self, name: str, gradient: Function | None = None) -> Function:
        """The stub of an operator that the user wrote a kernel for."""
        kernel = Kernel(self._package, name, self._stubs.entries[name], gradient)
        return _stub(kernel.entry, kernel.route(), kernel.backward)

    def callee(self, operator: str, class_name: str | None = None, *dtypes: int) -> Function:
        """What a gradient rule calls for an operator that has no stub in the package."""
        return _primitive_route(operator, class_name, dtypes)

    def infer(self, operator: str, /, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Runs the compiled checks and shape rule, with a tensor or a `TensorSpec` for each tensor.

        There is one entry for each result: a `TensorSpec`, a list of them, or None.
        """
        if operator not in self.functions:
            hint = suggest(operator, self.functions)
            raise OperatorError(f"'{self._package}' has no operator '{operator}'{hint}")
        bound = inspect.signature(self.functions[operator]).bind(*arguments, **keywords)
        bound.apply_defaults()
        results = self._stubs.entries[operator].prepare(bound.args)[1]
        return tuple(list(result) if isinstance(result, tuple) else result for result in results)

    def functor(self, name: str) -> Any:
        """A new instance of a functor in MindSpore's registry, such as `ShapeCalc_g_tile`."""
        return self._stubs.Functor(name)

    def register_tensor_methods(self) -> list[str]:
        """Makes a method of each function that starts with a tensor, and returns their names.

        MindSpore relies on the methods that `Tensor` has already, so those stay.
        """
        methods = {
            function.__name__: function
            for name, function in self.functions.items()
            if self._stubs.entries[name].takes_tensor_first
            and not hasattr(mindspore.Tensor, function.__name__)
        }
        for name, function in methods.items():
            setattr(mindspore.Tensor, name, _method(self._package, function))
        return list(methods)


def _method(package: str, function: Function) -> Function:
    """MindSpore compiles only its own methods, and gives any other a gradient of zero."""

    @wraps(function)
    def method(*arguments: Any, **keywords: Any) -> Any:
        outer = sys._getframe(1).f_back
        if outer is not None and outer.f_code is eval_script.__code__:
            message = f"a graph cannot hold this method; call {package}.{function.__name__}"
            raise OperatorError(message).within(function.__name__)
        return function(*arguments, **keywords)

    return method


def _stub(entry: Any, route: Function, backward: Function | None) -> Function:
    stub = entry.function(route, backward)
    # Left to itself, `jit` would run the stub as opaque Python, whose gradient is silently zero.
    convert_object_map[stub] = route
    return stub


def _primitive_route(operator: str, class_name: str | None, dtypes: tuple[int, ...]) -> Function:
    # MindSpore 2.6 added "View" to the names of some view operators.
    for name in (class_name, f"{class_name}View") if class_name else ():
        if primitive := primitives.primitive_class(name):
            return primitives.route(primitive, dtypes)

    def missing(*arguments: Any) -> None:
        return refuse(operator, "neither this package nor MindSpore has such a primitive")

    return missing
