"""`opdialect diff`: the changes between two sources that break a caller."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from opdialect.checking.compatibility import Change, diff
from opdialect.model.errors import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a path, or `ms`")
    parser.add_argument("new", metavar="NEW", help="likewise")
    parser.add_argument("--json", action="store_true", help="print the changes as JSON")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the same seed tries the same calls"
    )


def run(arguments: Namespace) -> int:
    changes = diff(arguments.old, arguments.new, seed=arguments.seed)
    if arguments.json:
        print(
            json.dumps({"compatible": not changes, "changes": [*map(_fields, changes)]}, indent=2)
        )
    elif changes:
        operators = counted(len({change.operator for change in changes}), "operator")
        print(*changes, f"{counted(len(changes), 'breaking change')} in {operators}", sep="\n")
    else:
        print("no breaking changes")
    return int(bool(changes))


def _fields(change: Change) -> dict[str, Any]:
    example, location = change.example, change.location
    return vars(change) | {
        "example": example and example._asdict(),
        "location": location and location._asdict(),
    }
