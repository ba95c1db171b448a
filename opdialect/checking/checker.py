"""`opdialect.check`"""

import signal
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from os import PathLike
from typing import Any, cast

import numpy as np

from opdialect.api.library import Library
from opdialect.api.operator import Operator
from opdialect.checking.compiled import expression_with_kernels, with_kernels
from opdialect.checking.examination import Examination
from opdialect.checking.findings import CheckError as CheckError
from opdialect.checking.findings import Finding, Outcome
from opdialect.checking.harness import Harness, Watch
from opdialect.checking.mindspore import MindSpore
from opdialect.checking.sources import Source, library_of
from opdialect.checking.workers import Death, Reached, available_cores, run_in_workers
from opdialect.diagnostics import DiagnosticError
from opdialect.model.errors import UsageError, choose

DEFAULT_CALLS = 200
DEFAULT_TIMEOUT = 20.0
PEERS = {"mindspore": MindSpore}

_LONGEST_TIMEOUT = 10**6


def check(
    source: Source | Operator, only: Iterable[str] | None = None, **options: Any
) -> list[Outcome]:
    """Tests operators against their definitions, and raises `CheckError` with all that it finds.

    `source` is an operator, a library or what `load` takes. The options are those of `Checker`.
    """
    __tracebackhide__ = True
    outcomes = [*Checker(source, only, **options)]
    if errors := [error for outcome in outcomes for error in outcome.errors]:
        raise CheckError(errors)
    return outcomes


class Checker:
    """Iterating checks the operators on all cores, and gives the outcome of each in their order."""

    def __init__(
        self,
        source: Source | Operator,
        only: Iterable[str] | None = None,
        *,
        seed: int = 0,
        calls: int = DEFAULT_CALLS,
        against: str | None = None,
        python: str | PathLike[str] | None = None,
        jobs: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        kernels: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
    ) -> None:
        """`calls` is the number of valid calls for each operator. `against` names a framework to
        compare with, which the interpreter `python` has; by default this one.

        `jobs` is the number of worker processes, in which a call may take `timeout` seconds.
        With 0, kernels run in this process, and nothing guards against a crash or a hang.

        `kernels` are C++ files. Their kernels are checked, with the NumPy kernels as references.
        """
        if isinstance(source, Operator):
            source, only = cast(Library, source.library), [source.name]
        library, self._expression = library_of(source)
        names = library if only is None else [only] if isinstance(only, str) else only
        self.operators = {name: choose("operator", name, library) for name in names}
        if calls < 1:
            raise UsageError(f"the number of calls must be positive, got {calls}")
        if jobs is not None and jobs < 0:
            raise UsageError(f"the number of jobs must not be negative, got {jobs}")
        if not timeout > 0:
            raise UsageError(f"the timeout must be positive, got {timeout}")
        if python is not None and against is None:
            raise UsageError("an interpreter is named, but no framework to check against")
        if not self.operators:
            raise UsageError("there is no operator to check")
        if files := [kernels] if isinstance(kernels, str | PathLike) else kernels:
            library = with_kernels(library, *files)
            self._expression = expression_with_kernels(self._expression, files)
            self.operators = {name: library[name] for name in self.operators}
        self._seed, self._calls = seed, calls
        self._jobs = available_cores() if jobs is None else jobs
        self._timeout = min(timeout, _LONGEST_TIMEOUT)
        self._peer = None if against is None else choose("framework", against, PEERS)(python)

    def __iter__(self) -> Iterator[Outcome]:
        names = [*self.operators]
        if not self._jobs:
            with closing(self._peer) if self._peer else nullcontext():
                yield from (self._outcome(name, nullcontext) for name in names)
            return

        def task(number: int, calling: Watch) -> Outcome:
            return self._outcome(names[number], calling)

        with closing(run_in_workers(task, len(names), self._jobs, self._timeout)) as results:
            for name, result in zip(names, results, strict=True):
                yield self._after_death(name, result) if isinstance(result, Death) else result

    def _outcome(self, name: str, calling: Watch) -> Outcome:
        outcome = Outcome(name)
        # Calls leave the domains of functions, and have no elements, on purpose.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                harness = Harness(self.operators[name], self._expression, self._seed, calling)
                Examination(harness, outcome).run(self._calls, self._peer)
            except DiagnosticError as error:
                outcome.findings += [
                    Finding(name, "definition", each.message, location=each.location)
                    for each in error.diagnostics
                ]
            except Reached as reached:
                reached.partial = outcome
                raise
        return outcome

    def _after_death(self, name: str, death: Death[Outcome]) -> Outcome:
        if death.is_hang:
            kind, message = "hang", f"a call does not return within {self._timeout:g} seconds"
        elif death.status < 0:
            cause = signal.strsignal(-death.status)
            kind, message = "crash", f"a call crashes the process: {cause}"
        else:
            kind, message = "crash", f"a call ends the process with status {death.status}"
        outcome = death.partial or Outcome(name)
        location = self.operators[name].definition.location
        outcome.findings.append(Finding(name, kind, message, death.call, location))
        return outcome
