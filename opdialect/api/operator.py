"""One operator of a library, as users hold it."""

import linecache
from collections.abc import Callable, Sequence
from functools import cached_property
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from xdsl.ir import Attribute, Region

from opdialect.core.definition import Argument, Definition, Result
from opdialect.core.inlining import Inlinable
from opdialect.schema.op_class import OperatorUse
from opdialect.schema.operator import RegionSource, Schema

if TYPE_CHECKING:
    from opdialect.api.library import Library

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Operator(Inlinable):
    """Calling it runs its stub. In a shape rule the call means its rule."""

    def __init__(self, library: "Library", name: str, load: Callable[[], Schema]) -> None:
        self.library = library
        self.name = name
        self._load = load
        self._attached: dict[str, RegionSource] = {}
        self._applied: dict[str, Operator] = {}

    @cached_property
    def schema(self) -> Schema:
        schema = self._load()
        schema.attach(**self._attached)
        return schema

    @property
    def definition(self) -> Definition:
        return self.schema.definition

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.definition.arguments

    @property
    def results(self) -> tuple[Result, ...]:
        return self.definition.results

    @property
    def defaults(self) -> dict[str, Any]:
        """The defaults of the arguments that have one."""
        return {each.name: each.default for each in self.arguments if not each.required}

    @property
    def op_class(self) -> type[OperatorUse]:
        """The xDSL class of its uses."""
        return self.schema.op_class

    def infer(self, /, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """The results of a call, which has a `TensorSpec` or an array for each tensor.

        There is one entry for each result: a `TensorSpec`, a list of them, or None where the
        result is no tensor or is a list of unknown length. An invalid call raises `OperatorError`.
        """
        return self.schema.calls.infer(arguments, keywords)

    def build(
        self,
        /,
        *arguments: Any,
        result_types: Sequence[Attribute | Sequence[Attribute] | None] | None = None,
        **keywords: Any,
    ) -> OperatorUse:
        """A use of it on SSA values, with its result types inferred unless they are given."""
        return self.schema.build(arguments, keywords, result_types)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.library.stubs()[self.name](*arguments, **keywords)

    def rule(self, function: _Function) -> _Function:
        """Attaches a shape rule, which takes all the arguments in order or any of them by name."""

        source = plain_function(function)

        def compiled() -> Region:
            from opdialect.frontends.python.rules import compile_rule

            return compile_rule(source, self.definition)

        self._attach(rule=compiled)
        return function

    def gradient(self, function: _Function) -> _Function:
        """Attaches a gradient rule, which takes any of the arguments, `out` and `dout` by name."""

        source = plain_function(function)

        def compiled() -> Region:
            from opdialect.frontends.python.gradients import compile_gradient

            return compile_gradient(source, self.definition, self._applied)

        self._attach(gradient=compiled)
        return function

    def applied(self, op_name: str) -> "Operator | None":
        """The operator that the gradient rule calls `op_name`, if named or in this library."""
        neighbours = (each for each in self.library.values() if each.definition.op_name == op_name)
        return self._applied.get(op_name) or next(neighbours, None)

    def kernel(self, function: Callable[..., Any] | None = None, *, device: str = "CPU") -> Any:
        """Attaches the function that computes the results on a device."""
        if function is None:
            return lambda function: self.kernel(function, device=device)
        self.library.stubs().set_kernel(self.name, function, device)
        return function

    def _attach(self, **regions: RegionSource) -> None:
        self._attached |= regions
        if "schema" in vars(self):
            self.schema.attach(**regions)
            self.library.changed(self.name)

    def inline(self, compiler: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        return compiler.call_operator(self, arguments, keywords)

    def __repr__(self) -> str:
        parameters = (
            f"{each.name}: {each.type_name}" + ("" if each.required else f" = {each.default!r}")
            for each in self.arguments
        )
        return f"<operator {self.definition.op_name}({', '.join(parameters)})>"


def plain_function(function: Any) -> FunctionType:
    """Reads the function's file now, since it may be edited before the rule is compiled."""
    if not isinstance(function, FunctionType):
        raise TypeError(f"expected a function written with def, got {function!r}")
    if not (function.__module__ or "").startswith("opdialect."):
        linecache.checkcache(file := function.__code__.co_filename)
        linecache.getlines(file, function.__globals__)
    return function
