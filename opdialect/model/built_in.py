"""The built-in library, for the layers below it. It is imported when it is first asked for."""

from pkgutil import resolve_name
from typing import Any

BUILT_IN = "ms"
"""Its dialect, and its name as a source. A file of this name is `./ms`, or needs `-f`."""


def built_in_library() -> Any:
    return resolve_name(f"opdialect.libraries.ms.definitions:{BUILT_IN}")
