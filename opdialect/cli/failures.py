"""How both commands start, report a failure and end."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NoReturn

from opdialect.diagnostics import Diagnostic, DiagnosticError
from opdialect.model.errors import OperatorError, UsageError
from opdialect.model.extras import MissingExtraError

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def show(diagnostics: Iterable[Diagnostic], texts: Mapping[str, str] = {}) -> None:
    if diagnostics := list(diagnostics):
        from opdialect.diagnostics.rendering import render

        sys.stderr.write(render(diagnostics, texts))


def exit_status(program: str, command: Callable[[], int]) -> int:
    """Runs `command`, and turns each failure that is not our own fault into a message."""
    try:
        status = command()
        sys.stdout.flush()
        return status
    except DiagnosticError as error:
        show(error.diagnostics)
        return 1
    except BrokenPipeError:
        # Python flushes standard output again at exit, which would complain once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (UsageError, OperatorError, MissingExtraError, OSError, MemoryError) as error:
        print(f"{program}: error: {_describe(error)}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"'{error.filename}': {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def run_and_exit(command: Callable[[], int]) -> NoReturn:
    """For a short process that owns the interpreter: IR lives to the end, so nothing is collected.

    Exit handlers still run, for the sake of a Python source that registered one.
    """
    gc.disable()
    status = command()
    atexit._run_exitfuncs()
    sys.stderr.flush()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
