"""MindSpore's operator YAML: a file or a folder tree of definitions and their docs."""

from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import Location, Report
from opdialect.frontends import Source
from opdialect.frontends.folders import files_of
from opdialect.frontends.mindspore.entry import OperatorReader
from opdialect.frontends.mindspore.tree import YamlNode, read_entries
from opdialect.model.definition import Definition
from opdialect.model.errors import suggest
from opdialect.model.limits import SUGGESTIONS
from opdialect.operators.context import OperatorContext
from opdialect.operators.declarations import declare_all

OPTIONS = ("like",)


def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    definitions = read_definitions(source, report)
    return declare_all(definitions, context, report, source.options.get("like"))


def read_definitions(source: Source, report: Report) -> list[Definition]:
    dialect = source.dialect_name or "mindspore"
    definitions: list[Definition] = []
    docs: list[tuple[str, YamlNode]] = []
    said_before = len(report.diagnostics)
    files = files_of(source, (".yaml", ".yml"), report)
    for file in files:
        with report.collecting():
            entries = read_entries(file.read_text(), file.path, report)
            # A doc that lost its indentation leaves its name and its text side by side.
            lost_indentation = any(name == "description" for name, _ in entries)
            for name, entry in entries:
                if _is_doc(entry) if isinstance(entry.content, dict) else lost_indentation:
                    docs.append((name, entry))
                else:
                    definitions.append(OperatorReader(dialect, name, report).read(entry))
    if not (definitions or docs) and len(report.diagnostics) == said_before:
        report.warning(Location(files[0].path), f"'{source.path}' defines no operator")
    return _documented(definitions, docs, report)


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
        text = entry.content["description"].content if isinstance(entry.content, dict) else None
        if name not in operators:
            strays += 1
            # Among hundreds of names, some unrelated one is always close.
            alike = (other for other in operators if other[:1] == name[:1])
            hint = suggest(name, alike) if strays <= SUGGESTIONS else ""
            report.warning(entry.key_location, f"the doc entry '{name}' names no operator{hint}")
        elif not isinstance(text, str):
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
