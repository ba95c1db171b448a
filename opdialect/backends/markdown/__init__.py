"""The `markdown` target: a reference of every operator that a module defines."""

from collections.abc import Iterable, Iterator, Mapping

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.markdown import description
from opdialect.backends.markdown.text import block, code, inline, paragraphs
from opdialect.diagnostics import error_at
from opdialect.model.definition import Definition
from opdialect.model.errors import counted
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.operator import Schema


def emit(context: Context, module: ModuleOp) -> str:
    if not (schemas := declared_schemas(module)):
        problem = "the input defines no operators; give 'ms' to describe the built-in ones"
        raise error_at(None, problem)
    return reference(schemas)


def reference(schemas: Iterable[Schema], with_rules: bool = True) -> str:
    """One part for each dialect, with its operators in alphabetical order."""
    dialects: dict[str, list[Schema]] = {}
    for schema in schemas:
        dialects.setdefault(schema.definition.dialect, []).append(schema)
    parts = []
    for dialect, members in dialects.items():
        parts += [f"# The {code(dialect)} dialect", _introduction(dialect, members, with_rules)]
        for schema in sorted(members, key=lambda schema: schema.definition.name.lower()):
            parts += operator_section(schema, with_rules)
    return "\n\n".join(parts) + "\n"


def _introduction(dialect: str, members: list[Schema], with_rules: bool) -> str:
    text = f"{counted(len(members), 'operator')}. A type that ends in `?` also takes None."
    show = code(f"opdialect show {dialect} NAME")
    return text if with_rules else f"{text} {show} prints a shape rule."


def overview(library: str, definitions: Mapping[str, Definition]) -> str:
    """A line for each operator, with the start of its documentation."""
    lines = [f"{code(library)} has {counted(len(definitions), 'operator')}.", ""]
    for name in sorted(definitions, key=str.lower):
        lines.append(f"- {code(name)} {inline(description.summary(definitions[name]))}".rstrip())
    return "\n".join(lines)


def operator_section(schema: Schema, with_rules: bool = True) -> Iterator[str]:
    definition = schema.definition
    yield f"## {code(definition.name)}"
    yield block(description.signature(definition))
    yield from paragraphs(definition.doc)
    notes = [
        f"{code(port.name)}: {' '.join(sentences)}"
        for port in (*definition.arguments, *definition.results)
        if (sentences := [*filter(None, (description.constraints(port, code), inline(port.doc)))])
    ]
    notes += (f"{heading}: {text}" for heading, text in description.facts(schema, code))
    yield "\n".join(f"- {note}" for note in notes)
    if irdl := description.own_irdl(schema):
        yield from ("Constraints in IRDL:", block(irdl, "mlir"))
    if with_rules and (rule := description.shape_rule(schema)):
        yield from ("Shape rule:", block(rule, "py"))
