"""Plain Python values in IR text: `none`, `true`, numbers, strings and `[lists]`."""

import math
import re
from dataclasses import dataclass

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from opdialect.model.definition import Value
from opdialect.model.dtypes import COMPLEXES, FLOATS, INTEGERS, SIGNED, UNSIGNED

_KEYWORDS: dict[str, Value] = {
    "none": None,
    "true": True,
    "false": False,
    "inf": math.inf,
    "nan": math.nan,
}
_DTYPE_SETS: dict[str, tuple[str, ...]] = {
    "integers": INTEGERS,
    "signed": SIGNED,
    "unsigned": UNSIGNED,
    "floats": FLOATS,
    "complexes": COMPLEXES,
}
_NEEDS_ESCAPE = re.compile(rb"[^ !#-\[\]-~]")


def parse_literal(parser: AttrParser) -> Value:
    if (text := parse_optional_text(parser)) is not None:
        return text
    elements = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_literal(parser)
    )
    if elements is not None:
        return tuple(elements)
    if keyword := parser.parse_optional_keyword_in(_KEYWORDS):
        return _KEYWORDS[keyword]
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    if parser.parse_optional_keyword("inf"):
        return sign * math.inf
    return sign * parser.expect(
        parser.parse_optional_number, "expected none, true, false, a number, a string or a list"
    )


def parse_optional_text(parser: AttrParser) -> str | None:
    """A string literal. The stock lexer calls one that holds non-ASCII text bytes."""
    if (text := parser.parse_optional_str_literal()) is not None:
        return text
    encoded = parser.parse_optional_bytes_literal()
    return None if encoded is None else encoded.decode(errors="replace")


def quoted(text: bytes) -> str:
    """An MLIR string literal."""
    return f'"{_NEEDS_ESCAPE.sub(_escape, text).decode()}"'


def _escape(byte: re.Match[bytes]) -> bytes:
    return b"\\\\" if byte[0] == b"\\" else b"\\%02X" % byte[0][0]


def literal_text(value: Value) -> str:
    match value:
        case None | bool():
            return str(value).lower()
        case float():
            # MLIR reads a float only if it has a point.
            text = repr(value)
            return text if "." in text else text.replace("e", ".0e")
        case int():
            return str(value)
        case str():
            return quoted(value.encode(errors="replace"))
        case tuple():
            return f"[{', '.join(map(literal_text, value))}]"


def parse_named_literal(parser: AttrParser, name: str) -> Value:
    """The value of the option or key `name`. Among `dtypes`, a word stands for a usual set."""

    def parse_dtypes() -> tuple[Value, ...]:
        word = parser.parse_optional_keyword_in(_DTYPE_SETS)
        return _DTYPE_SETS[word] if word else (parse_literal(parser),)

    if name == "dtypes":
        parts = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, parse_dtypes)
        if parts is not None:
            return tuple(dtype for part in parts for dtype in part)
    return parse_literal(parser)


def named_literal_text(name: str, value: Value) -> str:
    """`name = value`"""
    if name != "dtypes" or not isinstance(value, tuple):
        return f"{name} = {literal_text(value)}"
    parts: list[str] = []
    while value:
        word = next((word for word, run in _DTYPE_SETS.items() if value[: len(run)] == run), None)
        parts.append(word or literal_text(value[0]))
        value = value[len(_DTYPE_SETS[word]) if word else 1 :]
    return f"{name} = [{', '.join(parts)}]"


@irdl_attr_definition
@dataclass(frozen=True, eq=False)
class LiteralAttr(Data[Value]):
    """A Python value. Unlike in Python, 1, 1.0 and true are three different ones."""

    name = "shapecalc.literal"

    def __post_init__(self) -> None:
        """Any value is a literal, so xDSL has nothing to verify."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Value:
        with parser.in_angle_brackets():
            return parse_literal(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{literal_text(self.data)}>")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LiteralAttr) and repr(self.data) == repr(other.data)

    def __hash__(self) -> int:
        return hash(repr(self.data))
