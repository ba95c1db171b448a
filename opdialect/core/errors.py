"""The error of an invalid call, and the wording that all messages share."""

from collections.abc import Iterable
from typing import Self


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
