"""Diagnostics as data, collected so that one run reports them all."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from opdialect.model.location import Location


@dataclass(frozen=True)
class Diagnostic:
    location: Location | None
    message: str
    severity: Literal["error", "warning", "remark", "note"] = "error"

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        return f"{place}{self.severity}: {self.message}"


class DiagnosticError(ValueError):
    """The input has mistakes. Each is one of `diagnostics`."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def error_at(location: Location | None, message: str) -> DiagnosticError:
    return DiagnosticError([Diagnostic(location, message)])


@dataclass
class Report:
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def error(self, location: Location | None, message: str) -> None:
        self.diagnostics.append(Diagnostic(location, message))

    def warning(self, location: Location | None, message: str) -> None:
        self.diagnostics.append(Diagnostic(location, message, "warning"))

    def remark(self, location: Location | None, message: str) -> None:
        self.diagnostics.append(Diagnostic(location, message, "remark"))

    def note(self, location: Location | None, message: str) -> None:
        self.diagnostics.append(Diagnostic(location, message, "note"))

    def add_new(self, other: "Report") -> None:
        """Takes over the diagnostics that it does not have yet."""
        known = set(self.diagnostics)
        self.diagnostics += [each for each in other.diagnostics if each not in known]

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keeps the diagnostics of a step that fails, and carries on after it."""
        try:
            yield
        except DiagnosticError as error:
            self.diagnostics.extend(error.diagnostics)

    def raise_errors(self) -> None:
        """If there is an error, moves everything collected into a `DiagnosticError`."""
        if any(diagnostic.severity == "error" for diagnostic in self.diagnostics):
            collected, self.diagnostics = self.diagnostics, []
            raise DiagnosticError(collected)


@contextmanager
def reporting(report: Report | None) -> Iterator[Report]:
    """A report for one step. A warning that an earlier step has given is not repeated."""
    own = Report()
    yield own
    if report is not None:
        report.add_new(own)
        return
    for diagnostic in dict.fromkeys(own.diagnostics):
        # Past this generator, its context manager and the step, to the user's call.
        warnings.warn(str(diagnostic), stacklevel=4)
