"""Finds the mistakes in a definition, whichever frontend it came from."""

import re
from collections.abc import Iterator

from opdialect.model.conversions import HANDLERS, accept
from opdialect.model.definition import Argument, Definition, Port
from opdialect.model.dtypes import DTYPES, KNOWN_DTYPES
from opdialect.model.errors import OperatorError, suggest
from opdialect.model.hosts import TARGETS
from opdialect.model.kinds import INT_KINDS, Kind
from opdialect.model.location import Location

RESERVED_ATTRIBUTES = ("operand_segment_sizes", "result_segment_sizes", "dynamic_args")

_CAST_TARGET = "|".join(Kind)
_CAST = re.compile(rf"{_CAST_TARGET}|(?:list|tuple)\[(?:{_CAST_TARGET})\]")
_NUMERIC = (Kind.INT, Kind.FLOAT, Kind.NUMBER)


def mistakes(definition: Definition) -> Iterator[tuple[Location | None, str]]:
    """Each mistake, with the closest place to it that is known."""
    for role, ports in (("argument", definition.arguments), ("result", definition.results)):
        seen: set[str] = set()
        for port in ports:
            messages = [*_port_mistakes(port)]
            if port.name in seen:
                messages.append(f"{role} '{port.name}' is declared twice")
            seen.add(port.name)
            for message in messages:
                yield port.location or definition.location, f"{definition.name}: {message}"
    for port, message in _reference_mistakes(definition):
        yield (port and port.location) or definition.location, f"{definition.name}: {message}"


def _port_mistakes(port: Port) -> Iterator[str]:
    name = port.name
    if not name:
        yield "an argument or result has an empty name"
    for dtype in port.dtypes:
        if dtype not in KNOWN_DTYPES:
            yield f"'{name}' allows the unknown dtype '{dtype}'{suggest(dtype, DTYPES)}"
    for cast in port.casts:
        if not _CAST.fullmatch(cast):
            yield f"'{name}' accepts the unknown cast '{cast}'{suggest(cast, Kind)}"
    if port.dtypes and port.kind not in (Kind.TENSOR, Kind.DTYPE):
        yield f"'{name}' is no tensor, so it has no dtype to constrain"
    if port.ranks and port.kind is not Kind.TENSOR:
        yield f"'{name}' is no tensor, so it has no rank to constrain"
    if port.is_operand and port.depth > 1:
        yield f"'{name}' nests tensor lists, which an operation cannot take"
    if isinstance(port, Argument):
        yield from _argument_mistakes(port)


def _argument_mistakes(argument: Argument) -> Iterator[str]:
    name = argument.name
    if name in RESERVED_ATTRIBUTES and not argument.is_operand:
        yield f"the name '{name}' is reserved for the form of programs"
    if argument.written and argument.kind is not Kind.TENSOR:
        yield f"'{name}' is no tensor, so it cannot be written in place"
    if argument.strided and argument.kind is not Kind.TENSOR:
        yield f"'{name}' is no tensor, so it has no strides"
    if argument.choices and argument.kind is not Kind.ENUM:
        yield f"'{name}' lists choices but is no enum"
    if (argument.minimum, argument.maximum) != (None, None) and argument.kind.base not in _NUMERIC:
        yield f"'{name}' has a range but is no number"
    if argument.handler and argument.handler not in HANDLERS:
        hint = suggest(argument.handler, HANDLERS)
        yield f"'{name}' has the unknown handler '{argument.handler}'{hint}"
    elif mistake := default_mistake(argument):
        yield mistake


def default_mistake(argument: Argument) -> str | None:
    name, default = argument.name, argument.default
    if argument.required or (default is None and argument.optional):
        return None
    if not argument.is_operand:
        try:
            accept(argument, default)
        except OperatorError as error:
            return f"bad default: {error}"
    elif not (default == () if argument.depth else isinstance(default, int | float)):
        return f"bad default: '{name}' must be a {argument.type_name}, got {default!r}"
    return None


def _reference_mistakes(definition: Definition) -> Iterator[tuple[Port | None, str]]:
    arguments = {argument.name: argument for argument in definition.arguments}

    def unknown(role: str, name: str) -> str:
        return f"{role} names '{name}', which is no argument{suggest(name, arguments)}"

    if (target := definition.target) not in (None, *TARGETS):
        yield None, f"unknown target '{target}'{suggest(target or '', TARGETS)}"
    if (count := definition.mxnet.count) is not None:
        if target is None:
            yield None, "a count is for a target, and it has none"
        elif count in arguments and arguments[count].type_name not in INT_KINDS:
            yield arguments[count], f"the count '{count}' is no int"
        elif any(count in group for group in definition.dtype_groups):
            yield arguments.get(count), f"the count '{count}' is in a dtype group"
    grouped: set[str] = set()
    for name in (name for group in definition.dtype_groups for name in group):
        if name not in arguments:
            yield None, unknown("a dtype group", name)
        elif name in grouped:
            yield None, f"'{name}' is in two dtype groups"
        grouped.add(name)
    if pair := definition.commutative:
        if strays := [name for name in pair if name not in arguments]:
            yield None, unknown("commutative", strays[0])
        elif len(pair) != 2 or pair[0] == pair[1]:
            yield None, "commutative must name two arguments"
        elif arguments[pair[0]].type_name != arguments[pair[1]].type_name:
            yield None, f"'{pair[0]}' and '{pair[1]}' differ in type, so they cannot commute"
    if (base := definition.effects.view) is not None:
        if base not in arguments:
            yield None, unknown("the view", base)
        elif arguments[base].kind is not Kind.TENSOR:
            yield None, f"the view's base '{base}' is no tensor"
    if (switch := definition.effects.writes_if) is not None:
        if switch not in arguments:
            yield None, unknown("writes_if", switch)
        elif not definition.writes_arguments:
            yield None, "it has writes_if, but no argument is written"
    for result in definition.results:
        if result.inplace is None:
            continue
        if result.inplace not in arguments:
            yield result, unknown(f"the in-place result '{result.name}'", result.inplace)
        elif not arguments[result.inplace].written:
            yield result, f"'{result.inplace}' is returned in place but not marked as written"
