"""MindSpore's operator YAML: a file or a folder tree of definitions, public names and docs."""

import os
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import Location, Report
from opdialect.dialects.opdef.overloads import OverloadsOp
from opdialect.frontends import Source
from opdialect.frontends.folders import files_of
from opdialect.frontends.mindspore.api import DEPRECATED, is_public_name, read_public_names
from opdialect.frontends.mindspore.entry import OperatorReader
from opdialect.frontends.mindspore.tree import YamlNode, read_entries
from opdialect.model.definition import Definition
from opdialect.model.errors import suggest
from opdialect.model.limits import SUGGESTIONS
from opdialect.model.overloads import OverloadSet
from opdialect.operators.context import OperatorContext
from opdialect.operators.declarations import declare_all

OPTIONS = ("like",)

_PUBLIC_DOCS = ("function_doc", "method_doc")
"""The folders that describe public names, and not operators. The first has the better texts."""


def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    definitions, public_names = _read_entries(source, report)
    module = declare_all(definitions, context, report, source.options.get("like"))
    module.body.block.add_ops([*map(OverloadsOp.holding, public_names)])
    return module


def read_definitions(source: Source, report: Report) -> list[Definition]:
    return _read_entries(source, report)[0]


def _read_entries(source: Source, report: Report) -> tuple[list[Definition], list[OverloadSet]]:
    dialect = source.dialect_name or "mindspore"
    definitions: list[Definition] = []
    docs: list[tuple[str, YamlNode]] = []
    names: list[tuple[str, YamlNode]] = []
    public_docs: dict[str, str] = {}
    said_before = len(report.diagnostics)
    files = files_of(source, (".yaml", ".yml"), report)
    for file in files:
        if (folder := _folder_name(file)) == DEPRECATED:
            continue
        with report.collecting():
            entries = read_entries(file.read_text(), file.path, report)
            # A doc that lost its indentation leaves its name and its text side by side.
            lost_indentation = any(name == "description" for name, _ in entries)
            for name, entry in entries:
                if folder in _PUBLIC_DOCS:
                    public_docs.setdefault(name, _description(entry) or "")
                elif is_public_name(entry):
                    names.append((name, entry))
                elif _is_doc(entry) if isinstance(entry.content, dict) else lost_indentation:
                    docs.append((name, entry))
                else:
                    definitions.append(OperatorReader(dialect, name, report).read(entry))
    if not (definitions or docs or names) and len(report.diagnostics) == said_before:
        message = f"'{source.path}' defines no operator"
        if _folder_name(files[0]) == DEPRECATED:
            message += f"; the files in a folder '{DEPRECATED}' only describe Python methods"
        report.warning(Location(files[0].path), message)
    public_names = read_public_names(names, dialect, definitions, public_docs, report)
    return _documented(definitions, docs, report), public_names


def _folder_name(file: Source) -> str:
    return os.path.basename(os.path.dirname(os.path.normpath(file.path)))


def _description(entry: YamlNode) -> str | None:
    node = entry.content.get("description") if isinstance(entry.content, dict) else None
    return node.content if node and isinstance(node.content, str) else None


def _is_doc(entry: YamlNode) -> bool:
    keys = entry.content
    return "description" in keys and "args" not in keys and "returns" not in keys


def _documented(
    definitions: list[Definition], docs: list[tuple[str, YamlNode]], report: Report
) -> list[Definition]:
    """A doc names its operator, or else that operator's function."""
    operators = {definition.function_name: definition.name for definition in definitions}
    operators |= {definition.name: definition.name for definition in definitions}
    texts: dict[str, str] = {}
    strays = 0
    for name, entry in docs:
        text = _description(entry)
        if name not in operators:
            strays += 1
            # Among hundreds of names, some unrelated one is always close.
            alike = (other for other in operators if other[:1] == name[:1])
            hint = suggest(name, alike) if strays <= SUGGESTIONS else ""
            report.warning(entry.key_location, f"the doc entry '{name}' names no operator{hint}")
        elif text is None:
            report.warning(entry.key_location, f"the doc entry '{name}' has no description text")
        else:
            if texts.get(operators[name], text) != text:
                report.warning(entry.key_location, f"this doc of '{name}' replaces an earlier one")
            texts[operators[name]] = text
    return [
        replace(definition, doc=texts[definition.name].strip())
        if definition.name in texts
        else definition
        for definition in definitions
    ]
