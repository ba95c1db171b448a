"""The built-in `ms` library, one module for each family of operators.

Importing a family only registers functions; a definition is read when it is first used.
"""

from importlib import import_module
from pkgutil import iter_modules

from opdialect.library.base import ms

__all__ = ["ms"]

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
