"""Scala bindings for MXNet in one source file: a JNA runtime, and two typed APIs over it."""

from collections.abc import Iterable, Sequence
from importlib.resources import files

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.scala.methods import (
    APIS,
    Api,
    distribution_method,
    indented,
    operator_method,
)
from opdialect.backends.scala.text import scala_identifier, scala_identifiers
from opdialect.diagnostics import error_at
from opdialect.model.definition import Definition
from opdialect.operators.declarations import declared_schemas

_HEADER = "// Bindings for MXNet. Written by opdialect; edit the source instead."


def emit(context: Context, module: ModuleOp) -> str:
    definitions = [schema.definition for schema in declared_schemas(module)]
    dialect = _dialect(definitions)
    bound = [definition for definition in definitions if definition.dispatch]
    runtime = files(__name__).joinpath("runtime.scala").read_text(encoding="utf-8")
    parts = [f"{_HEADER}\npackage {scala_identifier(dialect)}\n", runtime]
    for api in APIS:
        parts += [
            _object(f"{api.tensor}API", f"Operators. {api.summary}", _operators(api, bound)),
            _object(f"{api.tensor}Random", f"Distributions. {api.summary}", _random(api, bound)),
        ]
    return "\n".join(parts)


def _dialect(definitions: Sequence[Definition]) -> str:
    if not definitions:
        raise error_at(None, "the scala target needs operator definitions, and the input has none")
    if foreign := next((each for each in definitions if each.target != "mxnet"), None):
        problem = f"'{foreign.name}' of the dialect '{foreign.dialect}' is not one of them"
        raise error_at(None, f"the scala target binds MXNet's operators, and {problem}")
    first, *others = dict.fromkeys(definition.dialect for definition in definitions)
    if others:
        raise error_at(None, f"the scala target binds one dialect, not '{first}' and '{others[0]}'")
    return first


def _object(name: str, summary: str, methods: Iterable[list[str]]) -> str:
    body = "\n".join("\n".join([*indented(lines), ""]) for lines in methods)
    return f"/** {summary} */\nobject {name} {{\n{body}}}\n"


def _operators(api: Api, definitions: Sequence[Definition]) -> Iterable[list[str]]:
    names = scala_identifiers(definition.name for definition in definitions)
    return (operator_method(api, names[each.name], each, each.name) for each in definitions)


def _random(api: Api, definitions: Sequence[Definition]) -> Iterable[list[str]]:
    """One method for each distribution. Aliases of one operator count once."""
    distributions: dict[str, dict[str, Definition]] = {}
    for definition in definitions:
        labels = dict(definition.labels)
        if distribution := labels.get("distribution"):
            callee = str(labels.get("alias_of", definition.name))
            distributions.setdefault(str(distribution), {}).setdefault(callee, definition)
    names = scala_identifiers(distributions)
    for distribution, callees in sorted(distributions.items()):
        name = names[distribution]
        match sorted(callees.items(), key=lambda item: len(item[1].operands)):
            case [scalar, tensor] if _are_twins(scalar[1], tensor[1]):
                yield distribution_method(api, name, scalar, tensor)
            case [(callee, definition), *_]:
                yield operator_method(api, name, definition, callee)


def _are_twins(of_scalars: Definition, of_tensors: Definition) -> bool:
    return not of_scalars.operands and 0 < len(of_tensors.operands) <= len(of_scalars.parameters)
