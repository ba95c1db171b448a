"""A failure in a pass or a plug-in that is not ours, as a diagnostic."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xdsl
from xdsl.ir import Operation

from opdialect.diagnostics import DiagnosticError, Location, error_at
from opdialect.diagnostics.locations import location_of

_NOT_USERS = (str(Path(__file__).parents[1]), *xdsl.__path__, "<")


@contextmanager
def reported_as(culprit: str, subject: Operation | None = None) -> Iterator[None]:
    """The error points at the culprit's own line, or else at what it was working on."""
    try:
        yield
    except DiagnosticError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        place = _users_line(error) or location_of(subject)
        raise error_at(place, f"{culprit} failed: {reason}") from error


def _users_line(error: Exception) -> Location | None:
    import sysconfig
    import traceback

    standard, packages = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = frame.filename
        is_pythons = file.startswith(standard) and not file.startswith(packages)
        if not (is_pythons or file.startswith(_NOT_USERS)):
            return Location(file, frame.lineno or 1, (frame.colno or 0) + 1)
    return None
