"""Watches the stages of one `opdialect-opt` run: prints the IR, times them, and shows progress."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from opdialect.cli.progress import showing_progress
from opdialect.model.errors import UsageError, suggest

if TYPE_CHECKING:
    from xdsl.passes import ModulePass


class Stages:
    def __init__(self, arguments: Namespace, passes: Sequence[str]) -> None:
        for name in (*arguments.print_ir_before, *arguments.print_ir_after):
            if name not in passes:
                raise UsageError(f"the pass '{name}' is not in the pipeline{suggest(name, passes)}")
        self._before = passes if arguments.print_ir_before_all else arguments.print_ir_before
        self._only_changes: bool = arguments.print_ir_after_change
        after_all = arguments.print_ir_after_all or self._only_changes
        self._after = arguments.print_ir_after or (passes if after_all else ())
        self._shows_failure: bool = arguments.print_ir_after_failure
        self._is_timed: bool = arguments.timing
        self._seconds: list[tuple[str, float]] = []

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            with showing_progress(name):
                yield
        finally:
            self._seconds.append((name, time.perf_counter() - start))

    @contextmanager
    def around_pass(self, text: Callable[[], str], running: "ModulePass") -> Iterator[None]:
        """`text` prints the module as it is."""

        def dump(when: str, suffix: str, ir: str) -> None:
            title = f"IR Dump {when} {type(running).__name__}{suffix} ({name})"
            sys.stderr.write(f"// -----// {title} //----- //\n{ir}\n")

        name = running.name
        if name in self._before:
            dump("Before", "", text())
        before = text() if self._only_changes and name in self._after else None
        try:
            with self.stage(name):
                yield
        except Exception:
            if self._shows_failure:
                dump("After", " Failed", text())
            raise
        if name in self._after and (after := text()) != before:
            dump("After", "", after)

    def report_times(self) -> None:
        if not self._is_timed:
            return
        total = sum(seconds for _, seconds in self._seconds)
        print("  Seconds   Share  Stage", file=sys.stderr)
        for name, seconds in (*self._seconds, ("total", total)):
            print(f"{seconds:9.4f} {seconds / total:7.1%}  {name}", file=sys.stderr)
