"""The one-line form of a `shapecalc.calc` whose region is plain arithmetic on sizes.

    %shape = shapecalc.calc {[dim(%x, 0) * dim(%x, 1), max(%n, 1), 64]}

It is only a spelling: it reads back as a region with one operation for each part.
"""

from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, TensorType, UnrankedTensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from opdialect.dialects.operands import parse_defined_operand
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import INT, SHAPE, TENSOR
from opdialect.model.dtypes import INT64_MAX, INT64_MIN

_SUM, _PRODUCT, _ATOM = range(3)
_INFIX: dict[type[Operation], tuple[str, int]] = {
    arith.AddiOp: ("+", _SUM),
    arith.SubiOp: ("-", _SUM),
    arith.MuliOp: ("*", _PRODUCT),
}
_CALLS: dict[type[Operation], str] = {
    arith.FloorDivSIOp: "floordiv",
    values.ModOp: "mod",
    arith.MinSIOp: "min",
    arith.MaxSIOp: "max",
}
_CALLED = {name: cls for cls, name in _CALLS.items()}
_MOST_PARTS = 100
"""A formula spells a shared part at each use, so a short region could be a very long line."""


class Formula(NamedTuple):
    parts: tuple[str | SSAValue, ...]
    """Text, and the operands of the calculation."""
    binding: int = _ATOM

    def within(self, binding: int) -> tuple[str | SSAValue, ...]:
        return self.parts if self.binding >= binding else ("(", *self.parts, ")")

    def print(self, printer: Printer) -> None:
        for part in (" {", *self.parts, "}"):
            if isinstance(part, str):
                printer.print_string(part)
            else:
                printer.print_ssa_value(part)


def formula_of(calc: Operation) -> Formula | None:
    """None unless the line would read back as the same calculation."""
    if len(calc.regions[0].blocks) != 1 or len(calc.results) != 1:
        return None
    block = calc.regions[0].block
    steps, end = [*block.ops][:-1], block.last_op
    if end is None or end.name != "shapecalc.yield" or len(block.args) != len(calc.operands):
        return None
    known: dict[SSAValue, Formula] = {}
    for inner, outer in zip(block.args, calc.operands, strict=True):
        if inner.type != _type_inside(outer.type) or inner.first_use is None:
            return None
        known[inner] = Formula((outer,))
    for op in steps:
        is_plain = len(op.results) == 1 and op.results[0].first_use and not op.attributes
        if not (is_plain and all(each in known for each in op.operands)):
            return None
        if (formula := _spelled(op, known)) is None or len(formula.parts) > _MOST_PARTS:
            return None
        known[op.results[0]] = formula
    if [*end.operand_types] != [*calc.result_types] or calc.results[0].type not in (INT, SHAPE):
        return None
    return known.get(end.operands[0])


def _type_inside(type: Attribute) -> Attribute | None:
    """None for an operand that a formula cannot take."""
    if isinstance(type, TensorType | UnrankedTensorType):
        return TENSOR
    return INT if type == INT else None


def _spelled(op: Operation, known: dict[SSAValue, Formula]) -> Formula | None:
    operands = [known[each] for each in op.operands]
    match op:
        case values.ShapeOp() if [*op.operand_types] == [TENSOR]:
            return _call("shape", operands)
        case values.ListOp() if all(type == INT for type in op.operand_types):
            return Formula(("[", *_separated(operands), "]"))
        case _ if op.results[0].type != INT:
            return None
        case arith.ConstantOp(value=IntegerAttr(value=number)):
            is_short = INT64_MIN < number.data < INT64_MAX
            return Formula((str(number.data),)) if is_short else None
        case values.GetOp() if isinstance(shape := op.operands[0].owner, values.ShapeOp):
            return _call("dim", [known[shape.operands[0]], *operands[1:]])
        case _ if type(op) in _CALLS:
            return _call(_CALLS[type(op)], operands)
        case arith.AddiOp() | arith.SubiOp() | arith.MuliOp() if not op.overflow_flags.data:
            symbol, binding = _INFIX[type(op)]
            left, right = operands[0].within(binding), operands[1].within(binding + 1)
            return Formula((*left, f" {symbol} ", *right), binding)
    return None


def _call(name: str, arguments: list[Formula]) -> Formula:
    return Formula((f"{name}(", *_separated(arguments), ")"))


def _separated(formulas: list[Formula]) -> list[str | SSAValue]:
    return [part for formula in formulas for part in (", ", *formula.parts)][1:]


class FormulaReader:
    """Builds the region as it reads. Equal parts become one operation."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._block = Block()
        self._made: dict[object, SSAValue] = {}
        self.operands: dict[SSAValue, SSAValue] = {}
        """Each with the argument that it is in the region."""

    def read(self) -> tuple[Region, SSAValue]:
        """The region, which does not end yet, and its result."""
        parser = self._parser
        sizes = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, self._size)
        if sizes is not None:
            result = self._add(None, lambda: values.ListOp.on(*sizes, type=SHAPE))
        elif parser.parse_optional_keyword("shape"):
            with parser.in_parens():
                result = self._shape()
        else:
            result = self._size()
        return Region(self._block), result

    def _size(self, binding: int = _SUM) -> SSAValue:
        if binding == _ATOM:
            return self._atom()
        left = self._size(binding + 1)
        while cls := self._infix(binding):
            left = self._apply(cls, left, self._size(binding + 1))
        return left

    def _infix(self, binding: int) -> type[Operation] | None:
        for cls, (symbol, its_binding) in _INFIX.items():
            if its_binding == binding and self._parser.parse_optional_characters(symbol):
                return cls
        return None

    def _atom(self) -> SSAValue:
        parser, start = self._parser, self._parser.pos
        if name := parser.parse_optional_identifier():
            if name != "dim" and name not in _CALLED:
                parser.raise_error(f"a formula calls dim, {', '.join(_CALLED)}; not {name}", start)
            with parser.in_parens():
                left = self._shape() if name == "dim" else self._size()
                parser.parse_punctuation(",")
                return self._apply(_CALLED.get(name, values.GetOp), left, self._size())
        if parser.parse_optional_punctuation("("):
            inner = self._size()
            parser.parse_punctuation(")")
            return inner
        if (number := parser.parse_optional_integer(allow_boolean=False)) is None:
            return self._operand(INT, "a size of type i64")
        if not INT64_MIN <= number <= INT64_MAX:
            parser.raise_error("this number does not fit in 64 bits", start)
        return self._add(number, lambda: arith.ConstantOp(IntegerAttr(number, 64)))

    def _shape(self) -> SSAValue:
        return self._apply(values.ShapeOp, self._operand(TENSOR, "a tensor"))

    def _operand(self, type: Attribute, noun: str) -> SSAValue:
        start, outer = self._parser.pos, parse_defined_operand(self._parser, noun)
        if _type_inside(outer.type) != type:
            self._parser.raise_error(f"expected {noun}, but this is {outer.type}", start)
        if outer not in self.operands:
            self.operands[outer] = self._block.insert_arg(type, len(self.operands))
        return self.operands[outer]

    def _apply(self, cls: type[Operation], *operands: SSAValue) -> SSAValue:
        build: Callable[..., Operation] = getattr(cls, "on", cls)
        return self._add((cls, *operands), lambda: build(*operands))

    def _add(self, key: object, build: Callable[[], Operation]) -> SSAValue:
        if key not in self._made:
            self._block.add_op(op := build())
            self._made[key] = op.results[0]
        return self._made[key]
