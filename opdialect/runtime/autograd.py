"""Records the calls of stubs, so that they can be differentiated."""

from typing import Any

from opdialect.runtime.dispatch import Entry

tapes: list[Any] = []
"""Empty unless some thread records. Stubs test it, and call this module only then."""


def before_write(*written: Any) -> None:
    """A kernel is about to write these arguments."""
    for tape in tapes:
        tape.before_write(written)


def record(
    entry: Entry, arguments: tuple[Any, ...], results: tuple[Any, ...], given: tuple[Any, ...]
) -> None:
    """`arguments` are as the kernel took them; `given` holds the tensor ones before promotion."""
    for tape in tapes:
        tape.record(entry, arguments, results, given)
