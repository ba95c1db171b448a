"""Who follows the calls that a thread makes: the tracer of `trace`, or the tape of `grad`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

active: list[Any] = []
"""Empty unless some thread traces. Stubs test it before they ask for `current`."""

_tracer: ContextVar[Any] = ContextVar("tracer", default=None)
current = _tracer.get

tapes: list[Any] = []
"""Empty unless some thread takes a gradient. Stubs call `autograd` only then."""

TAPE: ContextVar[Any] = ContextVar("tape", default=None)


@contextmanager
def tracing(tracer: Any) -> Iterator[None]:
    token = _tracer.set(tracer)
    active.append(tracer)
    try:
        yield
    finally:
        active.remove(tracer)
        _tracer.reset(token)


def call_unfollowed(kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """The stubs that a kernel calls are its own business, and give it plain arrays."""
    tracer, tape = _tracer.set(None), TAPE.set(None)
    try:
        return kernel(*arguments)
    finally:
        _tracer.reset(tracer)
        TAPE.reset(tape)
