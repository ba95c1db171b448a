"""Writes a specialised gradient rule into a program.

Each `opdef.apply` becomes a use of its operator. The shape operations that it needs go into one
`shapecalc.calc` before it, or into its attributes where they have folded to constants.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import NoneType, UnrankedTensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from opdialect.dialects.opdef.gradient import ApplyOp
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import LITERAL_TYPES, TENSOR
from opdialect.rules import arithmetic
from opdialect.rules.constants import constant_op
from opdialect.rules.residual import CannotSpecialize, holds_tensors
from opdialect.rules.specializer import free_values
from opdialect.transforms.differentiate.building import build, needed_schema
from opdialect.transforms.differentiate.numbers import Numbers, with_numbers
from opdialect.transforms.differentiate.rules import Template
from opdialect.transforms.infer_shapes.lattice import join
from opdialect.transforms.programs import cast_op

_CONSTANTS = arith.ConstantOp | values.ConstantOp


class Outliner:
    def __init__(
        self, context: Context, block: Block, origin: Operation, subject: str, numbers: Numbers
    ) -> None:
        self._numbers = numbers
        self._context = context
        self._block = block
        self._origin = origin
        self._subject = subject
        self._placed: dict[SSAValue, Any] = {}
        """The program's value, or tuple of values, for some of the template's."""

    def write(self, template: Template, arguments: Sequence[SSAValue | None]) -> list[SSAValue]:
        self._template = template
        self._order = {op: at for at, op in enumerate(template.region.walk())}
        self._placed.update(zip(template.region.block.args, arguments, strict=True))
        return self._write_block(template.region.block)

    def _add(self, op: Operation) -> Sequence[SSAValue]:
        op.location = self._origin.location
        self._block.add_op(op)
        return op.results

    def _write_block(self, block: Block) -> list[SSAValue]:
        *body, end = block.ops
        checks: list[Operation] = []
        for op in body:
            if isinstance(op, ApplyOp):
                self._apply(op, self._values(op.operands, checks))
            elif isinstance(op, scf.IfOp) and _moves_tensors(op):
                self._branch(op, *map(self._as_operand, self._values(op.operands, checks)))
            elif any(isinstance(inner, regions.RequireOp) for inner in op.walk()):
                checks.append(op)
        return [*map(self._as_operand, self._values(end.operands, checks), end.operand_types)]

    def _as_operand(self, value: Any, type: Attribute | None = None) -> SSAValue:
        if isinstance(value, SSAValue):
            return value
        return self._add(constant_op(value, type or LITERAL_TYPES[value.__class__]))[0]

    def _apply(self, op: ApplyOp, given: list[Any]) -> None:
        schema = needed_schema(self._context, op.operator)
        for at, argument in enumerate(schema.definition.arguments):
            if argument.is_operand and isinstance(given[at], int | float):
                given[at] = self._as_operand(given[at])
        given = with_numbers(schema.definition, given, self._numbers)
        types = self._template.result_types[op]
        self._add(use := build(self._context, self._origin, op.operator, given, types))
        self._placed.update(zip(op.results, schema.form.results_of(use), strict=True))

    def _branch(self, op: scf.IfOp, condition: SSAValue) -> None:
        outer, blocks, yielded = self._block, (Block(), Block()), []
        for region, self._block in zip(op.regions, blocks, strict=True):
            yielded.append(self._write_block(region.block))
        anything = UnrankedTensorType(NoneType())
        types = [
            join(anything, [value.type for value in pair]) if result.type == TENSOR else result.type
            for result, *pair in zip(op.results, *yielded, strict=True)
        ]
        for self._block, side in zip(blocks, yielded, strict=True):
            pairs = zip(side, types, strict=True)
            self._add(
                scf.YieldOp(*(v if v.type == t else self._add(cast_op(v, t))[0] for v, t in pairs))
            )
        self._block = outer
        results = self._add(scf.IfOp(condition, types, Region(blocks[0]), Region(blocks[1])))
        self._placed.update(zip(op.results, results, strict=True))

    def _values(self, wanted: Sequence[SSAValue], checks: list[Operation]) -> list[Any]:
        """Each as a literal or in the program's values. The pending `checks` run first."""
        wanted = [*map(_without_some, wanted)]
        unknown = [
            value
            for value in dict.fromkeys(wanted)
            if not (
                value in self._placed
                or holds_tensors(value.type)
                or isinstance(value.owner, _CONSTANTS)
            )
        ]
        computed = self._calculate(unknown, checks) if unknown or checks else {}
        checks.clear()
        return [computed[value] if value in computed else self._at_hand(value) for value in wanted]

    def _at_hand(self, value: SSAValue) -> Any:
        if value in self._placed:
            return self._placed[value]
        match op := value.owner:
            case arith.ConstantOp():
                return arithmetic.constant(op)
            case values.ConstantOp():
                return op.value
            case values.SomeOp() | values.UnwrapOp():
                return self._at_hand(op.operands[0])
            case values.ListOp():
                return tuple(map(self._at_hand, op.operands))
            case values.GetOp() if isinstance(op.operands[1].owner, _CONSTANTS):
                return self._at_hand(op.operands[0])[self._at_hand(op.operands[1])]
        raise CannotSpecialize("only a run tells which tensors its rule passes on")

    def _calculate(
        self, wanted: list[SSAValue], checks: list[Operation]
    ) -> dict[SSAValue, SSAValue]:
        ops, inputs = self._slice(wanted, checks)
        body = Block(arg_types=[regions.type_inside(value.type) for value in inputs.values()])
        copies: dict[SSAValue, SSAValue] = dict(zip(inputs, body.args, strict=True))
        for value, copy in copies.items():
            copy.name_hint = value.name_hint
        body.add_ops(op.clone(copies) for op in sorted(ops, key=self._order.__getitem__))
        body.add_op(regions.YieldOp.of([copies[value] for value in wanted]))
        types = [value.type for value in wanted]
        calc = regions.CalcOp.of([*inputs.values()], types, [Region(body)], origin=self._subject)
        return dict(zip(wanted, self._add(calc), strict=True))

    def _slice(
        self, wanted: list[SSAValue], checks: list[Operation]
    ) -> tuple[set[Operation], dict[SSAValue, SSAValue]]:
        """The shape operations that `wanted` and `checks` need, and the values that they read."""
        ops, inputs = set(checks), {}
        pending = [*wanted, *(value for check in checks for value in free_values(check))]
        while pending:
            value = pending.pop()
            if value.type == TENSOR or isinstance(self._placed.get(value), SSAValue):
                with suppress(CannotSpecialize):
                    inputs[value] = self._at_hand(value)
                    continue
            if not isinstance(op := value.owner, Operation) or value in self._placed:
                raise CannotSpecialize("only a run tells which tensors its rule passes on")
            if op not in ops:
                ops.add(op)
                pending += free_values(op)
        return ops, inputs


def _without_some(value: SSAValue) -> SSAValue:
    return value.owner.operands[0] if isinstance(value.owner, values.SomeOp) else value


def _moves_tensors(op: scf.IfOp) -> bool:
    return any(map(holds_tensors, op.result_types)) or any(
        isinstance(each, ApplyOp) for each in op.walk()
    )
