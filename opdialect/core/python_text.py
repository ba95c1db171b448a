"""Names and literals in Python source."""

import math
from collections.abc import Sequence

from opdialect.core.definition import Value


def python_literal(value: Value) -> str:
    match value:
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case tuple():
            return python_tuple([python_literal(element) for element in value])
        case _:
            return repr(value)


def python_tuple(elements: Sequence[str]) -> str:
    return f"({', '.join(elements)}{',' * (len(elements) == 1)})"
