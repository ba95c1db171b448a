"""The operator registry of an MXNet shared library. Each name in it becomes one definition."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import Report, error_at
from opdialect.frontends import Source
from opdialect.frontends.mxnet.probing import ANY_RESULTS, probe
from opdialect.frontends.mxnet.registry import Parameter, Registration, Registry
from opdialect.frontends.mxnet.type_strings import TypeStringError, parse_type
from opdialect.model.definition import Argument, Definition, camel_case, irdl_name
from opdialect.model.errors import choose
from opdialect.model.hosts import MXNetOperator
from opdialect.model.kinds import Kind
from opdialect.operators.context import OperatorContext
from opdialect.operators.declarations import declare_all
from opdialect.runtime.mxnet.library import LibraryError, open_library

OPTIONS = ("operators",)

_SELECTIONS = {
    "public": re.compile("[^_]"),
    "contrib": re.compile("[^_]|_contrib_"),
    "all": re.compile(""),
}
_DISTRIBUTION = re.compile("_(?:random|sample)_(.+)")
_SOURCE_LINE = re.compile(r"^(?:Defined in |From:)\S+:L?\d+$", re.MULTILINE)


def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    selection = source.options.get("operators", "public")
    choose("set of operators", selection, _SELECTIONS)
    if source.text is not None:
        raise error_at(None, "the mxnet frontend needs the path of a shared library")
    try:
        registry = Registry(open_library(source.path))
    except LibraryError as error:
        raise error_at(None, str(error)) from None
    definitions = read_definitions(registry, source.dialect_name or "mxnet", selection, report)
    return declare_all(definitions, context, report)


def read_definitions(
    registry: Registry, dialect: str, selection: str, report: Report
) -> list[Definition]:
    entries = {name: registry.entry(name) for name in registry.names()}
    # These come from every name, so that they do not change with the selection.
    symbols = _distinct(entries, irdl_name, "_")
    class_names = _distinct(entries, lambda name: camel_case(symbols[name]), "V")
    families: dict[str, list[str]] = {}
    for name, entry in entries.items():
        families.setdefault(entry.canonical, []).append(name)
    operators: dict[str, Definition] = {}
    definitions = []
    for name in filter(_SELECTIONS[selection].match, entries):
        if (canonical := entries[name].canonical) not in operators:
            operators[canonical] = _operator(registry, dialect, entries[name], report)
        operator = operators[canonical]
        definitions.append(
            replace(
                operator,
                name=name,
                symbol=symbols[name],
                class_name=class_names[name],
                aliases=tuple(other for other in families[canonical] if other != name),
                labels=(("alias_of", canonical),) * (name != canonical) + operator.labels,
            )
        )
    return definitions


def _distinct(names: Iterable[str], derive: Callable[[str], str], mark: str) -> Mapping[str, str]:
    """Where names meet, as `softmax` and `Softmax` do, all but the plainest get a number."""
    owners: dict[str, str] = {}
    later = []
    for name in sorted(names, key=lambda name: (irdl_name(name) != name, name.startswith("_"))):
        if owners.setdefault(derive(name), name) != name:
            later.append(name)
    for name in later:
        number = 2
        while owners.setdefault(f"{derive(name).rstrip('_')}{mark}{number}", name) != name:
            number += 1
    return {name: derived for derived, name in owners.items()}


def _operator(registry: Registry, dialect: str, entry: Registration, report: Report) -> Definition:
    arguments = tuple(_argument(entry, parameter, report) for parameter in entry.parameters)
    results, is_callable = ANY_RESULTS, not _needs_host_objects(entry)
    if is_callable and arguments:
        inputs = [argument.name for argument in arguments if argument.is_operand]
        make_node = partial(registry.node, entry.canonical, inputs)
        arguments, results = probe(arguments, entry.counter, make_node)
    distribution = _DISTRIBUTION.fullmatch(entry.canonical)
    return Definition(
        dialect,
        entry.canonical,
        arguments,
        results,
        dispatch=is_callable,
        target="mxnet",
        mxnet=MXNetOperator(count=entry.counter or None),
        labels=(("distribution", distribution[1]),) if distribution else (),
        doc=_SOURCE_LINE.sub("", entry.doc).strip(),
    )


def _argument(entry: Registration, parameter: Parameter, report: Report) -> Argument:
    try:
        argument = parse_type(parameter.name, parameter.type)
    except TypeStringError as error:
        report.warning(None, f"{entry.canonical}: {error}, so '{parameter.name}' takes any value")
        argument = Argument(parameter.name, Kind.ANY, optional=True, default=None)
    return replace(argument, doc=parameter.doc.strip())


def _needs_host_objects(entry: Registration) -> bool:
    """Callbacks, pointers and subgraphs cannot be passed as text."""
    types = {parameter.type.partition(",")[0] for parameter in entry.parameters}
    has_subgraphs = types >= {"Symbol", "NDArray-or-Symbol[]"}
    return entry.canonical == "Custom" or "ptr" in types or has_subgraphs
