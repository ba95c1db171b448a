"""Operands in custom forms that do not repeat their types."""

from xdsl.ir import SSAValue
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError


class SkippedDefinition(ParseError):
    """A value's definition could not be read, and the user has already been told why."""


def parse_defined_operand(parser: Parser, expected: str = "a value") -> SSAValue:
    """A value that is defined earlier in the text, so that its type is known."""
    operand = parser.parse_unresolved_operand(f"expected {expected}")
    values = parser.ssa_values.get(operand.operand_name)
    if values is None:
        parser.raise_error("SSA value used before assignment", operand.span)
    if not values:
        raise SkippedDefinition(operand.span, "this value's definition has a mistake")
    if operand.index >= len(values):
        message = f"%{operand.operand_name} has no result #{operand.index}"
        parser.raise_error(message, operand.span)
    return values[operand.index]
