"""What generated Python imports. Nothing here needs xDSL."""

from typing import NoReturn

from opdialect.model.errors import OperatorError
from opdialect.model.version import GENERATE_AGAIN
from opdialect.runtime.dispatch import register_kernel

__all__ = ["OperatorError", "register_kernel"]


def __getattr__(name: str) -> NoReturn:
    # Modules that version 0.1 generated import these, and carry no stamp to refuse them by.
    if name in ("arith", "arrays", "dtypes", "programs"):
        raise ImportError(f"a module that imports opdialect.runtime.{name} {GENERATE_AGAIN}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
