"""What the shared computations are written with."""

from typing import Any, TypeAlias

from opdialect.libraries.ms.definitions import ms as _ms_library

ms = _ms_library.operators

Value: TypeAlias = Any
"""A tensor that operators and `+ - * /` apply to."""
Values: TypeAlias = tuple[Value, ...]
Ints: TypeAlias = tuple[int, ...]
