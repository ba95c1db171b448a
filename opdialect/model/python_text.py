"""Names and literals in Python source."""

import ast
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from keyword import iskeyword

from opdialect.model.definition import Value

_NOT_PLAIN = re.compile(r"\\|[^\n -~]")
"""A backslash, or anything but printable ASCII and newlines."""


def parse_expression(text: str) -> ast.expr:
    """Parses a user's text, without Python's own remarks on a malformed one such as `1x`."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text, mode="eval").body


def python_literal(value: Value, float_name: str = "float") -> str:
    """`float_name` is what the builtin `float` is called where the literal will stand."""
    match value:
        case float() if not math.isfinite(value):
            return f"{float_name}('{value}')"
        case tuple():
            return python_tuple([python_literal(element, float_name) for element in value])
        case _:
            return repr(value)


def python_tuple(elements: Sequence[str]) -> str:
    return f"({elements[0]},)" if len(elements) == 1 else f"({', '.join(elements)})"


def python_docstring(text: str) -> list[str]:
    """The lines of a docstring that reads back as `text`."""
    escaped = _NOT_PLAIN.sub(lambda character: repr(character[0])[1:-1], text.strip())
    if escaped.endswith('"') or '"""' in escaped:
        escaped = escaped.replace('"', '\\"')
    end = "\n" if "\n" in escaped else ""
    return f'"""{escaped}{end}"""'.split("\n")


def python_identifier(name: str) -> str:
    """`name` if Python lets it be bound as it is, or else the nearest name that it does."""
    # Python compares identifiers in this form.
    name = unicodedata.normalize("NFKC", name)
    if not name.isidentifier():
        name = "".join(c if f"_{c}".isidentifier() else "_" for c in name)
        name = name if name.isidentifier() else f"_{name}"
    is_special = name.startswith("__") and name.endswith("__") and not name.endswith("___")
    return f"{name}_" if iskeyword(name) or is_special else name


def python_identifiers(names: Iterable[str]) -> list[str]:
    """Distinct identifiers. A name that is one already keeps it: `from_` before `from`."""
    names = list(names)
    scope = Scope()
    spelled = [""] * len(names)
    for position in sorted(
        range(len(names)), key=lambda n: python_identifier(names[n]) != names[n]
    ):
        spelled[position] = scope.claim(names[position])
    return spelled


class Scope:
    """Hands out identifiers that hide neither each other nor those of the enclosing scope."""

    def __init__(self, taken: Iterable[str] = (), outer: "Scope | None" = None) -> None:
        self._taken = set(taken)
        self._outer = outer
        self._inner: set[str] = set()
        self._counts: dict[str, int] = {}

    def avoid(self, names: Iterable[str]) -> None:
        """Keeps clear of names that an inner scope has, or is going to have."""
        self._inner.update(names)

    def claim(self, wanted: str) -> str:
        name = stem = python_identifier(wanted)
        while name in self._inner or not self._is_free(name):
            count = self._counts[stem] = self._counts.get(stem, 0) + 1
            name = python_identifier(f"{stem}_{count if count > 1 else ''}")
        self._taken.add(name)
        if self._outer:
            self._outer.avoid([name])
        return name

    def _is_free(self, name: str) -> bool:
        return name not in self._taken and not (self._outer and name in self._outer._taken)


def source_name(name: str) -> str:
    """The name behind a Python identifier: `from_` stands for `from`, `from__` for `from_`."""
    return name[:-1] if name.endswith("_") and iskeyword(name.rstrip("_")) else name
