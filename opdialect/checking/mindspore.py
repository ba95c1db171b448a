"""Comparison with the primitives of an installed MindSpore, in a process that may crash."""

import pickle
import subprocess
import sys
from contextlib import suppress
from os import PathLike
from threading import Timer
from typing import Any

import numpy as np

from opdialect.checking import mindspore_worker as worker
from opdialect.checking.calls import Call
from opdialect.checking.contents import Fill, Values, are_close, arrays_in, map_arrays, tolerance_of
from opdialect.checking.harness import Fault, Harness
from opdialect.checking.spelling import type_text
from opdialect.model.definition import Definition
from opdialect.model.errors import UsageError
from opdialect.model.kinds import Kind

START_SECONDS = 300
CALL_SECONDS = 30

_FILLS = tuple(fill for fill in Fill if fill not in (Fill.SPECIAL, Fill.TIED))
"""Which of two equal elements wins, and what becomes of NaN, no definition says."""
_RUN_FILE = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"


class MindSpore:
    def __init__(self, python: str | PathLike[str] | None = None) -> None:
        self._python = python or sys.executable
        self._process: subprocess.Popen[bytes] | None = None
        self.crashes: dict[str, Fault] = {}
        """By operator. After its first crash an operator is left alone, since restarts are slow."""

    def check(self, harness: Harness, call: Call) -> str | None:
        """Raises a `Fault` if the results differ. Gives the reason if there are none to compare."""
        definition = harness.definition
        run = next((run for run in harness.runs(call, _FILLS) if run.refusal is None), None)
        if run is None or definition.name in self.crashes:
            return "the call was not sent"
        answer = self._ask(_request(definition, run.values))
        if answer is None:
            message = "MindSpore crashes or hangs on a call, so the later ones are not compared"
            self.crashes[definition.name] = Fault("mindspore", message, harness.text(run.values))
            return message
        if isinstance(answer, str):
            return answer
        ours = arrays_in(run.results)
        theirs = [worker.unpacked(tensor).astype(tensor["dtype"]) for tensor in answer]
        if type_text(ours) != type_text(theirs):
            here, there = (", ".join(map(type_text, side)) for side in (ours, theirs))
            message = f"gives {here}, but MindSpore gives {there}"
            raise Fault("mindspore", message, harness.text(run.values))
        # MindSpore computes some float64 operators in float32.
        tolerance = max(tolerance_of([*ours, *arrays_in(run.values)]), 1e-5)
        for one, other in zip(ours, theirs, strict=True) if not harness.is_seeded else ():
            if not are_close(one, other, tolerance):
                message = f"gives {_excerpt(one)}, but MindSpore gives {_excerpt(other)}"
                raise Fault("mindspore", message, harness.text(run.values))
        return None

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError), process:
                pass

    def _ask(self, request: Any) -> Any:
        if self._process is None:
            self._start()
        return self._exchange(pickle.dumps(request, worker.PROTOCOL), CALL_SECONDS)

    def _start(self) -> None:
        command = [self._python, "-c", _RUN_FILE, worker.__file__]
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
        except OSError as error:
            raise UsageError(f"cannot run '{self._python}': {error.strerror}") from None
        if (greeting := self._exchange(b"", START_SECONDS)) != []:
            self.close()
            raise UsageError(
                f"'{self._python}' cannot import MindSpore ({greeting or 'it stopped'}); "
                "install it, or name an interpreter that has it with --python"
            )

    def _exchange(self, request: bytes, seconds: float) -> Any:
        """None if the process dies, or has to be ended."""
        process = self._process
        assert process and process.stdin and process.stdout
        watchdog = Timer(seconds, process.kill)
        watchdog.start()
        try:
            process.stdin.write(request)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            return None
        finally:
            watchdog.cancel()


def _request(definition: Definition, values: Values) -> tuple[Any, ...]:
    arguments = []
    for argument, value in zip(definition.arguments, values, strict=True):
        is_dtype = argument.kind is Kind.DTYPE and value is not None
        sent = {"dtype": value} if is_dtype else map_arrays(value, worker.packed)
        arguments.append((argument.name, argument.mindspore.prim_init, sent))
    return definition.class_name, arguments


def _excerpt(array: np.ndarray) -> str:
    return np.array2string(array.ravel(), sys.maxsize, 5, separator=", ", threshold=8)
