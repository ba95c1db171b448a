"""Writes a specialised region into a program.

Each `opdef.apply` becomes a use of its operator. The shape operations that it needs go into one
`shapecalc.calc` before it, or into its attributes where they have folded to constants.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import NoneType, UnrankedTensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import LITERAL_TYPES, TENSOR
from opdialect.model.spec import TensorSpec
from opdialect.operators.tensor_types import spec_of, type_of
from opdialect.rules import arithmetic
from opdialect.rules.constants import constant_op
from opdialect.rules.residual import CannotSpecialize, holds_tensors
from opdialect.rules.specializer import free_values
from opdialect.transforms.infer_shapes.lattice import join
from opdialect.transforms.staging.arguments import Source
from opdialect.transforms.staging.building import UseBuilder, needed_schema
from opdialect.transforms.staging.numbers import Numbers, keep_exact_or_refuse, with_numbers
from opdialect.transforms.staging.specializer import ResultTypes

_CONSTANTS = arith.ConstantOp | values.ConstantOp
_ANY_TENSOR = UnrankedTensorType(NoneType())
_UNKNOWN_TENSORS = "only a run tells which tensors it passes on"


class Template(NamedTuple):
    """A region with only operators, and sizes that a run must tell, left in it."""

    region: Region
    sources: Sequence[Source]
    """Where its first arguments come from."""
    result_types: ResultTypes


def write_template(
    build: UseBuilder,
    template: Template,
    subject: str,
    operands: Sequence[SSAValue],
    further: Sequence[SSAValue | None] = (),
) -> list[SSAValue]:
    """Returns what the template yields. `subject` goes in front of its checks' messages.

    `operands` are those of the use. `further` has the region's other arguments, or None for one
    that it does not use.
    """
    numbers: Numbers = {}
    arguments: list[SSAValue] = []
    for source, parameter in zip(template.sources, template.region.block.args, strict=False):
        tensor = operand = operands[source.operand]
        if source.promoted is not None and not _is_only_measured(parameter):
            if spec_of(operand.type):
                tensor = build.as_dtype(operand, source.promoted)
            else:
                type = type_of(TensorSpec.trusted((), source.promoted))
                tensor = build.use("ms.fill_scalar", type, (), operand, source.promoted)
                numbers[tensor] = operand
        arguments.append(tensor)
    writer = _Writer(build, template, subject, [*arguments, *further], numbers)
    yielded = writer.write_block(template.region.block)
    for tensor, number in numbers.items():
        keep_exact_or_refuse(build, tensor, number, subject, is_yielded=tensor in yielded)
    return yielded


def _is_only_measured(tensor: SSAValue) -> bool:
    return all(isinstance(use.operation, values.ShapeOp) for use in tensor.uses)


class _Writer:
    def __init__(
        self,
        build: UseBuilder,
        template: Template,
        subject: str,
        arguments: Sequence[SSAValue | None],
        numbers: Numbers,
    ) -> None:
        self._build = build
        self._template = template
        self._subject = subject
        self._numbers = numbers
        self._placed: dict[SSAValue, Any] = dict(
            zip(template.region.block.args, arguments, strict=True)
        )
        """The program's value, or tuple of values, for some of the template's."""

    @cached_property
    def _order(self) -> dict[Operation, int]:
        return {op: at for at, op in enumerate(self._template.region.walk())}

    def write_block(self, block: Block) -> list[SSAValue]:
        *body, end = block.ops
        checks: list[Operation] = []
        for op in body:
            if isinstance(op, ApplyOp):
                self._apply(op, self._values(op.operands, checks))
            elif isinstance(op, scf.IfOp) and _moves_tensors(op):
                (condition,) = self._values(op.operands, checks)
                self._branch(op, self._as_operand(condition))
            elif any(isinstance(inner, regions.RequireOp) for inner in op.walk()):
                checks.append(op)
        return [*map(self._as_operand, self._values(end.operands, checks), end.operand_types)]

    def _as_operand(self, value: Any, type: Attribute | None = None) -> SSAValue:
        if isinstance(value, SSAValue):
            return value
        return self._build.add(constant_op(value, type or LITERAL_TYPES[value.__class__]))[0]

    def _apply(self, op: ApplyOp, given: list[Any]) -> None:
        schema = needed_schema(self._build.context, op.operator)
        for at, argument in enumerate(schema.definition.arguments):
            if argument.is_operand and isinstance(given[at], int | float):
                given[at] = self._as_operand(given[at])
        given = with_numbers(schema.definition, given, self._numbers)
        use = schema.build(given, result_types=self._template.result_types[op])
        self._build.add(use)
        self._placed.update(zip(op.results, schema.form.results_of(use), strict=True))

    def _branch(self, op: scf.IfOp, condition: SSAValue) -> None:
        outer, blocks, sides = self._build, (Block(), Block()), []
        for region, block in zip(op.regions, blocks, strict=True):
            self._build = outer.inside(block)
            sides.append(self.write_block(region.block))
        self._build = outer
        types = [
            join(_ANY_TENSOR, [first.type, second.type]) if type == TENSOR else type
            for type, first, second in zip(op.result_types, *sides, strict=True)
        ]
        for block, side in zip(blocks, sides, strict=True):
            inner = outer.inside(block)
            inner.add(scf.YieldOp(*map(inner.as_type, side, types)))
        results = outer.add(scf.IfOp(condition, types, Region(blocks[0]), Region(blocks[1])))
        self._placed.update(zip(op.results, results, strict=True))

    def _values(self, wanted: Sequence[SSAValue], checks: list[Operation]) -> list[Any]:
        """Each as a literal or in the program's values. The pending `checks` run first."""
        wanted = [*map(_without_some, wanted)]
        unknown = [value for value in dict.fromkeys(wanted) if self._needs_calculating(value)]
        computed = self._calculate(unknown, checks) if unknown or checks else {}
        checks.clear()
        return [computed[value] if value in computed else self._at_hand(value) for value in wanted]

    def _needs_calculating(self, value: SSAValue) -> bool:
        is_at_hand = value in self._placed or isinstance(value.owner, _CONSTANTS)
        return not is_at_hand and not holds_tensors(value.type)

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
        raise CannotSpecialize(_UNKNOWN_TENSORS)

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
        return dict(zip(wanted, self._build.add(calc), strict=True))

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
                raise CannotSpecialize(_UNKNOWN_TENSORS)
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
