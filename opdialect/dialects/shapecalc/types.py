"""The types of the values that shape rules and stubs compute with."""

from functools import cache
from typing import NamedTuple

from xdsl.dialects.builtin import f64, i1, i64
from xdsl.ir import Attribute, Data, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from opdialect.dialects.literals import literal_text, parse_optional_text
from opdialect.model.definition import Port, Value
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.size_bounds import NamedBounds, checked_bounds


@irdl_attr_definition
class TensorType(ParametrizedAttribute, TypeAttribute):
    """A tensor of any shape and dtype. A shape rule sees only those two."""

    name = "shapecalc.tensor"


@irdl_attr_definition
class StringType(ParametrizedAttribute, TypeAttribute):
    """A string, an enum's value or a dtype's name."""

    name = "shapecalc.string"


@irdl_attr_definition
class NumberType(ParametrizedAttribute, TypeAttribute):
    """A bool, an int or a float that remembers which of them it is."""

    name = "shapecalc.number"


@irdl_attr_definition
class OpaqueType(ParametrizedAttribute, TypeAttribute):
    """A value that can only be passed on."""

    name = "shapecalc.opaque"


@irdl_attr_definition
class ListType(ParametrizedAttribute, TypeAttribute):
    """An immutable list."""

    name = "shapecalc.list"
    element: Attribute


@irdl_attr_definition
class OptionalType(ParametrizedAttribute, TypeAttribute):
    """A value or None."""

    name = "shapecalc.optional"
    element: Attribute


class SizeNames(NamedTuple):
    formulas: tuple[str | None, ...]
    bounds: NamedBounds = ()


def _formula_problem(formula: str, bounds: NamedBounds) -> str | None:
    from opdialect.model.sizes import parse_size

    try:
        parse_size(formula, bounds)
    except OperatorError as error:
        return str(error)
    return None


@irdl_attr_definition
class SizesAttr(Data[SizeNames]):
    """A tensor type's encoding: for each `?` of its shape, an expression over names, or `?`.

    Inclusive bounds may follow: `<"b", "n+1" where "b" in [1, ?], "n" in [1, 512]>`.
    """

    name = "shapecalc.sizes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> SizeNames:
        def parse_name() -> str:
            return parser.expect(lambda: parse_optional_text(parser), "expected a name or '?'")

        positions: dict[str, int] = {}

        def parse_size() -> str | None:
            if parser.parse_optional_punctuation("?"):
                return None
            start, formula = parser.pos, parse_name()
            positions[formula] = start
            return formula

        def parse_bound() -> tuple[str, tuple[int, int | None]]:
            name = parse_name()
            parser.parse_keyword("in")
            with parser.in_square_brackets():
                low = parser.parse_integer()
                parser.parse_punctuation(",")
                high = None if parser.parse_optional_punctuation("?") else parser.parse_integer()
            return name, (low, high)

        parser.parse_punctuation("<")
        if parser.parse_optional_punctuation(">"):
            return SizeNames(())
        formulas = tuple(parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_size))
        start, bounds = parser.pos, ()
        if parser.parse_optional_keyword("where"):
            given = parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_bound)
            if len(dict(given)) < len(given):
                parser.raise_error("a size is bounded twice", start)
            try:
                bounds = checked_bounds(dict(given), formulas)
            except OperatorError as error:
                parser.raise_error(str(error), start)
        for formula, position in positions.items():
            if problem := _formula_problem(formula, bounds):
                parser.raise_error(problem, position)
        parser.parse_punctuation(">")
        return SizeNames(formulas, bounds)

    def print_parameter(self, printer: Printer) -> None:
        sizes = ", ".join(
            "?" if size is None else literal_text(size) for size in self.data.formulas
        )
        bounds = ", ".join(
            f"{literal_text(name)} in [{low}, {'?' if high is None else high}]"
            for name, low, high in self.data.bounds
        )
        printer.print_string(f"<{sizes} where {bounds}>" if bounds else f"<{sizes}>")


BOOL: Attribute = i1
INT: Attribute = i64
FLOAT: Attribute = f64
STRING = StringType()
NUMBER = NumberType()
TENSOR = TensorType()
OPAQUE = OpaqueType()
SHAPE = ListType(INT)

_KIND_TYPES = {
    Kind.TENSOR: TENSOR,
    Kind.VALUE: OPAQUE,
    Kind.BOOL: BOOL,
    Kind.INT: INT,
    Kind.FLOAT: FLOAT,
    Kind.NUMBER: NUMBER,
    Kind.STRING: STRING,
    Kind.ANY: OPAQUE,
}
LITERAL_TYPES: dict[type, Attribute] = {bool: BOOL, int: INT, float: FLOAT, str: STRING}


def port_type(port: Port) -> Attribute:
    """The type that an argument or result has inside a rule or a stub."""
    return kind_type(port.kind, port.depth, port.optional)


@cache
def kind_type(kind: Kind, depth: int = 0, optional: bool = False) -> Attribute:
    if optional:
        return OptionalType(kind_type(kind, depth))
    return ListType(kind_type(kind, depth - 1)) if depth else _KIND_TYPES[kind.base]


def required(type: Attribute) -> Attribute:
    """`type` without its optional, if it has one."""
    return type.element if isinstance(type, OptionalType) else type


def element_of(type: Attribute) -> Attribute:
    assert isinstance(type, ListType)
    return type.element


class Form(NamedTuple):
    """A type taken apart, as `kind_type` puts it together."""

    element: Attribute
    depth: int
    optional: bool

    @classmethod
    def of(cls, type: Attribute) -> "Form":
        element, depth = required(type), 0
        while isinstance(element, ListType):
            element, depth = element.element, depth + 1
        return cls(element, depth, isinstance(type, OptionalType))


def holds(type: Attribute, value: Value) -> bool:
    """Whether the literal `value` is of `type`."""
    match type:
        case OptionalType():
            return value is None or holds(type.element, value)
        case ListType():
            return isinstance(value, tuple) and all(holds(type.element, item) for item in value)
        case NumberType():
            return isinstance(value, int | float)
        case _:
            return type == OPAQUE or LITERAL_TYPES.get(value.__class__) == type
