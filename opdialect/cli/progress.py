"""On a terminal, says what a command is doing once that has taken a while."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

_PATIENCE = 1.0
"""Seconds before the line first shows, and between its updates."""
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def showing_progress(activity: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    done = Event()
    ticker = Thread(target=_tick, args=(activity, done), daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def _tick(activity: str, done: Event) -> None:
    start, is_shown = time.monotonic(), False
    while not done.wait(_PATIENCE):
        is_shown = True
        line = f"{_CLEAR_LINE}{activity}... {time.monotonic() - start:.0f} s"
        print(line, end="", file=sys.stderr, flush=True)
    if is_shown:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
