"""`opdialect show`: the operators of a source, or all about one of them."""

import re
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from difflib import get_close_matches
from textwrap import fill, indent

from opdialect.api.library import Library
from opdialect.api.loading import load
from opdialect.backends.markdown import description
from opdialect.cli.failures import show
from opdialect.cli.frontend_option import FRONTEND_HELP, parse_frontend
from opdialect.diagnostics import Report, error_at
from opdialect.operators.operator import Schema

_WIDEST = 100
_SUGGESTIONS = 5
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a file, a folder, or `ms`")
    parser.add_argument(
        "name", metavar="NAME", nargs="?", help="an operator, or one of its aliases"
    )
    parser.add_argument("-f", "--frontend", help=FRONTEND_HELP)


def run(arguments: Namespace) -> int:
    frontend, options = parse_frontend(arguments.frontend)
    report = Report()
    library = load(arguments.source, frontend=frontend, dialect_name=None, report=report, **options)
    show(report.diagnostics)
    if not library:
        raise error_at(None, f"'{arguments.source}' defines no operators")
    width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    if arguments.name is None:
        text = "\n".join(_listing(library, width))
    else:
        text = "\n\n".join(_sections(_find(library, arguments.name), width))
    # A source's text must not steer the terminal, nor fail on its encoding.
    printable = _CONTROL.sub("?", text).encode(sys.stdout.encoding or "utf-8", "backslashreplace")
    print(printable.decode(sys.stdout.encoding or "utf-8"))
    return 0


def _listing(library: Library, width: int) -> Iterator[str]:
    column = min(max(map(len, library)), width // 3)
    for name in sorted(library, key=str.lower):
        summary = description.summary(library[name].definition)
        line = f"{name:{column}}  {summary}".rstrip()
        end = max(width, len(name) + len("  ..."))
        yield line if len(line) <= end else f"{line[: end - len('...')]}..."


def _find(library: Library, name: str) -> Schema:
    if name in library:
        return library[name].schema
    for operator in library.values():
        definition = operator.definition
        if name in (definition.op_name, definition.symbol, *definition.aliases):
            return operator.schema
    near = ", ".join(f"'{each}'" for each in _near(name.lower(), library))
    hint = f"; did you mean {near}?" if near else ""
    raise error_at(None, f"'{library.name}' has no operator '{name}'{hint}")


def _near(wanted: str, library: Library) -> list[str]:
    """Misspellings come first, then longer names that hold the one wanted."""
    lowered = {name: name.lower() for name in library}
    close = get_close_matches(wanted, set(lowered.values()), _SUGGESTIONS, cutoff=0.7)
    names = [name for match in close for name in library if lowered[name] == match]
    names += sorted((name for name in library if wanted in lowered[name]), key=len)
    return [*dict.fromkeys(names)][:_SUGGESTIONS]


def _sections(schema: Schema, width: int) -> Iterator[str]:
    def entry(heading: str, *sentences: str) -> str:
        text = " ".join(" ".join(sentences).split())
        return text and fill(f"{heading}: {text}", width, subsequent_indent="    ")

    definition = schema.definition
    ports = (*definition.arguments, *definition.results)
    notes = [entry(port.name, description.constraints(port, str), port.doc) for port in ports]
    facts = [entry(*fact) for fact in description.facts(schema, str)]
    for lines in (description.signature(definition), [definition.doc.strip()], notes, facts):
        if any(lines):
            yield "\n".join(filter(None, lines))
    listings = {
        "Constraints in IRDL": description.own_irdl(schema),
        "Shape rule": description.shape_rule(schema),
    }
    for heading, lines in listings.items():
        if lines:
            yield f"{heading}:\n" + indent("\n".join(lines), "    ")
