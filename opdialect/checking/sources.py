"""What `check` and `diff` work on."""

import os
from os import PathLike
from typing import TypeAlias

from opdialect.api.library import Library
from opdialect.api.loading import load

Source: TypeAlias = Library | str | PathLike[str]


def library_of(source: Source) -> tuple[Library, str]:
    """With an expression for it. That of a `Dialect` is its name, as in `my = Dialect("my")`."""
    if not isinstance(source, Library):
        return load(source), f"opdialect.load({os.fspath(source)!r})"
    return source, f"opdialect.load({source.name!r})" if source.is_built_in else source.name
