"""Python expressions as text, with no more brackets than they need."""

from enum import IntEnum
from typing import NamedTuple


class Binding(IntEnum):
    """How tightly an expression holds together, loosest first."""

    CONDITIONAL = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    ATOM = 7


_BINDINGS = {
    "or": Binding.OR,
    "and": Binding.AND,
    **dict.fromkeys(("+", "-"), Binding.SUM),
    **dict.fromkeys(("*", "/", "//", "%"), Binding.PRODUCT),
}


_OPPOSITES = {"==": "!=", "!=": "==", "in": "not in", "is": "is not"}
"""No order is here: with NaN, `not a < b` differs from `a >= b`."""


class Code(NamedTuple):
    """A Python expression."""

    text: str
    binding: Binding = Binding.ATOM
    can_fail: bool = False
    opposite: str | None = None
    """For a comparison, the one that holds whenever it does not."""

    def negated(self) -> "Code":
        if self.opposite:
            return self._replace(text=self.opposite, opposite=self.text)
        return Code(f"not {self.within(Binding.SUM)}", Binding.NOT, self.can_fail)

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __str__(self) -> str:
        return self.text


def infix(left: Code, symbol: str, right: Code) -> Code:
    binding = _BINDINGS.get(symbol, Binding.COMPARISON)
    # Comparisons would chain, so neither of their sides may be one.
    left_text = left.within(binding + 1 if binding is Binding.COMPARISON else binding)
    right_text = right.within(binding + 1)
    opposite = f"{left_text} {_OPPOSITES[symbol]} {right_text}" if symbol in _OPPOSITES else None
    return Code(f"{left_text} {symbol} {right_text}", binding, opposite=opposite)


def conditional(condition: Code, then: Code, otherwise: Code) -> Code:
    if otherwise.text == "False":
        return infix(condition, "and", then)
    if then.text == "True":
        return infix(condition, "or", otherwise)
    text = f"{then.within(Binding.OR)} if {condition.within(Binding.OR)} else {otherwise}"
    return Code(text, Binding.CONDITIONAL)
