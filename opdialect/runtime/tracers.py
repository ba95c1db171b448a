"""Lets `opdialect.trace` take over the calls that one thread makes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

active: list[Any] = []
"""Empty unless some thread traces. Stubs test it before they ask for `current`."""

_tracer: ContextVar[Any] = ContextVar("tracer", default=None)
current = _tracer.get


@contextmanager
def tracing(tracer: Any) -> Iterator[None]:
    token = _tracer.set(tracer)
    active.append(tracer)
    try:
        yield
    finally:
        active.remove(tracer)
        _tracer.reset(token)
