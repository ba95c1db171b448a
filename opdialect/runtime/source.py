"""Runs generated Python so that tracebacks, `inspect` and MindSpore's compiler can read it."""

import linecache
from io import StringIO
from itertools import count
from typing import Any
from weakref import finalize

_numbers = count()


def execute(text: str, name: str, namespace: dict[str, Any]) -> dict[str, Any]:
    file = f"<opdialect {next(_numbers)}: {name}>"
    linecache.cache[file] = (len(text), None, StringIO(text).readlines(), file)
    namespace["__name__"] = __name__
    code = namespace["__source__"] = compile(text, file, "exec")
    finalize(code, linecache.cache.pop, file, None)
    exec(code, namespace)
    return namespace
