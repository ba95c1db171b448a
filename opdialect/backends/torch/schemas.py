"""A definition as the schema of a PyTorch operator."""

import math
from typing import assert_never

from opdialect.model.definition import ABSENT, Argument, Definition, Port, Value
from opdialect.model.kinds import Kind
from opdialect.model.python_text import python_identifiers

_TYPES = {
    Kind.TENSOR: "Tensor",
    Kind.BOOL: "bool",
    Kind.INT: "SymInt",
    Kind.FLOAT: "float",
    Kind.NUMBER: "Scalar",
    Kind.STRING: "str",
}

_PYTORCHS_OWN = ("aten", "prim", "prims", "onnx", "quantized", "c10d", "profiler")
"""Namespaces of `torch.ops` that a dialect of the same name must keep out of."""


def obstacle(definition: Definition) -> str | None:
    """Why it cannot be a PyTorch operator, if it cannot."""
    if definition.target:
        return f"it runs on {definition.target}"
    if definition.regions:
        return "it has regions"
    if definition.effects.collective:
        return "it is a collective"
    for port in (*definition.arguments, *definition.results):
        if port.kind in (Kind.ANY, Kind.VALUE):
            return f"PyTorch has no type for '{port.name}', which is {port.type_name}"
    return None


def qualified_name(definition: Definition) -> str:
    dialect, name = definition.dialect, definition.name
    namespace = f"opdialect_{dialect}" if dialect in _PYTORCHS_OWN else dialect
    is_usable = name.isascii() and name.isidentifier() and not name.startswith("__")
    return f"{namespace}::{name if is_usable else definition.symbol}"


def schema_text(definition: Definition, may_alias: bool) -> str:
    """It returns only the results that are not in place, as functionalization wants."""
    arguments = definition.arguments
    view = definition.effects.view if may_alias else None
    names = python_identifiers(
        each.name if each.name.isascii() else f"argument{at}" for at, each in enumerate(arguments)
    )
    results = [each for each in definition.results if each.inplace is None]
    gives_list = any(each.depth for each in results)
    declarations, may_default = [], True
    for at, argument in reversed([*enumerate(arguments)]):
        alias = f"(a{at}!)" if argument.written else ""
        if argument.name == view and not argument.written:
            alias = "(v -> *)" if gives_list else "(v)"
        default = _default(argument) if may_default else None
        may_default = default is not None
        declarations.append(
            f"{_type(argument, alias)} {names[at]}{f'={default}' if default else ''}"
        )
    is_view = view is not None and not definition.argument(view).written
    returned = [
        _type(each, "(v)" if is_view and each.kind is Kind.TENSOR else "") for each in results
    ]
    returns = returned[0] if len(returned) == 1 else f"({', '.join(returned)})"
    return f"({', '.join(reversed(declarations))}) -> {returns}"


def _type(port: Port, alias: str) -> str:
    element = "ScalarType" if port.kind is Kind.DTYPE else _TYPES[port.kind.base]
    return f"{element}{alias}{'[]' * port.depth}{'?' if port.optional else ''}"


def _default(argument: Argument) -> str | None:
    """None where a schema cannot spell it. The operator's function still has it."""
    value = argument.default
    if value is None:
        return "None"
    if value is ABSENT or argument.kind in (Kind.TENSOR, Kind.DTYPE) or argument.depth > 1:
        return None
    if isinstance(value, tuple) != bool(argument.depth):
        return None
    if argument.depth and argument.kind.base not in (Kind.INT, Kind.FLOAT, Kind.BOOL):
        return None
    return _literal(value, argument.kind)


def _literal(value: Value, kind: Kind) -> str | None:
    match value:
        case None | bool():
            return repr(value)
        case int() | float():
            number = float(value) if kind is Kind.FLOAT else value
            return repr(number) if math.isfinite(number) and abs(number) < 2**63 else None
        case str():
            is_plain = value.isascii() and value.isprintable() and not {'"', "\\"} & {*value}
            return f'"{value}"' if is_plain else None
        case tuple():
            elements = [_literal(each, kind) for each in value]
            return None if None in elements else f"[{', '.join(map(str, elements))}]"
        case _:
            assert_never(value)
