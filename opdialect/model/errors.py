"""The error of an invalid call, and the wording that all messages share."""

from collections.abc import Iterable, Mapping
from typing import Self, TypeVar

_Entry = TypeVar("_Entry")


class OperatorError(ValueError):
    """An operator was called with arguments that its definition refuses."""

    operator: str | None = None

    def within(self, operator: str) -> Self:
        """Put the operator's name in front, unless a nested call already gave its own."""
        if self.operator is None:
            self.operator = operator
            self.args = (f"{operator}: {self}",)
        return self


def suggest(name: str, known: Iterable[str]) -> str:
    """The tail of a message about a misspelt name; empty when nothing is close."""
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name.lower(), by_lower_case, n=1)
    return f"; did you mean '{by_lower_case[matches[0]]}'?" if matches else ""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class UsageError(ValueError):
    """The call is wrong, whatever the input: an unknown pass, say. Commands exit with status 2."""


def choose(noun: str, name: str, table: Mapping[str, _Entry]) -> _Entry:
    if name not in table:
        choices = f"; choose from {', '.join(table)}" if len(table) < 12 else ""
        raise UsageError(f"unknown {noun} '{name}'{suggest(name, table) or choices}")
    return table[name]
