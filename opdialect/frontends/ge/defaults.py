"""The C++ constant expressions that give attributes their defaults."""

import codecs
import math
import re
from dataclasses import dataclass

from opdialect.dialects.ge.types import DATA_TYPES
from opdialect.frontends.ge.chains import STRING
from opdialect.frontends.ge.dtype_sets import DTYPE_NAMES
from opdialect.model.definition import Value
from opdialect.model.dtypes import INT64_MAX, INT64_MIN
from opdialect.model.errors import suggest
from opdialect.model.kinds import Kind
from opdialect.model.limits import DEFAULT_CHARACTERS, HEADER_NESTING
from opdialect.model.scalars import nearest_float32

_TOKEN = re.compile(
    rf"{STRING}|0[xX][0-9a-fA-F]+[uUlL]*|\.?[0-9](?:[eE][-+]|[\w.])*|\w+(?:::\w+)*|<<|\S"
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19})[uUlL]{0,3}")
_FLOAT = re.compile(r"(?=.*[.eE])((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)[fFlL]?")
_ESCAPE = re.compile(rb"""\\(?:x[0-9a-fA-F]{2}|[0-3]?[0-7]{1,2}|[abfnrtv\\'"])|(\\.)""", re.DOTALL)
_WRAPPERS = frozenset(
    ("std::string", "IntTuple", "UintTuple", "FloatTuple", "BoolTuple", "StringTuple")
)


class DefaultError(ValueError):
    """The text is no constant of the attribute's type."""


@dataclass(frozen=True)
class _Enumerator:
    """A dtype's name in C++, which is a number to an attribute of type Int."""

    dtype: str


_CONSTANTS: dict[str, object] = {
    "true": True,
    "false": False,
    "UNKNOWN_DIM": -1,
    "UNKNOWN_DIM_NUM": -2,
    "UNKNOWN_SHAPE": (-1,),
    "UNKNOWN_RANK": (-2,),
    "INT_MAX": 2**31 - 1,
    "INT_MIN": -(2**31),
    "INT32_MAX": 2**31 - 1,
    "INT32_MIN": -(2**31),
    "INT64_MAX": INT64_MAX,
    "INT64_MIN": INT64_MIN,
    "FLT_MAX": (2 - 2**-23) * 2**127,
    "FLT_MIN": 2**-126,
    "FLT_EPSILON": 2**-23,
    **{ge_name: _Enumerator(name) for ge_name, name in DTYPE_NAMES.items()},
}


def read_default(text: str, kind: Kind, depth: int) -> Value:
    """The value that C++ would store in an attribute, unless that would lose part of it."""
    if len(text) > DEFAULT_CHARACTERS:
        raise DefaultError(f"it is longer than {DEFAULT_CHARACTERS:,} characters")
    parser = _Parser(["", *reversed(_TOKEN.findall(text))])
    value = parser.expression(0)
    parser.expect("")
    return _stored(value, kind, depth)


def _stored(value: object, kind: Kind, depth: int) -> Value:
    if depth:
        if not isinstance(value, tuple):
            raise DefaultError("expected a list in braces")
        return tuple(_stored(element, kind, depth - 1) for element in value)
    match kind, value:
        case Kind.ANY, None | ():
            return None
        case Kind.STRING, str():
            return value
        case Kind.DTYPE, _Enumerator(dtype):
            return dtype
        case Kind.INT, _Enumerator(dtype):
            return DATA_TYPES[dtype].attribute_number
        case Kind.INT | Kind.UNSIGNED, int() | float() if value % 1 == 0:
            return int(value)
        case Kind.BOOL, int() if value in (0, 1):
            return bool(value)
        case Kind.FLOAT, int() | float():
            stored = nearest_float32(float(value))
            if math.isfinite(stored) and bool(stored) == bool(value):
                return stored
            raise DefaultError(f"{value} does not fit a float32")
    raise DefaultError(f"it is no {'empty value' if kind is Kind.ANY else kind}")


@dataclass
class _Parser:
    tokens: list[str]
    """Those still to come, last first, above an empty one that marks the end."""

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens[-1] in wanted else None

    def expect(self, wanted: str) -> None:
        if self.take(wanted) is None:
            raise self.unexpected()

    def unexpected(self) -> DefaultError:
        token = self.tokens[-1]
        return DefaultError(f"unexpected '{token}'" if token else "it ends too soon")

    def expression(self, depth: int) -> object:
        value = self.sum(depth)
        while self.take("<<"):
            bits = self.sum(depth)
            if not (isinstance(value, int) and isinstance(bits, int) and 0 <= bits < 64):
                raise DefaultError("'<<' shifts an integer by 0 to 63 bits")
            value = _calculate(value, "*", 1 << bits)
        return value

    def sum(self, depth: int) -> object:
        value = self.product(depth)
        while sign := self.take("+", "-"):
            value = _calculate(value, sign, self.product(depth))
        return value

    def product(self, depth: int) -> object:
        value = self.term(depth)
        while sign := self.take("*", "/"):
            value = _calculate(value, sign, self.term(depth))
        return value

    def term(self, depth: int) -> object:
        if depth > HEADER_NESTING:
            raise DefaultError(f"it is nested more than {HEADER_NESTING} levels deep")
        if sign := self.take("+", "-"):
            return _calculate(-1 if sign == "-" else 1, "*", self.term(depth + 1))
        if self.take("("):
            value = self.expression(depth + 1)
            self.expect(")")
            return value
        if self.take("{"):
            return self.elements(depth + 1)
        if self.take("static_cast"):
            return self.cast(depth + 1)
        if self.take(*_WRAPPERS):
            return self.term(depth + 1)
        if self.take("Tensor", "ge::Tensor"):
            self.expect("(")
            return self.expect(")")
        return self.literal()

    def elements(self, depth: int) -> tuple[object, ...]:
        elements = []
        while not self.take("}"):
            elements.append(self.expression(depth))
            if self.tokens[-1] != "}":
                self.expect(",")
        return tuple(elements)

    def cast(self, depth: int) -> object:
        self.expect("<")
        target = self.tokens.pop() if self.tokens[-1] else ""
        self.expect(">")
        value = self.term(depth)
        return float(value) if target in ("float", "double") and isinstance(value, int) else value

    def literal(self) -> object:
        token = self.tokens[-1]
        if _is_string(token):
            pieces = []
            while _is_string(self.tokens[-1]):
                pieces.append(_ESCAPE.sub(_unescaped, self.tokens.pop()[1:-1].encode()))
            try:
                return b"".join(pieces).decode()
            except UnicodeDecodeError:
                raise DefaultError("its escapes are not UTF-8") from None
        name = token.removeprefix("ge::").removeprefix("DataType::")
        if number := _INTEGER.fullmatch(token):
            digits = number[1].lower()
            value = int(digits, 16 if "x" in digits else 8 if digits[0] == "0" else 10)
        elif number := _FLOAT.fullmatch(token):
            value = float(number[1])
        elif name in _CONSTANTS:
            value = _CONSTANTS[name]
        elif name.isidentifier():
            raise DefaultError(f"unknown constant '{token}'{suggest(name, _CONSTANTS)}")
        else:
            raise self.unexpected()
        self.tokens.pop()
        return value


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] == '"'


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if escape[1]:
        raise DefaultError("a string holds an unknown escape")
    return codecs.decode(escape[0], "unicode_escape").encode("latin-1")


def _calculate(left: object, sign: str, right: object) -> int | float:
    if not (isinstance(left, int | float) and isinstance(right, int | float)):
        raise DefaultError(f"'{sign}' needs numbers")
    if sign != "/":
        value = left + right if sign == "+" else left - right if sign == "-" else left * right
    elif not right:
        raise DefaultError("it divides by zero")
    elif isinstance(left, int) and isinstance(right, int):
        value = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    else:
        value = left / right
    if isinstance(value, int) and not INT64_MIN <= value <= INT64_MAX:
        raise DefaultError("it overflows 64 bits")
    return value
