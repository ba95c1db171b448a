"""Runs generated Python so that tracebacks, `inspect` and MindSpore's compiler can read it."""

import linecache
from io import StringIO
from itertools import count
from typing import Any
from weakref import finalize

_numbers = count()


def register_source(text: str, file: str) -> None:
    """Only a newline ends a line, as for Python's parser; `splitlines` takes a form feed too."""
    linecache.cache[file] = (len(text), None, StringIO(text).readlines(), file)


def execute(text: str, name: str, namespace: dict[str, Any]) -> dict[str, Any]:
    file = f"<opdialect {next(_numbers)}: {name}>"
    register_source(text, file)
    namespace["__name__"] = __name__
    code = namespace["__source__"] = compile(text, file, "exec")
    finalize(code, linecache.cache.pop, file, None)
    exec(code, namespace)
    return namespace
