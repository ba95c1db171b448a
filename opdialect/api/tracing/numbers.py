"""Puts traced numbers into a program, as a `shapecalc.calc` on the tensors that they came from."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Block, Operation, Region, SSAValue

from opdialect.api.tracing.values import TracedNumber
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import FLOAT, INT, ListType
from opdialect.shapes.arithmetic import ON_FLOATS, ON_INTS
from opdialect.shapes.constants import constant_op

_OPERATIONS = {INT: {**ON_INTS, "%": values.ModOp.on}, FLOAT: ON_FLOATS}


def calculation(numbers: TracedNumber | Sequence[Any]) -> regions.CalcOp:
    """Its one result is the number, or the list of them."""
    body = _Body()
    if isinstance(numbers, TracedNumber):
        result = body.number(numbers)
    else:
        elements = body.alike([*map(body.number, numbers)])
        result = body.add(values.ListOp.on(*elements, type=ListType(elements[0].type)))
    body.block.add_op(regions.YieldOp.of([result]))
    return regions.CalcOp.of([*body.arguments], [result.type], [Region(body.block)])


class _Body:
    def __init__(self) -> None:
        self.block = Block()
        self.arguments: dict[SSAValue, SSAValue] = {}
        self._made: dict[object, SSAValue] = {}

    def add(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def number(self, number: Any) -> SSAValue:
        if not isinstance(number, TracedNumber):
            is_float = isinstance(number, float)
            return self.add(constant_op(number, FLOAT if is_float else INT))
        if id(number) not in self._made:
            self._made[id(number)] = self._formula(number.function, *number.operands)
        return self._made[id(number)]

    def alike(self, numbers: list[SSAValue], as_floats: bool = False) -> list[SSAValue]:
        """As they are if all are ints, or else all as floats."""
        if not as_floats and all(number.type == INT for number in numbers):
            return numbers
        return [
            number if number.type == FLOAT else self.add(values.CastOp.on(number, type=FLOAT))
            for number in numbers
        ]

    def _formula(self, function: str, *operands: Any) -> SSAValue:
        if function == "value":
            return self._argument(operands[0])
        if function == "size":
            tensor, axis = operands
            if tensor.value not in self._made:
                self._made[tensor.value] = self.add(values.ShapeOp.on(self._argument(tensor.value)))
            return self.add(values.GetOp.on(self._made[tensor.value], self.number(axis)))
        left, right = self.alike([*map(self.number, operands)], as_floats=function == "/")
        return self.add(_OPERATIONS[left.type][function](left, right))

    def _argument(self, value: SSAValue) -> SSAValue:
        if value not in self.arguments:
            type = regions.type_inside(value.type)
            self.arguments[value] = self.block.insert_arg(type, len(self.arguments))
        return self.arguments[value]
