"""A place in a user's source."""

from typing import NamedTuple


class Location(NamedTuple):
    """Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"
