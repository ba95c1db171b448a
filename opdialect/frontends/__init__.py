"""Readers. Each turns one kind of source into IR and decides nothing about output.

A frontend is a module with `read(source, context, report) -> ModuleOp`. It puts every mistake
into the report and returns what it could read, already declared in the context.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opdialect.diagnostics.files import read_text


@dataclass(frozen=True)
class Source:
    path: str
    """As the user gave it, so that diagnostics show it that way."""
    dialect_name: str | None = None
    """The name for an imported dialect; by default the frontend's."""
    options: Mapping[str, str] = field(default_factory=dict[str, str])
    """From `-f 'mxnet{operators=all}'`. A frontend lists those it knows in `OPTIONS`."""
    text: str | None = None
    """The content, when it does not come from `path`: standard input or a split chunk."""

    def read_text(self) -> str:
        return read_text(self.path) if self.text is None else self.text
