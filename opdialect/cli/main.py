"""The `opdialect` command. Only the subcommand that is asked for is imported."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from opdialect.cli.failures import exit_status
from opdialect.cli.version import add_version

SUBCOMMANDS = {
    "show": "list a source's operators, or describe one",
    "run": "run a program on NumPy",
    "build": "compile operators for MindSpore, PyTorch or NumPy",
    "check": "test kernels and gradients against their definitions",
    "diff": "compare two sets of operators",
}
"""Each is a module of this package with `add_arguments(parser)` and `run(arguments) -> int`."""


class _Parser(ArgumentParser):
    def _parse_optional(self, arg_string: str) -> Any:
        """Any number is a value. argparse takes `-1e-3` and `-inf` for options."""
        try:
            float(arg_string)
        except ValueError:
            return super()._parse_optional(arg_string)
        return None


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status("opdialect", lambda: _run(sys.argv[1:] if argv is None else argv))


def _run(argv: Sequence[str]) -> int:
    parser = _Parser(
        prog="opdialect",
        description="Work with operator definitions. A SOURCE is a path, or `ms` for the "
        "built-in library. To convert between formats, use opdialect-opt.",
    )
    add_version(parser)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in SUBCOMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            subcommand = import_module(f"opdialect.cli.{name}")
            subcommand.add_arguments(subparser)
            subparser.set_defaults(run_subcommand=subcommand.run)
    arguments = parser.parse_args(argv)
    return arguments.run_subcommand(arguments)
