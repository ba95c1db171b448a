"""`ge.adapter`: how the arguments of one operator reach the ports of a GE operator.

ge.adapter "ms.softmax" to "SoftmaxV2"(x = input) {axes = int_list(axis)} -> (y)
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from inspect import signature
from typing import NamedTuple, Self, TypeAlias, TypeVar

from xdsl.ir import Data
from xdsl.irdl import IRDLOperation, irdl_attr_definition, irdl_op_definition, prop_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from opdialect.dialects.ge.conversions import CONVERSIONS
from opdialect.dialects.ge.syntax import name_text, parse_name, parse_named, repeated_names
from opdialect.dialects.literals import literal_text, parse_literal
from opdialect.model.definition import Definition, Value
from opdialect.model.errors import counted, suggest
from opdialect.model.kinds import Kind
from opdialect.model.limits import ADAPTER_NESTING

_T = TypeVar("_T")
_LITERAL_WORDS = {"none": None, "true": True, "false": False}
"""Not `inf` and `nan`, which operators use as the names of arguments."""

RESULT = "result"
"""In an expression, the operator's first result, unless an argument has this name."""


class Literal(NamedTuple):
    value: Value

    def __str__(self) -> str:
        return "1.0e999" if self.value == math.inf else literal_text(self.value)


class Reference(NamedTuple):
    name: str

    def __str__(self) -> str:
        return self.name


class Applied(NamedTuple):
    conversion: str
    operands: "tuple[Expression, ...]"

    def __str__(self) -> str:
        return f"{self.conversion}({', '.join(map(str, self.operands))})"


Expression: TypeAlias = Literal | Reference | Applied
Feeds: TypeAlias = tuple[tuple[str, Expression], ...]


def walk(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Applied):
        for operand in expression.operands:
            yield from walk(operand)


@dataclass(frozen=True)
class Adapter:
    operator: str
    """With its dialect, as programs name it."""
    ge_type: str
    inputs: Feeds
    """In the order of GE's schema."""
    attributes: Feeds
    outputs: tuple[str, ...]
    """One for each result, in order."""
    ignored: tuple[str, ...] = ()
    """Arguments that have no bearing on the results."""

    @property
    def expressions(self) -> Iterator[Expression]:
        for _, expression in (*self.inputs, *self.attributes):
            yield from walk(expression)

    @cached_property
    def covered(self) -> frozenset[str]:
        """The names that the adapter accounts for."""
        used = (part.name for part in self.expressions if isinstance(part, Reference))
        return frozenset((*used, *self.ignored))

    def mistakes(self) -> Iterator[str]:
        """Those that show without the operator's definition."""
        yield from repeated_names("input", (name for name, _ in self.inputs))
        yield from repeated_names("attribute", (name for name, _ in self.attributes))
        yield from repeated_names("output", self.outputs)
        for part in self.expressions:
            if not isinstance(part, Applied):
                continue
            name = part.conversion
            if name not in CONVERSIONS:
                yield f"unknown conversion '{name}'{suggest(name, CONVERSIONS)}"
            elif len(part.operands) not in (counts := _operand_counts(name)):
                least = f"{counts[0]} to " if len(counts) > 1 else ""
                yield f"'{name}' takes {least}{counted(counts[-1], 'operand')}"

    def mismatches(self, definition: Definition) -> Iterator[str]:
        names = [argument.name for argument in definition.arguments]
        for name in sorted(self.covered - {*names, RESULT}):
            yield f"{self.operator} has no argument '{name}'{suggest(name, names)}"
        for argument in definition.arguments:
            if argument.required and argument.name not in self.covered:
                yield f"the argument '{argument.name}' reaches neither an input nor an attribute"
        for result in definition.results[: len(self.outputs)]:
            if result.kind not in (Kind.TENSOR, Kind.VALUE):
                yield f"the result '{result.name}' is no tensor, so no output can give it"

    def __str__(self) -> str:
        def feeds(pairs: Feeds) -> str:
            return ", ".join(f"{name_text(name)} = {expression}" for name, expression in pairs)

        text = f"{literal_text(self.operator)} to {literal_text(self.ge_type)}"
        text += f"({feeds(self.inputs)})"
        text += f" {{{feeds(self.attributes)}}}" if self.attributes else ""
        text += f" -> ({', '.join(map(name_text, self.outputs))})"
        if self.ignored:
            text += f" ignoring ({', '.join(map(name_text, self.ignored))})"
        return text


@cache
def _operand_counts(conversion: str) -> range:
    parameters = signature(CONVERSIONS[conversion].function).parameters.values()
    return range(sum(each.default is each.empty for each in parameters), len(parameters) + 1)


def parse_adapter(parser: AttrParser) -> Adapter:
    def in_parens(parse: Callable[[], _T]) -> tuple[_T, ...]:
        return tuple(parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse))

    def expression(depth: int = 0) -> Expression:
        if depth > ADAPTER_NESTING:
            parser.raise_error(f"conversions are nested more than {ADAPTER_NESTING} deep")
        if (name := parser.parse_optional_identifier()) is None:
            return Literal(parse_literal(parser))
        if name in _LITERAL_WORDS:
            return Literal(_LITERAL_WORDS[name])
        operands = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, lambda: expression(depth + 1)
        )
        return Reference(name) if operands is None else Applied(name, tuple(operands))

    def feed() -> tuple[str, Expression]:
        return parse_named(parser, expression)

    operator = parse_name(parser)
    parser.parse_keyword("to")
    ge_type = parse_name(parser)
    inputs = in_parens(feed)
    attributes = parser.parse_optional_comma_separated_list(parser.Delimiter.BRACES, feed)
    parser.parse_punctuation("->")
    outputs = in_parens(lambda: parse_name(parser))
    is_ignoring = parser.parse_optional_keyword("ignoring")
    ignored = in_parens(lambda: parse_name(parser)) if is_ignoring else ()
    return Adapter(operator, ge_type, inputs, tuple(attributes or ()), outputs, ignored)


@irdl_attr_definition
class AdapterAttr(Data[Adapter]):
    """What a `ge.adapter` says, in its generic form."""

    name = "ge.adapter"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Adapter:
        with parser.in_angle_brackets():
            return parse_adapter(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_op_definition
class AdapterOp(IRDLOperation):
    """One in the input takes the place of a shipped adapter of the same operator."""

    name = "ge.adapter"
    payload = prop_def(AdapterAttr, prop_name="adapter")

    def verify_(self) -> None:
        if mistakes := [*self.payload.data.mistakes()]:
            raise VerifyException("; ".join(mistakes))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(properties={"adapter": AdapterAttr(parse_adapter(parser))})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.payload.data}")
