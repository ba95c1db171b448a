"""Tells definitions whether the `python` frontend is running their file."""

import os
from contextvars import ContextVar

SOURCE_RUN: ContextVar[object | None] = ContextVar("source_run", default=None)
"""An object of its own for each run of a source file, and None outside any."""

LOADED_BY_SOURCES: set[str] = set()
"""The files and folders that sources have loaded, which a command must not write over."""


def note_input(path: str) -> None:
    """Counts only within such a run. A command knows the inputs that it was given itself."""
    if SOURCE_RUN.get() is not None:
        note_loaded(path)


def note_loaded(path: str) -> None:
    LOADED_BY_SOURCES.add(os.path.abspath(path))
