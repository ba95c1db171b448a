"""`opdialect check`: kernels and gradients against their definitions."""

import sys
import time
from argparse import ArgumentParser, Namespace

from opdialect.checking.checker import DEFAULT_CALLS, DEFAULT_TIMEOUT, PEERS, Checker
from opdialect.checking.findings import Outcome
from opdialect.cli.failures import show
from opdialect.model.errors import counted

_LOG_SECONDS = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a path, or `ms`")
    parser.add_argument(
        "--only",
        action="extend",
        type=lambda names: [name for each in names.split(",") if (name := each.strip())],
        metavar="A,B",
        help="the operators to check; by default all",
    )
    parser.add_argument(
        "--kernels",
        action="append",
        default=[],
        metavar="FILE.cc",
        help="check the kernels in this C++ file, in poisoned and fenced memory; may be repeated",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the same seed draws the same calls"
    )
    parser.add_argument(
        "--calls",
        type=int,
        default=DEFAULT_CALLS,
        metavar="N",
        help="valid calls for each operator (default: %(default)s)",
    )
    parser.add_argument(
        "--jobs",
        type=int,
        metavar="N",
        help="worker processes (default: one for each core); 0 runs kernels in this process",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="the time after which a call counts as a hang (default: %(default)g)",
    )
    parser.add_argument(
        "--against", choices=PEERS, help="also compare with that framework's operators"
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the interpreter that has the framework; by default this one",
    )


def run(arguments: Namespace) -> int:
    names = ("seed", "calls", "against", "python", "jobs", "timeout", "kernels")
    options = {name: getattr(arguments, name) for name in names}
    checker = Checker(arguments.source, arguments.only, **options)
    progress, outcomes = _Progress([*checker.operators]), []
    try:
        progress.show(0)
        for outcome in checker:
            progress.clear()
            for finding in outcome.findings:
                show([finding.diagnostic])
                if finding.call:
                    print(f"    {finding.call}", file=sys.stderr)
            outcomes.append(outcome)
            progress.show(len(outcomes))
    finally:
        progress.clear()
    print(_summary(outcomes, arguments.seed, arguments.against))
    return int(any(outcome.errors for outcome in outcomes))


def _summary(outcomes: list[Outcome], seed: int, against: str | None) -> str:
    def total(count: str) -> int:
        return sum(getattr(outcome, count) for outcome in outcomes)

    failed = [outcome.operator for outcome in outcomes if outcome.errors]
    verdict = f"{len(outcomes) - len(failed)} of {counted(len(outcomes), 'operator')} passed"
    if unrun := sum(outcome.is_rule_only and not outcome.errors for outcome in outcomes):
        verdict += f", {unrun} of them by the shape rule alone"
    work = (
        f"{total('valid')} valid calls, {total('invalid')} invalid, {total('gradients')} gradients"
    )
    work += f", {total('precise')} for precision"
    work += f", {total('compared')} compared with {against}" if against else ""
    return f"{verdict} ({work}; seed {seed})" + (f"\nfailed: {','.join(failed)}" if failed else "")


class _Progress:
    """One line that is rewritten on a terminal, and a line every few seconds in a log."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._is_terminal = sys.stderr.isatty()
        self._logged = time.monotonic()

    def show(self, done: int) -> None:
        if done == len(self._names):
            return
        line = f"[{done + 1}/{len(self._names)}] checking {self._names[done]}"
        if self._is_terminal:
            print(line, end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
