"""The built-in libraries, for the layers below them. `opdialect/__init__.py` fills the table.

It is one for the process, because generated code and shape rules run without a context.
"""

from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

BUILT_IN = "ms"
"""The library that Python's operators on tensors mean, and that gradient rules are written in."""


class BuiltIn(NamedTuple):
    """Where the parts of a library are, as `module:name`. Each is imported when it is needed."""

    library: str
    functors: str | None = None
    """A mapping of its shape functors by name."""
    find_kernel: str | None = None
    """A function from an operator's name to its kernel or None. It must not import xDSL."""
    why_no_kernel: str | None = None
    """A function from an operator's name to the reason, or None. It must not import xDSL."""
    load_patterns: str | None = None
    """A function that attaches its rewrite patterns to its operators."""
    load_overloads: str | None = None
    """A function that gives it its public names."""
    extra: str | None = None
    """The extra that it needs."""


BUILT_INS: dict[str, BuiltIn] = {}
"""By dialect, which is also the name as a source. A file called `ms` is `./ms`, or needs `-f`."""

TYPE_READERS: dict[str, str] = {}
"""By the package of an IR's classes, the function that gives the spec of one of its types."""


def built_in_library(dialect: str = BUILT_IN) -> Any:
    return resolve_name(BUILT_INS[dialect].library)


def built_in_functors() -> Mapping[str, Any]:
    return ChainMap(*[resolve_name(each.functors) for each in BUILT_INS.values() if each.functors])


def built_in_kernel(operator: str) -> Callable[..., Any] | None:
    """The NumPy kernel of an operator such as `ms.add`, if there is one."""
    dialect, _, name = operator.partition(".")
    find = BUILT_INS[dialect].find_kernel if dialect in BUILT_INS else None
    return resolve_name(find)(name) if find else None


def why_no_kernel(operator: str) -> str | None:
    """The reason, if a built-in operator has neither a kernel nor a body by design."""
    dialect, _, name = operator.partition(".")
    explain = BUILT_INS[dialect].why_no_kernel if dialect in BUILT_INS else None
    return resolve_name(explain)(name) if explain else None


@cache
def load_built_in_overloads(dialect: str) -> None:
    if load := BUILT_INS[dialect].load_overloads:
        resolve_name(load)()


@cache
def load_built_in_patterns(dialect: str) -> None:
    if load := BUILT_INS[dialect].load_patterns:
        resolve_name(load)()
