"""The attributes that seldom repeat: a number, and a list of ints. Read and spelled directly."""

import re
import struct

from xdsl.dialects.builtin import (
    BytesAttr,
    DenseArrayBase,
    FloatAttr,
    FloatData,
    IntAttr,
    IntegerAttr,
    f32,
    f64,
    i64,
)
from xdsl.ir import Attribute

from opdialect.dialects.valid_attributes import unchecked_attribute, unchecked_data

_INT = r"-?[0-9]{1,18}"
_FLOAT = r"-?[0-9]{1,30}\.[0-9]*+(?:e[+-][0-9][0-9])?"
_INTS_START = "array<i64: "
NUMBERS = (
    rf"(?:{_INT}(?: : i64)?|{_FLOAT}(?: : f(?:32|64))?|{_INTS_START}{_INT}(?:, {_INT})*+>)"
    r"(?=[,}\]])"
)
"""The spellings that `read_numbers` takes."""

match_numbers = re.compile(NUMBERS).match


def is_list(spelling: str) -> bool:
    return spelling[0] == "a"


def read_numbers(spelling: str) -> Attribute:
    if is_list(spelling):
        elements = spelling[len(_INTS_START) : -1].split(", ")
        data = unchecked_data(BytesAttr, struct.pack(f"<{len(elements)}q", *map(int, elements)))
        return unchecked_attribute(DenseArrayBase, elt_type=i64, data=data)
    digits, _, type = spelling.partition(" : ")
    if "." not in digits:
        value = unchecked_data(IntAttr, int(digits))
        return unchecked_attribute(IntegerAttr, value=value, type=i64)
    if type == "f32":
        return FloatAttr(float(digits), f32)
    return unchecked_attribute(FloatAttr, value=unchecked_data(FloatData, float(digits)), type=f64)


def spell_numbers(attribute: Attribute) -> str | None:
    """As xDSL prints it. None for what is left to xDSL."""
    if type(attribute) is IntegerAttr and attribute.type is i64:
        return f"{attribute.value.data} : i64"
    if type(attribute) is DenseArrayBase and attribute.elt_type is i64 and attribute.data.data:
        return f"{_INTS_START}{', '.join(map(str, memoryview(attribute.data.data).cast('q')))}>"
    if type(attribute) is FloatAttr and attribute.type is f64:
        value = attribute.value.data
        text = f"{value:.5e}".replace("e", "0e")
        if float(text) != value:
            text = f"{value:.17g}"
        return f"{text} : f64" if "." in text else None
    return None
