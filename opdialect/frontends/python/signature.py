"""Reads an operator's definition from the signature of a Python function."""

import ast
import inspect
import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import EnumType
from types import FunctionType
from typing import Annotated, Any, Literal

from xdsl.ir import Region

from opdialect.diagnostics import Location, Report
from opdialect.model.annotations import Constraint
from opdialect.model.definition import ABSENT, Argument, Definition, Result, Value, is_value
from opdialect.model.errors import counted, suggest
from opdialect.model.keys import from_keys, keys_of
from opdialect.model.kinds import Kind
from opdialect.model.python_text import source_name
from opdialect.model.validation import mistakes
from opdialect.model.vocabulary import Tensor
from opdialect.rules.compiler import functions
from opdialect.rules.compiler.constants import plain
from opdialect.rules.compiler.snapshots import visible_names

_KINDS: dict[Any, Kind] = {
    Tensor: Kind.TENSOR,
    bool: Kind.BOOL,
    int: Kind.INT,
    float: Kind.FLOAT,
    str: Kind.STRING,
    Any: Kind.ANY,
    object: Kind.ANY,
}
_NUMBERS = (Kind.BOOL, Kind.INT, Kind.FLOAT, Kind.NUMBER)
_RESULT_FIELDS = keys_of(Result).keys()
_OWN_OPTIONS = ("results", "inplace", "writes")
_OPTIONS = keys_of(Definition).keys() - {
    "dialect",
    "arguments",
    "regions",
    "location",
}


def read_rule(function: FunctionType, definition: Definition) -> Region | None:
    """The function's body is the operator's shape rule, unless it is empty."""
    from opdialect.rules.compiler.rules import compile_rule

    return None if functions.is_declaration_only(function) else compile_rule(function, definition)


def read_definition(function: FunctionType, dialect: str, options: Mapping[str, Any]) -> Definition:
    """`options` are those of `Dialect.operator`. Raises all of the definition's mistakes."""
    report, place = Report(), functions.location_of_function(function)
    keys: dict[str, Any] = {
        "name": source_name(function.__name__),
        "doc": inspect.cleandoc(function.__doc__ or ""),
    }
    for key, value in options.items():
        keys[key] = value = _literal(value)
        if key not in _OPTIONS and key not in _OWN_OPTIONS:
            report.error(place, f"unknown option '{key}'{suggest(key, [*_OPTIONS, *_OWN_OPTIONS])}")
        elif key not in _OWN_OPTIONS and not keys_of(Definition)[key].fits(value):
            report.error(place, f"{value!r} is no valid value of the option '{key}'")
    names, inplace, writes = (_listed(keys.pop(key, ())) for key in _OWN_OPTIONS)
    signature = inspect.signature(function)
    arguments = []
    for parameter in signature.parameters.values():
        try:
            arguments.append(read_argument(function, parameter, (*inplace, *writes)))
        except TypeError as error:
            report.error(place_of(function, parameter.name), f"'{parameter.name}' {error}")
    for name in set(writes) - {*map(source_name, signature.parameters)}:
        report.error(place, f"'writes' names '{name}', which is no argument")
    results: tuple[Result, ...] = ()
    try:
        results = _results(_resolved(function, signature.return_annotation), names, inplace)
    except TypeError as error:
        report.error(place, f"the result {error}")
    report.raise_errors()
    keys |= {"dialect": dialect, "arguments": tuple(arguments), "results": results}
    definition = from_keys(Definition, keys | {"location": place})
    if any(mistakes(definition)):
        # Finding each argument's line means parsing the source, which a good definition skips.
        placed = [
            replace(argument, location=place_of(function, name))
            for argument, name in zip(arguments, signature.parameters, strict=True)
        ]
        for location, message in mistakes(replace(definition, arguments=tuple(placed))):
            report.error(location, message)
    report.raise_errors()
    return definition


def _listed(names: Any) -> tuple[Any, ...]:
    return names if isinstance(names, tuple) else (names,)


def _literal(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, Mapping):
        value = list(value.items())
    return tuple(map(_literal, value)) if isinstance(value, list | tuple) else value


def place_of(function: FunctionType, name: str) -> Location:
    parameters = functions.syntax_of(function).args
    nodes = (node for node in ast.walk(parameters) if isinstance(node, ast.arg))
    node = next((node for node in nodes if node.arg == name), functions.syntax_of(function))
    return functions.location_of_node(function, node)


def _resolved(function: FunctionType, annotation: Any) -> Any:
    if annotation is inspect.Parameter.empty:
        raise TypeError("needs a type annotation")
    if not isinstance(annotation, str):
        return annotation
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    try:
        names = function.__globals__, visible_names(function)
        hint = typing.get_type_hints(holder, *names, include_extras=True)["hint"]
        return None if hint is type(None) else hint
    except Exception as error:
        raise TypeError(f"has a bad annotation: {error}") from None


def read_argument(
    function: FunctionType, parameter: inspect.Parameter, written: Sequence[str]
) -> Argument:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError("cannot be variadic; take a list")
    keys = _described(_resolved(function, parameter.annotation))
    default: Value | Any = ABSENT
    if parameter.default is not parameter.empty:
        if not is_value(default := _literal(parameter.default)):
            raise TypeError("needs a default that is None, a bool, a number, a string or a list")
        keys["optional"] = keys.get("optional", False) or default is None
    name = source_name(parameter.name)
    return from_keys(
        Argument, {"name": name, "default": default, "written": name in written, **keys}
    )


def _results(annotation: Any, names: Sequence[str], inplace: Sequence[Any]) -> tuple[Result, ...]:
    members = typing.get_args(annotation)
    if typing.get_origin(annotation) is not tuple or ... in members:
        members = () if annotation is None else (annotation,)
    if not names:
        names = ["output"] if len(members) == 1 else [f"output{at}" for at in range(len(members))]
    if len(names) != len(members) or len(inplace) > len(members):
        raise TypeError(f"annotation has {counted(len(members), 'result')}, unlike the options")
    return tuple(
        Result(
            name,
            inplace=inplace[at] if at < len(inplace) else None,
            **{key: value for key, value in _described(member).items() if key in _RESULT_FIELDS},
        )
        for at, (name, member) in enumerate(zip(names, members, strict=True))
    )


def _united(options: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """A union has one kind, to which the other forms are cast."""
    scalars = [keys for keys in options if [*keys] == ["kind"] and keys["kind"] in _NUMBERS]
    match [keys for keys in options if keys not in scalars]:
        case _ if len(options) == 1:
            return options[0]
        case []:
            return {"kind": Kind.NUMBER}
        case [{"kind": Kind.TENSOR} as keys] if not keys.get("depth"):
            return keys | {"casts": ("number",)}
        case [{"depth": 1, "kind": kind} as keys, *others] if all(keys == each for each in others):
            if all(each["kind"] is kind for each in scalars):
                return keys | ({"casts": (kind.value,)} if scalars else {})
    return None


def _described(annotation: Any) -> dict[str, Any]:
    """The fields of a `Port` that an annotation sets."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        keys = _described(members[0])
        for constraint in (each for each in members[1:] if isinstance(each, Constraint)):
            for key, value in vars(constraint).items():
                if value is not None:
                    keys[key] = value if isinstance(value, Kind) else _literal(value)
                    if not keys_of(Argument)[key].fits(keys[key]):
                        raise TypeError(f"has the invalid constraint {key}={value!r}")
        return keys
    if origin in (typing.Union, types.UnionType):
        options = [_described(member) for member in members if member is not type(None)]
        if (keys := _united(options)) is not None:
            return keys | ({"optional": True} if type(None) in members else {})
    if isinstance(annotation, EnumType):
        origin, members = Literal, tuple(map(plain, annotation))
    if origin is tuple and len({*members}) == 1:
        raise TypeError("has a fixed length; write tuple[T, ...], and require it in the rule")
    if origin is Literal and all(isinstance(member, str) for member in members):
        return {"kind": Kind.ENUM, "choices": members}
    if (origin in (list, Sequence) and members) or (origin is tuple and members[1:] == (...,)):
        keys = _described(members[0])
        if not keys.get("optional"):
            return keys | {"depth": keys.get("depth", 0) + 1}
    elif isinstance(annotation, type) and annotation in _KINDS:
        return {"kind": _KINDS[annotation]}
    elif inspect.formatannotation(origin or annotation) == "numpy.dtype":
        return {"kind": Kind.DTYPE}
    raise TypeError(f"has the type {inspect.formatannotation(annotation)}, which no operator takes")
