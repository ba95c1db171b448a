"""Diagnostics as people read them: the message, the source line and a caret."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from os.path import isfile
from unicodedata import east_asian_width

from opdialect.diagnostics.files import read_text
from opdialect.diagnostics.report import Diagnostic, DiagnosticError

_EXCERPT_WIDTH = 240
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def render(diagnostics: Iterable[Diagnostic], texts: Mapping[str, str] = {}) -> str:
    """In source order. `texts` holds the sources that are no files, such as standard input."""

    @cache
    def lines_of(file: str) -> list[str]:
        if file in texts:
            return texts[file].split("\n")
        try:
            return read_text(file).split("\n") if isfile(file) else []
        except DiagnosticError:
            return []

    parts: list[str] = []
    for diagnostic in _in_source_order(diagnostics):
        parts.append(f"{diagnostic}\n")
        if (place := diagnostic.location) and 0 < place.line <= len(lines_of(place.file)):
            index = max(place.column - 1, 0)  # A location that has only a line has column 0.
            parts.append(_excerpt(lines_of(place.file)[place.line - 1], index))
    return "".join(parts)


def _in_source_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Files keep the order in which they first appear, and notes stay with what they explain."""
    files: dict[str, int] = {}
    keyed: list[tuple[tuple[int, int], Diagnostic]] = []
    key = (0, 0)
    for diagnostic in diagnostics:
        if diagnostic.severity != "note" and (place := diagnostic.location):
            key = (files.setdefault(place.file, len(files)), place.line)
        keyed.append((key, diagnostic))
    return [diagnostic for _, diagnostic in sorted(keyed, key=lambda pair: pair[0])]


def _excerpt(line: str, index: int) -> str:
    start = max(0, index - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
    end = start + _EXCERPT_WIDTH
    before = ("..." if start else "") + line[start:index]
    after = line[index:end] + ("..." if end < len(line) else "")
    margin = "".join(map(_blank, before))
    return f"{_CONTROL.sub('?', before + after)}\n{margin}^\n"


def _blank(character: str) -> str:
    """What takes up the same room on a terminal."""
    if character == "\t":
        return character
    return "  " if east_asian_width(character) in "WF" else " "
