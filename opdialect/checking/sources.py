"""What `check` and `diff` work on."""

import os
import traceback
from os import PathLike
from typing import TypeAlias

from opdialect.api.library import Library
from opdialect.api.loading import load

Source: TypeAlias = Library | str | PathLike[str]


def library_of(source: Source) -> tuple[Library, str]:
    """With an expression for it."""
    if not isinstance(source, Library):
        return load(source), f"opdialect.load({os.fspath(source)!r})"
    path = source.name if source.is_built_in else source.source
    return source, _name(source) if path is None else f"opdialect.load({path!r})"


def _name(library: Library) -> str:
    """What the caller calls it. Loading it again would lose the kernels that were attached."""
    frames = [
        frame
        for frame, _ in traceback.walk_stack(None)
        if not frame.f_globals.get("__name__", "").startswith("opdialect.")
    ]
    scopes = [frame.f_globals for frame in frames] + [frame.f_locals for frame in frames[::-1]]
    # Notebooks and pytest keep values under names of their own, such as `_3`.
    names = [
        name
        for scope in scopes
        for name, value in scope.items()
        if value is library and name.isidentifier() and not name.startswith("_")
    ]
    return library.name if library.name in names or not names else names[0]
