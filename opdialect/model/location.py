"""A place in a user's source."""

from typing import NamedTuple


class Location(NamedTuple):
    """Lines and columns count from 1. A place in a binary file has line 0, and is all in `file`."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file
