"""Sets of operators: loaded from a source, or defined in Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from xdsl import ir
from xdsl.dialects.builtin import ModuleOp

from opdialect.api.operator import Operator, plain_function
from opdialect.core.definition import irdl_name
from opdialect.core.errors import suggest
from opdialect.core.python_text import source_name
from opdialect.diagnostics import Report
from opdialect.schema.declarations import DeclarationSource, declarations_of
from opdialect.schema.operator import Schema

if TYPE_CHECKING:
    from opdialect.api.stubs import Stubs
    from opdialect.schema.functor import Functor
    from opdialect.schema.functor_calls import FunctorRegistry


class UnknownOperatorError(KeyError, AttributeError):
    def __str__(self) -> str:
        return self.args[0]


class Library(Mapping[str, Operator], DeclarationSource):
    """Operators by name. Where two dialects have the same name, the later is `dialect.name`."""

    def __init__(
        self,
        name: str,
        schemas: Iterable[Schema] = (),
        attributes: Iterable[type[ir.Attribute]] = (),
    ) -> None:
        self.name = name
        self.own_functors: list[Functor] = []
        self._attributes = list(attributes)
        self._operators: dict[str, Operator] = {}
        self._symbols: dict[str, Operator] = {}
        self._repeats: list[Operator] = []
        for schema in schemas:
            definition = schema.definition
            key = definition.op_name if definition.name in self._operators else definition.name
            self.add(Operator(self, key, lambda schema=schema: schema), definition.symbol)

    def add(self, operator: Operator, symbol: str) -> None:
        self._symbols.setdefault(symbol, operator)
        if self._operators.setdefault(operator.name, operator) is not operator:
            self._repeats.append(operator)
        vars(self).pop("dialect", None)

    def __getitem__(self, name: str) -> Operator:
        if self._repeats:
            self._refuse_repeats()
        if (found := self._operators.get(name)) is None:
            hint = suggest(str(name), self._operators)
            raise UnknownOperatorError(f"'{self.name}' has no operator '{name}'{hint}")
        return found

    def _refuse_repeats(self) -> None:
        repeats, self._repeats, report = self._repeats, [], Report()
        try:
            pairs = [(self._operators[repeat.name], repeat) for repeat in repeats]
            declarations_of([operator.schema for pair in pairs for operator in pair], report)
            report.raise_errors()
        except Exception:
            self._repeats = repeats
            raise

    def __contains__(self, name: object) -> bool:
        return name in self._operators

    def __iter__(self) -> Iterator[str]:
        return iter(self._operators)

    def __len__(self) -> int:
        return len(self._operators)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<library {self.name} of {len(self)} operators>"

    @cached_property
    def operators(self) -> Any:
        """The operators as attributes, so that a rule can name one that is defined later."""
        return _Attributes(self)

    @cached_property
    def functors(self) -> "FunctorRegistry":
        """The shape functors of its source, and the shipped ones."""
        from opdialect.schema.functor_calls import FunctorRegistry

        return FunctorRegistry(self.own_functors)

    @property
    def schemas(self) -> Mapping[str, Schema]:
        """By their symbols, as `OperatorContext.register_library` wants them."""
        return _Schemas(self._symbols)

    @cached_property
    def dialect(self) -> ir.Dialect:
        """For `Context.load_dialect`."""
        classes: list[type[ir.Operation]] = [operator.op_class for operator in self.values()]
        return ir.Dialect(self.name, classes, self._attributes)

    def declarations(self, report: Report) -> list[ir.Operation]:
        schemas = []
        for operator in (*self._operators.values(), *self._repeats):
            with report.collecting():
                schemas.append(operator.schema)
        return declarations_of(schemas, report)

    def module(self) -> ModuleOp:
        """The definitions as IR."""
        report = Report()
        module = ModuleOp(self.declarations(report))
        report.raise_errors()
        return module

    def stubs(self) -> "Stubs":
        """The generated stubs on NumPy, by operator name. Each is compiled when first used."""
        return self._stubs

    @cached_property
    def _stubs(self) -> "Stubs":
        from opdialect.api.stubs import Stubs

        return Stubs(self)

    def changed(self, name: str) -> None:
        """Tells the stubs that a rule of the operator `name` has been replaced."""
        if "_stubs" in vars(self):
            self._stubs.forget(name)


class Dialect(Library):
    """A library that is written in Python."""

    def __init__(self, name: str) -> None:
        if not name.isidentifier() or name != irdl_name(name):
            raise ValueError(f"a dialect's name is lower case, such as '{irdl_name(name)}'")
        super().__init__(name)

    @overload
    def operator(self, function: Callable[..., Any], /, **options: Any) -> Operator: ...
    @overload
    def operator(self, /, **options: Any) -> Callable[[Callable[..., Any]], Operator]: ...

    def operator(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """Defines an operator: the signature is its definition and the body its shape rule.

        The options are the fields of `Definition`, and `results` (their names), `inplace` (the
        argument that each result is) and `writes` (other arguments that are written). The function
        is read when the operator is first used, so it may call helpers that come after it.
        """
        if function is None:
            return lambda function: self.operator(function, **options)
        source = plain_function(function)

        def load() -> Schema:
            from opdialect.frontends.python.signature import read_schema

            return read_schema(source, self.name, options)

        operator = Operator(self, options.get("name") or source_name(source.__name__), load)
        self.add(operator, options.get("symbol") or irdl_name(operator.name))
        return operator


class _Attributes:
    def __init__(self, library: Library) -> None:
        self.__library = library

    def __getattr__(self, name: str) -> Operator:
        return self.__library[name]

    def __dir__(self) -> list[str]:
        return list(self.__library)


class _Schemas(Mapping[str, Schema]):
    def __init__(self, operators: Mapping[str, Operator]) -> None:
        self._operators = operators

    def __getitem__(self, symbol: str) -> Schema:
        return self._operators[symbol].schema

    def __iter__(self) -> Iterator[str]:
        return iter(self._operators)

    def __len__(self) -> int:
        return len(self._operators)
