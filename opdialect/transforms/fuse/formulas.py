"""The numbers and shapes that a program computes, in a form that tells when two are equal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Operation, OpResult, SSAValue

from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.regions import CalcOp, argument_names
from opdialect.dialects.shapecalc.types import INT
from opdialect.model.errors import OperatorError
from opdialect.model.sizes import Size
from opdialect.operators import attributes
from opdialect.operators.partial_values import value_of_type
from opdialect.operators.tensor_types import scalar_class
from opdialect.rules.analysis import Origins
from opdialect.rules.interpreter import Interpreter
from opdialect.transforms.programs import Program

_SYMBOLS = {
    "arith.addf": "+",
    "arith.subf": "-",
    "arith.mulf": "*",
    "arith.divf": "/",
    "math.powf": "**",
    "shapecalc.pow": "**",
}
_DEEPEST = 32
"""A longer chain of arithmetic is equal only to itself."""


@dataclass(frozen=True)
class Formula:
    """Float arithmetic that only a run can do. An operand is what `Formulas.of` returns."""

    symbol: str
    left: Any
    right: Any

    def __repr__(self) -> str:
        return f"({text_of(self.left)} {self.symbol} {text_of(self.right)})"


class ProgramWithStableUnknowns(Program):
    """An unknown size of a value is the same unknown each time that it is asked for."""

    def value_of(self, value: SSAValue) -> Any:
        if value not in self.scalars:
            self.scalars[value] = value_of_type(value)
        return self.scalars[value]


class Formulas:
    def __init__(self, program: Program) -> None:
        self._program = program

    def of(self, value: SSAValue, depth: int = 0) -> Any:
        """A literal, a `Size`, a tuple of those or a `Formula`. Failing that, an SSA value."""
        if isinstance(constant := value.owner, arith.ConstantOp) and scalar_class(value.type):
            return attributes.value_of(constant.value)
        self._program.evaluate_definitions([value])
        known = self._program.value_of(value)
        if _is_exact(known):
            return known
        if not isinstance(value, OpResult) or depth > _DEEPEST:
            return value
        if isinstance(value.op, CalcOp):
            return self._of_calculation(value.op, value, depth)
        operands = (self.of(operand, depth + 1) for operand in value.op.operands)
        return _applied(value, operands)

    def _of_calculation(self, calc: CalcOp, result: OpResult, depth: int) -> Any:
        try:
            region = self._program.functors.region_of(calc)
            interpreter = Interpreter(Origins(region, argument_names(region)))
            interpreter.run(region.block, [*map(self._program.value_of, calc.operands)])
        except OperatorError:
            return result
        outside: Mapping[SSAValue, SSAValue] = dict(
            zip(region.block.args, calc.operands, strict=True)
        )

        def inner(value: SSAValue, depth: int) -> Any:
            if _is_exact(interpreter.values[value]):
                return interpreter.values[value]
            if value in outside:
                return self.of(outside[value], depth + 1)
            assert isinstance(value, OpResult)
            if depth > _DEEPEST:
                return value
            return _applied(value, (inner(each, depth + 1) for each in value.op.operands))

        assert region.block.last_op is not None
        formula = inner(region.block.last_op.operands[result.index], depth)
        # A functor's region serves many calls, so its values do not tell them apart.
        is_inside = any(region.is_ancestor(each.owner) for each in unknowns_in(formula))
        return result if is_inside else formula


def _is_exact(known: Any) -> bool:
    if isinstance(known, tuple):
        return all(map(_is_exact, known))
    return known is None or isinstance(known, int | float | str | Size)


def _keeps_value(op: Operation) -> bool:
    if isinstance(op, values.CastOp):
        return op.results[0].type != INT
    return isinstance(op, arith.ExtFOp | arith.ExtSIOp | values.SomeOp)


def _applied(result: OpResult, operands: Iterator[Any]) -> Any:
    """The formula of `result`. Those of its operation's operands are worked out on demand."""
    if _keeps_value(result.op):
        return next(operands)
    symbol = _SYMBOLS.get(result.op.name)
    if symbol is None or str(result.type) != "f64":
        return result
    left, right = operands
    if symbol == "*" and 1 in (left, right):
        return right if left == 1 else left
    if symbol in ("+", "*"):
        left, right = sorted((left, right), key=text_of)
    return Formula(symbol, left, right)


def leaves_of(formula: Any) -> Iterator[Any]:
    if isinstance(formula, Formula):
        formula = (formula.left, formula.right)
    if not isinstance(formula, tuple):
        yield formula
        return
    for member in formula:
        yield from leaves_of(member)


def unknowns_in(formula: Any) -> Iterator[SSAValue]:
    return (leaf for leaf in leaves_of(formula) if isinstance(leaf, SSAValue))


def text_of(formula: Any) -> str:
    if isinstance(formula, SSAValue):
        return f"%{formula.name_hint}" if formula.name_hint else "a computed value"
    return repr(formula)
