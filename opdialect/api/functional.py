"""`functional`: the public names of a library as functions, on any host."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, TypeAlias

from opdialect.api.generated import redirect
from opdialect.api.operator import Operator, OperatorSet
from opdialect.backends.python.choices import ChoiceHost, ChoiceWriter
from opdialect.backends.python.source import ModuleSource
from opdialect.diagnostics import reporting
from opdialect.model.errors import suggest
from opdialect.model.overloads import OverloadSet
from opdialect.runtime.source import execute
from opdialect.transforms.lower_overloads import build_function

Function: TypeAlias = Callable[..., Any]


class PublicFunctions:
    """Each is compiled when it is first used."""

    def __init__(
        self,
        library: OperatorSet,
        stub_of: Callable[[Operator], Function | None],
        host: Callable[[ModuleSource], ChoiceHost],
        owner: object = None,
        picklable: Callable[[Function, str], Function] = lambda function, name: function,
    ) -> None:
        """The namespace is pickled as the attribute `functional` of `owner`."""
        self.library = library
        self.namespace = _Functional(self, owner)
        self._stub_of = stub_of
        self._host = host
        self._picklable = picklable
        self._functions: dict[str, Function] = {}
        self._choosing: set[str] = set()
        """The names whose function is more than a stub."""
        self._operators: dict[str, set[str]] = {}
        """For each compiled name, the IR names of the operators that it may call."""

    def function(self, name: str) -> Function:
        if name not in self._functions:
            offered = self.library.public_names.functions
            if name not in offered:
                raise AttributeError(f"there is no public name '{name}'{suggest(name, offered)}")
            self._functions[name] = self._compile(name, offered[name])
        return self._functions[name]

    def forget(self, operator: str | None = None) -> None:
        """After a change to the library, or only to `operator`, which is a name in the IR.

        A function that is still held follows the change.
        """
        for name, function in list(self._functions.items()):
            if operator is not None and operator not in self._operators[name]:
                continue
            self._functions.pop(name, None)
            vars(self.namespace).pop(name, None)
            if name in self._choosing:
                self._choosing.discard(name)
                redirect(function, partial(self.function, name))

    def _compile(self, name: str, overloads: OverloadSet) -> Function:
        names = self.library.public_names
        if not self.library.is_built_in:
            with reporting(None) as report:
                names.check(report, [overloads])
                report.raise_errors()
        source = ModuleSource((), ())
        stubs: dict[str, Function] = {}
        variables: dict[str, str] = {}
        for operator in names.operators_of(overloads):
            if (stub := self._stub_of(operator)) is not None:
                variable = source.scope.claim(f"_{operator.name}_stub")
                stubs[variable], variables[operator.definition.op_name] = stub, variable
        self._operators[name] = set(variables)
        choice = build_function(overloads, names.definitions_of([overloads]))
        variable = ChoiceWriter(source, self._host(source), variables).function_of(choice)
        if variable is None:
            raise AttributeError(f"none of the operators of '{name}' has a stub")
        if variable in stubs:
            return stubs[variable]
        namespace = execute(source.text(f"The overloads of {name}."), name, stubs)
        del namespace["__name__"]  # Dynamo would look for the globals in the module of that name.
        function = namespace[variable]
        function.__name__ = function.__qualname__ = name
        self._choosing.add(name)
        return self._picklable(function, name)


class _Functional(ModuleType):
    """It is a module because Dynamo reads a module's attributes for real, without tracing."""

    def __init__(self, functions: PublicFunctions, owner: object) -> None:
        super().__init__("functional")
        self.__functions, self.__owner = functions, owner

    def __reduce__(self) -> tuple[Any, ...]:
        if self.__owner is None:
            raise TypeError(f"cannot pickle {self!r}")
        return getattr, (self.__owner, "functional")

    def __getattr__(self, name: str) -> Function:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        function = vars(self)[name] = self.__functions.function(name)
        return function

    def __dir__(self) -> list[str]:
        return [*self.__functions.library.public_names.functions]

    def __repr__(self) -> str:
        return f"<the public names of {self.__functions.library.name}>"
