"""The one table of argument kinds.

Some kinds only narrow another: an unsigned is an int, and an enum is a string. Whatever spells or
stores a value looks at `kind.base`, so a new kind of that sort needs only its row here.
"""

from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    TENSOR = "tensor"
    VALUE = "value"
    """An operand or result of a type that only IRDL constrains."""
    BOOL = "bool"
    INT = "int"
    UNSIGNED = "unsigned"
    FLOAT = "float"
    NUMBER = "number"
    STRING = "string"
    ENUM = "enum"
    DTYPE = "dtype"
    ANY = "any"

    @property
    def base(self) -> "Kind":
        """The kind that it narrows, or else itself."""
        return KINDS[self].narrows or self

    @property
    def python_types(self) -> tuple[type, ...]:
        """What a converted value is. Empty where the kind is no scalar."""
        return KINDS[self.base].python_types

    @property
    def lowest(self) -> int | None:
        """The least value of a kind that narrows int."""
        return KINDS[self].lowest


class KindFacts(NamedTuple):
    noun: str
    """What messages call a value of it."""
    python_types: tuple[type, ...] = ()
    narrows: Kind | None = None
    lowest: int | None = None


KINDS: dict[str, KindFacts] = {
    Kind.TENSOR: KindFacts("a tensor"),
    Kind.VALUE: KindFacts("a value"),
    Kind.BOOL: KindFacts("a bool", (bool,)),
    Kind.INT: KindFacts("an int", (int,)),
    Kind.UNSIGNED: KindFacts("an int of 0 or more", narrows=Kind.INT, lowest=0),
    Kind.FLOAT: KindFacts("a float", (float,)),
    Kind.NUMBER: KindFacts("a number", (bool, int, float)),
    Kind.STRING: KindFacts("a string", (str,)),
    Kind.ENUM: KindFacts("a string", narrows=Kind.STRING),
    Kind.DTYPE: KindFacts("a dtype", narrows=Kind.STRING),
    Kind.ANY: KindFacts("anything"),
}

INT_KINDS = frozenset(kind.value for kind in Kind if kind.base is Kind.INT)
NUMBER_KINDS = INT_KINDS | {Kind.BOOL.value, Kind.FLOAT.value, Kind.NUMBER.value}
"""As casts, these are the forms of number that a caller may give for a tensor or a list."""
