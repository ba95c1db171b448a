"""The operators of a model that no built-in library has."""

from collections.abc import Callable

from xdsl.ir import Operation

from opdialect.diagnostics import Report
from opdialect.model.built_in import BUILT_INS
from opdialect.model.definition import Definition
from opdialect.model.errors import suggest
from opdialect.model.limits import SUGGESTIONS
from opdialect.operators.context import OperatorContext
from opdialect.operators.declarations import declarations_of
from opdialect.operators.operator import Schema


class CustomOperators:
    def __init__(self, context: OperatorContext, report: Report, suffix: str) -> None:
        """`suffix` goes after a dialect's name that is taken, since a declaration would hide it."""
        self._context = context
        self._report = report
        self._suffix = suffix
        self._undefined: set[str] = set()
        self.declarations: list[Operation] = []
        """Of the operators that nobody has defined, as far as their nodes show them."""

    def schema(self, dialect: str, symbol: str, describe: Callable[[str], Definition]) -> Schema:
        """The user's definition, or else the one that `describe` makes in a given dialect."""
        context = self._context
        if schema := context.schema(f"{dialect}.{symbol}"):
            return schema
        if dialect in (*BUILT_INS, *context.registered_dialect_names):
            dialect += self._suffix
        return context.schema(f"{dialect}.{symbol}") or self._declare(describe(dialect))

    def _declare(self, definition: Definition) -> Schema:
        name = definition.op_name
        if len(self._undefined) < SUGGESTIONS:
            self._warn_if_misspelt(name)
        self._undefined.add(name)
        declarations = declarations_of([Schema(definition)], self._report)
        for op in declarations:
            self._context.declare(op, self._report)
        self._report.raise_errors()
        self.declarations += declarations
        schema = self._context.schema(name)
        assert schema is not None
        return schema

    def _warn_if_misspelt(self, name: str) -> None:
        dialect = name.partition(".")[0]
        names = self._context.known_op_names(name)
        known = {each for each in names if each.startswith(f"{dialect}.")}
        if hint := suggest(name, known - self._undefined):
            self._report.warning(None, f"no earlier input defines '{name}'{hint}")
