"""What a functor takes, and the attribute that names one together with its parameters."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRLexer

from opdialect.dialects.literals import literal_text, parse_literal, parse_optional_text
from opdialect.dialects.shapecalc.types import INT, SHAPE, ListType
from opdialect.model.definition import Value

SHAPES = ListType(SHAPE)

INPUT_TYPES: dict[str, Attribute] = {
    "shape": SHAPE,
    "list<shape>": SHAPES,
    "int": INT,
    "list<int>": SHAPE,
    "list<list<int>>": SHAPES,
}
"""Of a tensor, a `shape` input reads the shape, and the others read the constant contents."""

Reference: TypeAlias = tuple[str, tuple[tuple[str, Value], ...]]


@irdl_attr_definition
@dataclass(frozen=True, eq=False)
class FunctorAttr(Data[Reference]):
    """`#shapecalc.functor<@name<parameter = literal, ...>>`"""

    name = "shapecalc.functor"

    @property
    def symbol(self) -> str:
        return self.data[0]

    @property
    def values(self) -> dict[str, Value]:
        return dict(self.data[1])

    @classmethod
    def parse_optional_stripped(cls, parser: AttrParser) -> Self | None:
        """The form inside the attribute's brackets, which is also the one that a call has."""
        given: dict[str, Value] = {}

        def parse_value() -> None:
            start, name = parser.pos, parse_name(parser)
            if name in given:
                parser.raise_error(f"parameter '{name}' is given twice", start)
            parser.parse_punctuation("=")
            given[name] = parse_literal(parser)

        if (symbol := parser.parse_optional_symbol_name()) is None:
            return None
        parser.parse_optional_comma_separated_list(parser.Delimiter.ANGLE, parse_value)
        return cls((symbol.data, tuple(given.items())))

    def print_stripped(self, printer: Printer) -> None:
        printer.print_symbol_name(self.symbol)
        if self.data[1]:
            printer.print_string(f"<{', '.join(map(parameter_text, self.data[1]))}>")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Reference:
        with parser.in_angle_brackets():
            stripped = cls.parse_optional_stripped(parser)
            return parser.expect(lambda: stripped, "expected a functor's name, such as @f").data

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            self.print_stripped(printer)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctorAttr) and repr(self.data) == repr(other.data)

    def __hash__(self) -> int:
        return hash(repr(self.data))


def parse_name(parser: AttrParser) -> str:
    return parse_optional_text(parser) or parser.parse_identifier(context_msg=" as a name")


def name_text(name: str) -> str:
    return name if MLIRLexer.bare_identifier_regex.fullmatch(name) else literal_text(name)


def parameter_text(parameter: tuple[Any, ...]) -> str:
    name, *value = parameter
    return " = ".join([name_text(name), *map(literal_text, value)])
