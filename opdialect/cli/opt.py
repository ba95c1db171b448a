"""The command line of `opdialect-opt`. The work is in `opt_job`, so that `--help` loads no xDSL."""

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Collection, Iterator, Sequence
from typing import NoReturn

from opdialect.api.registry import PASSES, TARGETS
from opdialect.cli.failures import exit_status, run_and_exit
from opdialect.cli.frontend_option import FRONTEND_HELP
from opdialect.cli.version import add_version

_PROGRAM = "opdialect-opt"
_SWITCHES = {
    "--split-input-file": "treat each part between `// -----` lines as a file of its own",
    "--verify-diagnostics": "succeed only if the diagnostics match the `expected-error` comments",
    "--verify-each": "verify after reading and after every pass",
    "--allow-unregistered-dialect": "accept operations, types and attributes of unknown dialects",
    "--external-weights": "write large constants to a .safetensors file beside the output",
    "--list-passes": "print the name of every pass, with xDSL's",
}
_DEBUGGING = {
    "print-op-generic": "print every operation in generic form",
    "print-debuginfo": "print each operation's location",
    "print-ir-before-all": "print the IR to standard error before each pass",
    "print-ir-after-all": "print the IR after each pass",
    "print-ir-after-change": "print the IR after each pass that changes it",
    "print-ir-after-failure": "print the IR after a pass that fails",
    "timing": "report the time of reading, of each pass and of writing",
}
"""As mlir-opt spells them, after `--mlir-`. The prefix may be left out."""


def main() -> NoReturn:
    run_and_exit(lambda: run(sys.argv[1:]))


def run(argv: Sequence[str]) -> int:
    """The command's exit status. Unlike `main`, leaves the interpreter as it was."""
    parser = _parser()
    arguments = parser.parse_intermixed_args([*_spell_passes(argv, parser._option_string_actions)])

    def work() -> int:
        from opdialect.cli.opt_job import run_job

        return run_job(arguments)

    return exit_status(_PROGRAM, work)


def _spell_passes(argv: Sequence[str], options: Collection[str]) -> Iterator[str]:
    """Rewrites `--name` and `--name=options` as `-p`, which keeps all passes in one order."""
    for index, word in enumerate(argv):
        flag, _, value = word.partition("=")
        if word == "--":
            yield from argv[index:]
            return
        if not flag.startswith("--") or flag in options:
            yield word
        elif value and "{" not in flag:
            yield f"--passes={flag[2:]}{{{value}}}"
        else:
            yield f"--passes={word[2:]}"


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog=_PROGRAM,
        usage="%(prog)s [INPUT...] [--PASS...] [-p PIPELINE] [-f FRONTEND] [-t TARGET] [-o PATH]",
        description="Read operator definitions and programs, run passes, and write a target.",
        epilog="passes, run in the order given:\n"
        + "".join(f"  --{name}\n" for name in PASSES)
        + "  and xDSL's, such as --cse, --dce and --canonicalize",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "inputs",
        metavar="INPUT",
        nargs="*",
        help="a file, a folder, `ms` for the built-in library, or `-` for standard input (the "
        "default); several become one module",
    )
    add(
        "-p",
        "--passes",
        metavar="PIPELINE",
        action="append",
        default=[],
        help="passes, separated by commas, each with any options as name{key=value}",
    )
    add("-f", "--frontend", help=FRONTEND_HELP)
    add("-t", "--target", default="mlir", help=f"{', '.join(TARGETS)}; by default mlir")
    add("-o", "--output", metavar="PATH", default="-", help="by default standard output")
    add("--dialect-name", metavar="NAME", help="for imported operators; by default the frontend's")
    for switch, explanation in _SWITCHES.items():
        add(switch, action="store_true", help=explanation)
    add(
        "--load",
        metavar="FILE.py",
        action="append",
        default=[],
        help="run a file, and use the passes, dialects, frontends and targets that it defines",
    )
    add_version(parser)
    add = parser.add_argument_group("looking inside").add_argument
    for name, explanation in _DEBUGGING.items():
        add(f"--{name}", f"--mlir-{name}", action="store_true", help=explanation)
    add(
        "--elide-elementsattrs-if-larger",
        "--mlir-elide-elementsattrs-if-larger",
        metavar="N",
        type=int,
        help="leave out the elements of constants that have more than N",
    )
    for when in ("before", "after"):
        add(
            f"--print-ir-{when}",
            f"--mlir-print-ir-{when}",
            metavar="PASSES",
            type=lambda names: names.split(","),
            action="extend",
            default=[],
            help=f"print the IR {when} these passes, separated by commas",
        )
    return parser
