"""Where `pickle` finds the stubs of the built-in library, which are plain functions."""

from collections.abc import Callable
from typing import Any

from opdialect.model.built_in import built_in_library


def __getattr__(name: str) -> Callable[..., Any]:
    return getattr(built_in_library().stubs(), name)
