"""The text of a definition: `@dialect::@op(name: type = default {...}) -> (...) attributes {...}`.

The keys inside braces are those of `model.keys`; those at their default are left out.
"""

from functools import cache
from typing import Any, TypeVar

from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRLexer

from opdialect.dialects.literals import (
    literal_text,
    named_literal_text,
    parse_literal,
    parse_named_literal,
    parse_optional_text,
)
from opdialect.model.definition import ABSENT, Argument, Definition, Port, Result, camel_case
from opdialect.model.errors import suggest
from opdialect.model.keys import Key, from_keys, keys_of
from opdialect.model.kinds import Kind

_Port = TypeVar("_Port", bound=Port)

_SPELLED_APART = frozenset(
    ("dialect", "symbol", "arguments", "results", "regions", "location")
) | frozenset(("kind", "depth", "optional", "default"))

_RETIRED_KEYS = ("exact_scalars",)
"""Stored files may have these flags, which now hold for every operator."""


@cache
def _braced(cls: type) -> dict[str, Key]:
    """The keys that go inside braces. A port's name stands before them."""
    apart = _SPELLED_APART if cls is Definition else {*_SPELLED_APART, "name"}
    return {name: key for name, key in keys_of(cls).items() if name not in apart}


def parse_definition(parser: AttrParser) -> Definition:
    dialect = parser.parse_symbol_name().data
    parser.parse_punctuation(":", " between the dialect and the operator, as in @my::@op")
    parser.parse_punctuation(":")
    symbol = parser.parse_symbol_name().data
    arguments = _parse_ports(parser, Argument)
    results = _parse_ports(parser, Result) if parser.parse_optional_punctuation("->") else ()
    regions = _parse_ports(parser, Port) if parser.parse_optional_keyword("regions") else ()
    keys: dict[str, Any] = {"name": symbol}
    if parser.parse_optional_keyword("attributes"):
        keys |= _parse_keys(parser, Definition)
    ports = {"arguments": arguments, "results": results, "regions": regions}
    return from_keys(Definition, {"dialect": dialect, "symbol": symbol, **ports, **keys})


def _parse_ports(parser: AttrParser, cls: type[_Port]) -> tuple[_Port, ...]:
    def parse_port() -> _Port:
        name = parse_optional_text(parser) or parser.parse_identifier(context_msg=" as a name")
        parser.parse_punctuation(":")
        kind, depth = _parse_type(parser)
        optional = parser.parse_optional_punctuation("?") is not None
        keys: dict[str, Any] = {"name": name, "kind": kind, "depth": depth, "optional": optional}
        if cls is Argument and parser.parse_optional_punctuation("="):
            keys["default"] = parse_literal(parser)
        return from_keys(cls, keys | _parse_keys(parser, cls))

    return tuple(parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_port))


def _parse_type(parser: AttrParser) -> tuple[Kind, int]:
    start = parser.pos
    name = parser.parse_identifier(context_msg=" as a type")
    if name == "list":
        with parser.in_angle_brackets():
            kind, depth = _parse_type(parser)
        return kind, depth + 1
    try:
        return Kind(name), 0
    except ValueError:
        parser.raise_error(f"unknown type '{name}'{suggest(name, Kind)}", start)


def _parse_keys(parser: AttrParser, cls: type) -> dict[str, Any]:
    keys: dict[str, Any] = {}

    def parse_key() -> None:
        start = parser.pos
        key = parser.parse_identifier()
        if cls is Definition and key in _RETIRED_KEYS:
            return
        if key not in _braced(cls):
            parser.raise_error(f"unknown key '{key}'{suggest(key, _braced(cls))}", start)
        if key in keys:
            parser.raise_error(f"key '{key}' is given twice", start)
        has_value = parser.parse_optional_punctuation("=")
        keys[key] = parse_named_literal(parser, key) if has_value else True
        if not _braced(cls)[key].fits(keys[key]):
            parser.raise_error(f"{literal_text(keys[key])} is no valid value of '{key}'", start)

    parser.parse_optional_comma_separated_list(parser.Delimiter.BRACES, parse_key)
    return keys


def print_definition(printer: Printer, definition: Definition) -> None:
    printer.print_symbol_name(definition.dialect)
    printer.print_string("::")
    printer.print_symbol_name(definition.symbol)
    if definition.arguments:
        with printer.indented():
            printer.print_string("(\n" + ",\n".join(map(_port_text, definition.arguments)))
        printer.print_string("\n)")
    else:
        printer.print_string("()")
    for keyword, ports in (("->", definition.results), ("regions", definition.regions)):
        if ports:
            printer.print_string(f" {keyword} ({', '.join(map(_port_text, ports))})")
    implied = {"name": definition.symbol, "class_name": camel_case(definition.name)}
    if keys := _keys_text(definition, implied):
        printer.print_string(f" attributes{keys}")


def _port_text(port: Port) -> str:
    is_bare = MLIRLexer.bare_identifier_regex.fullmatch(port.name)
    text = f"{port.name if is_bare else literal_text(port.name)}: {port.type_name}"
    if isinstance(port, Argument) and port.default is not ABSENT:
        text += f" = {literal_text(port.default)}"
    return text + _keys_text(port, {})


def _keys_text(owner: Definition | Port, implied: dict[str, Any]) -> str:
    entries = [
        name if value is True else named_literal_text(name, value)
        for name, key in _braced(type(owner)).items()
        if (value := key.value_in(owner)) != implied.get(name, key.field.default)
    ]
    return f" {{{', '.join(entries)}}}" if entries else ""
