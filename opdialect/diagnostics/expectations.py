"""`--verify-diagnostics`: comparing what was reported with MLIR's `expected-error` comments."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from opdialect.diagnostics.report import Diagnostic, Report
from opdialect.model.location import Location

_MARKER = re.compile(
    r"expected-(?P<severity>error|warning|note|remark)(?P<regex>-re)? *"
    r"(?:@(?P<where>[+-]\d{1,9}|above|below|unknown))? *\{\{(?P<text>.*)\}\}\s*$"
)


@dataclass
class _Expectation:
    written_at: Location
    line: int | None
    severity: str
    text: str
    pattern: re.Pattern[str]
    met: bool = False


def mismatches(diagnostics: Iterable[Diagnostic], texts: Mapping[str, str]) -> list[Diagnostic]:
    """An error for each diagnostic that `texts` do not expect, and each expectation not met.

    A note need not be expected: it only explains the diagnostic before it.
    """
    report = Report()
    by_place: dict[tuple[str, int] | None, list[_Expectation]] = defaultdict(list)
    for file, text in texts.items():
        for expected in _expectations(file, text, report):
            by_place[None if expected.line is None else (file, expected.line)].append(expected)

    for found in diagnostics:
        place = found.location
        matching = [
            expected
            for expected in by_place[(place.file, place.line) if place else None]
            if expected.severity == found.severity and expected.pattern.search(found.message)
        ]
        if matching:
            min(matching, key=lambda expected: expected.met).met = True
        elif found.severity != "note":
            report.error(place, f"unexpected {found.severity}: {found.message}")

    for expectations in by_place.values():
        for expected in expectations:
            if not expected.met:
                message = f'expected {expected.severity} "{expected.text}" was not produced'
                report.error(expected.written_at, message)
    return report.diagnostics


def _expectations(file: str, text: str, report: Report) -> Iterator[_Expectation]:
    markers = {
        number: marker
        for number, line in enumerate(text.split("\n"), 1)
        if (marker := _MARKER.search(line))
    }
    for number, marker in markers.items():
        written_at = Location(file, number, marker.start() + 1)
        # With `-re`, every second piece is a regular expression.
        pieces = re.split(r"\{\{(.*?)\}\}", marker["text"]) if marker["regex"] else [marker["text"]]
        source = "".join(f"(?:{x})" if i % 2 else re.escape(x) for i, x in enumerate(pieces))
        try:
            pattern = re.compile(source)
        except re.error as error:
            report.error(written_at, f"invalid regular expression: {error.msg}")
            continue
        line = _designated_line(number, marker["where"], markers)
        yield _Expectation(written_at, line, marker["severity"], marker["text"], pattern)


def _designated_line(number: int, where: str | None, markers: Mapping[int, object]) -> int | None:
    if where == "unknown":
        return None
    if where in ("above", "below"):
        while number in markers:
            number += 1 if where == "below" else -1
        return number
    return number + int(where or 0)
