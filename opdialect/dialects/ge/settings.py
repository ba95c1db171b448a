"""A GE attribute's value, together with the GE type that holds it."""

import math
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

from opdialect.dialects.ge.constants import Constant
from opdialect.dialects.ge.types import DATA_TYPES, DataType
from opdialect.model.dtypes import INT64_MAX, INT64_MIN
from opdialect.model.errors import OperatorError, suggest
from opdialect.model.scalars import nearest_float32

_ELEMENTS: dict[str, type] = {
    "Bool": bool,
    "Int": int,
    "Float": float,
    "String": str,
    "Type": DataType,
    "Tensor": Constant,
}
_ELEMENT_NAMES = {element: name for name, element in _ELEMENTS.items()}

SETTING_TYPES = (*_ELEMENTS, *(f"List{name}" for name in _ELEMENTS if name != "Tensor"))
SETTING_TYPES += ("ListListInt",)


class Setting(NamedTuple):
    type: str
    value: Any


def refusal(expected: str, value: object) -> OperatorError:
    return OperatorError(f"expected {expected}, got {reprlib.repr(value)}")


def setting(value: Any, type_name: str | None = None) -> Setting:
    """Checks `value` against the type, which by default follows from the value."""
    type_name = type_name or _type_of(value)
    if type_name not in SETTING_TYPES:
        raise OperatorError(f"GE has no attribute of type {type_name}")
    return Setting(type_name, _checked(value, type_name))


def map_elements(change: Callable[[Any], Any], value: Any) -> Any:
    """Changes a value, or each element of a list."""
    return tuple(map(change, value)) if type(value) is tuple else change(value)


def data_type(name: Any) -> DataType:
    if name not in DATA_TYPES:
        raise OperatorError(f"GE has no dtype {name!r}{suggest(str(name), DATA_TYPES)}")
    return DATA_TYPES[name]


def float32(value: Any) -> float:
    """Rounds, but never to infinity or to zero."""
    if not isinstance(value, float):
        raise refusal("a float", value)
    rounded = nearest_float32(float(value))
    if math.isinf(rounded) != math.isinf(value) or bool(rounded) != bool(value):
        raise OperatorError(f"{value} is outside the range of float32")
    return rounded


def _type_of(value: Any) -> str:
    if type(value) is tuple:
        return "List" + (_type_of(value[0]) if value else "Int")
    if type(value) not in _ELEMENT_NAMES:
        raise refusal("a value that an attribute can hold", value)
    return _ELEMENT_NAMES[type(value)]


def _checked(value: Any, type_name: str) -> Any:
    if type_name.startswith("List"):
        if type(value) is not tuple:
            raise refusal(f"a {type_name}", value)
        return tuple([_checked(element, type_name[4:]) for element in value])
    if type(value) is not _ELEMENTS[type_name]:
        raise refusal(f"a value of type {type_name}", value)
    if type_name == "Int" and not INT64_MIN <= value <= INT64_MAX:
        raise OperatorError(f"{value} is outside the range of int64")
    return float32(value) if type_name == "Float" else value
