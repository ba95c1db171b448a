"""Tells definitions whether the `python` frontend is running their file."""

from contextvars import ContextVar

SOURCE_RUN: ContextVar[object | None] = ContextVar("source_run", default=None)
"""An object of its own for each run of a source file, and None outside any."""
