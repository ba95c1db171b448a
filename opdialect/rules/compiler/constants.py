"""Python objects from an author's file, as the plain values that definitions and rules hold."""

import sys
from enum import Enum
from typing import Any


def plain(value: Any) -> Any:
    """A member of an enum is its string, a NumPy scalar its number and a NumPy dtype its name."""
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str | int) else value
    # An author who has such a value has imported NumPy, and no other should pay for that.
    if (numpy := sys.modules.get("numpy")) is None:
        return value
    if isinstance(value, numpy.generic):
        return value.item()
    is_scalar_type = isinstance(value, type) and issubclass(value, numpy.generic)
    if isinstance(value, numpy.dtype) or (is_scalar_type and not value.__subclasses__()):
        return numpy.dtype(value).name
    return value
