"""`opdialect diff`: the changes between two sources that break a caller."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import fill
from typing import Any

from opdialect.checking.compatibility import Change, review
from opdialect.diagnostics import Diagnostic
from opdialect.model.errors import counted

_WIDTH = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a path, or `ms`")
    parser.add_argument("new", metavar="NEW", help="likewise")
    parser.add_argument("--json", action="store_true", help="print the changes as JSON")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the same seed tries the same calls"
    )


def run(arguments: Namespace) -> int:
    changes, added = review(arguments.old, arguments.new, arguments.seed)
    if arguments.json:
        fields = {"compatible": not changes, "changes": [*map(_fields, changes)], "added": added}
        print(json.dumps(fields, indent=2))
        return int(bool(changes))
    groups = [[*group] for _, group in groupby(changes, lambda change: change.operator)]
    for group in groups:
        print(*_lines(group), sep="\n")
    if added:
        heading = counted(len(added), "new operator")
        print(fill(f"{heading}: {', '.join(added)}", _WIDTH, subsequent_indent="  "))
    if changes:
        print(f"{counted(len(changes), 'breaking change')} in {counted(len(groups), 'operator')}")
    else:
        print("no breaking changes")
    return int(bool(changes))


def _lines(changes: Sequence[Change]) -> Iterator[str]:
    """Of one operator."""
    first = changes[0]
    if len(changes) == 1:
        yield str(first)
        return
    yield str(Diagnostic(first.location, f"{first.operator}: {len(changes)} breaking changes"))
    for change in changes:
        yield f"  {change.message}"
        yield from change.example_lines()


def _fields(change: Change) -> dict[str, Any]:
    example, location = change.example, change.location
    return vars(change) | {
        "example": example and example._asdict(),
        "location": location and location._asdict(),
    }
