"""What every built package does on import, whichever host it is for."""

import inspect
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import update_wrapper
from importlib import import_module
from types import ModuleType
from typing import Any

from opdialect.model.version import BUILD_AGAIN


def check_host(package: str, host: str, version: str, python: str) -> None:
    """Compiled code that meets another version may crash, so this comes before it is loaded.

    `version` may end in `.*`, and `python` is a cache tag such as `cpython-311`.
    """
    if (running := sys.implementation.cache_tag) != python:
        raise ImportError(f"'{package}' was built for {python}, not {running}; {BUILD_AGAIN}")
    if not fnmatchcase(found := str(import_module(host).__version__), version):
        raise ImportError(f"'{package}' was built for {host} {version}, not {found}; {BUILD_AGAIN}")


def direct_function(stubs: ModuleType, name: str, general: Callable[..., Any]) -> Any:
    """It takes what `general` takes, and leaves to it what the compiled `stubs` cannot do."""
    parameters = inspect.signature(general).parameters.values()
    names = tuple(sys.intern(parameter.name) for parameter in parameters)
    defaults = tuple(each.default for each in parameters if each.default is not each.empty)
    return update_wrapper(stubs.direct(name, general, names, defaults), general)
