"""What an `irdl.operation` declares, and the definition that it is when it stands alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr, TensorType, UnrankedTensorType
from xdsl.dialects.irdl import irdl
from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.diagnostics.locations import location_of
from opdialect.model.definition import ABSENT, Argument, Definition, Port, Result
from opdialect.model.errors import counted
from opdialect.model.kinds import Kind
from opdialect.operators.attributes import value_of
from opdialect.operators.irdl.constraints import Assignment, listed_options, mismatch
from opdialect.operators.irdl.implied import RANKED, UNRANKED, Alternative, alternatives_of

_BASE_KINDS = {
    "#builtin.integer": Kind.INT,
    "#builtin.float": Kind.FLOAT,
    "#builtin.string": Kind.STRING,
}
_TENSOR_BASES = (StringAttr(RANKED), StringAttr(UNRANKED))
_VALUE_KINDS = {bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT}


class Slot(NamedTuple):
    name: str
    constraint: SSAValue
    variadicity: str = "single"


class Signature:
    def __init__(self, op: irdl.OperationOp) -> None:
        self.op = op

    @cached_property
    def operands(self) -> list[Slot]:
        return self._ports(irdl.OperandsOp)

    @cached_property
    def results(self) -> list[Slot]:
        return self._ports(irdl.ResultsOp)

    @cached_property
    def attributes(self) -> list[Slot]:
        groups = (op for op in self.op.body.ops if isinstance(op, irdl.AttributesOp))
        return [
            s for op in groups for s in map(Slot, _texts(op.attribute_value_names), op.operands)
        ]

    @cached_property
    def regions(self) -> list[Slot]:
        groups = (op for op in self.op.body.ops if isinstance(op, irdl.RegionsOp))
        return [slot for op in groups for slot in map(Slot, _texts(op.names), op.args)]

    def follows_from(self, definition: Definition) -> bool:
        """Whether it constrains nothing that `definition` does not, as when it was generated."""
        attributes = {argument.name: argument for argument in definition.attributes}
        pairs = (
            *zip(self.operands, definition.operands, strict=False),
            *zip(self.results, definition.results, strict=False),
            *((slot, attributes[slot.name]) for slot in self.attributes if slot.name in attributes),
        )
        regions = (slot.constraint.owner for slot in self.regions)
        return all(
            _alternatives(slot.constraint) in ((), alternatives_of(port)) for slot, port in pairs
        ) and not any(isinstance(op, Operation) and op.properties for op in regions)

    def _ports(self, group: type[irdl.OperandsOp | irdl.ResultsOp]) -> list[Slot]:
        slots: list[Slot] = []
        for op in self.op.body.ops:
            if isinstance(op, group):
                kinds = (kind.data.value for kind in op.variadicity.value)
                slots += map(Slot, _texts(op.names), op.args, kinds)
        return slots

    def plain_definition(self, dialect: str) -> Definition:
        operands = _renamed([*map(_operand, self.operands)], self.attributes)
        return Definition(
            dialect,
            self.op.sym_name.data,
            symbol=self.op.sym_name.data,
            arguments=(*operands, *map(_attribute, self.attributes)),
            results=tuple(Result(slot.name, *_port_form(slot)) for slot in self.results),
            regions=tuple(Port(slot.name, Kind.ANY) for slot in self.regions),
            location=location_of(self.op),
        )

    def disagreements(self, definition: Definition) -> Iterator[str]:
        """Where an `opdef.operator` says something else than this signature."""
        for role, slots, ports in (
            ("operand", self.operands, definition.operands),
            ("result", self.results, definition.results),
            ("region", self.regions, definition.regions),
        ):
            if len(slots) != len(ports):
                yield f"has {counted(len(ports), role)}, but its irdl.operation has {len(slots)}"
                continue
            for slot, port in zip(slots, ports, strict=True):
                if slot.variadicity != port.variadicity:
                    ours, theirs = port.variadicity, slot.variadicity
                    yield f"has {role} '{port.name}' {ours}, but IRDL has it {theirs}"
        names = {argument.name for argument in definition.attributes}
        for slot in self.attributes:
            if slot.name not in names:
                yield f"lacks the attribute '{slot.name}' of its irdl.operation"

    def mismatches(
        self,
        op: Operation,
        operands: Sequence[Sequence[SSAValue]],
        results: Sequence[Sequence[SSAValue]],
        plain: bool,
    ) -> Iterator[str]:
        """Beside an `opdef`, attributes may be absent, and a tensor list's members may differ."""
        assigned: Assignment = {}
        for slot in self.attributes:
            if (attribute := op.attributes.get(slot.name)) is not None:
                if problem := mismatch(slot.constraint, attribute, assigned):
                    yield f"attribute '{slot.name}': {problem}"
            elif plain:
                yield f"attribute '{slot.name}' is expected but not provided"
        for role, slots, groups in (
            ("operand", self.operands, operands),
            ("result", self.results, results),
        ):
            for slot, group in zip(slots, groups, strict=False):
                may_differ = slot.variadicity == "variadic" and not plain
                for value in group:
                    if problem := mismatch(
                        slot.constraint, value.type, dict(assigned) if may_differ else assigned
                    ):
                        yield f"{role} '{slot.name}': {problem}"
        if len(op.regions) == len(self.regions):
            for slot, region in zip(self.regions, op.regions, strict=True):
                arguments = region.first_block.arg_types if region.first_block else ()
                if problem := _region_mismatch(slot, len(region.blocks), arguments, assigned):
                    yield f"region '{slot.name}': {problem}"


def _alternatives(constraint: SSAValue) -> tuple[Alternative, ...] | None:
    """None if it is more than a choice among them, or if another constraint shares it."""
    match op := constraint.owner:
        case _ if not constraint.has_one_use():
            return None
        case irdl.AnyOp():
            return ()
        case irdl.BaseOp() if op.base_name is not None:
            return (op.base_name.data,)
        case irdl.IsOp():
            return (op.expected,)
        case irdl.AnyOfOp():
            members = [_alternatives(each) or () for each in op.args]
            return tuple(one for each in members for one in each) if all(members) else None
    return None


def _region_mismatch(
    slot: Slot, blocks: int, arguments: Sequence[Attribute], assigned: Assignment
) -> str | None:
    op = slot.constraint.owner
    if not isinstance(op, irdl.RegionOp):
        return None
    if op.number_of_blocks is not None and (expected := op.number_of_blocks.value.data) != blocks:
        return f"expected {counted(expected, 'block')} but got {blocks}"
    if op.constrained_arguments is None:
        return None
    if len(op.operands) != len(arguments):
        return f"expected {counted(len(op.operands), 'argument')} but got {len(arguments)}"
    pairs = zip(op.operands, arguments, strict=True)
    return next(filter(None, (mismatch(*pair, assigned) for pair in pairs)), None)


def _texts(names: Iterable[StringAttr]) -> Iterator[str]:
    return (name.data for name in names)


def _renamed(operands: list[Argument], attributes: list[Slot]) -> Iterator[Argument]:
    """IRDL lets an operand share an attribute's name, but a call cannot tell them apart."""
    taken = {operand.name for operand in operands}
    clashing = {slot.name for slot in attributes}
    for operand in operands:
        name = operand.name
        while name in clashing or (name != operand.name and name in taken):
            name += "_"
        spelling = operand.name if name != operand.name else None
        yield replace(operand, name=name, spelling=spelling)


def _operand(slot: Slot) -> Argument:
    """A stub's caller may leave out what a use may leave out."""
    default = {"optional": None, "variadic": ()}.get(slot.variadicity, ABSENT)
    return Argument(slot.name, *_port_form(slot), default=default)


def _port_form(slot: Slot) -> tuple[Kind, int, bool]:
    kind = Kind.TENSOR if _admits_tensors(slot.constraint, set()) else Kind.VALUE
    return kind, int(slot.variadicity == "variadic"), slot.variadicity == "optional"


def _admits_tensors(constraint: SSAValue, seen: set[SSAValue]) -> bool:
    if constraint in seen:
        return False
    seen.add(constraint)
    match op := constraint.owner:
        case irdl.IsOp():
            return isinstance(op.expected, TensorType | UnrankedTensorType)
        case irdl.BaseOp():
            return op.base_name in _TENSOR_BASES
        case irdl.AnyOfOp() | irdl.AllOfOp():
            return any(_admits_tensors(argument, seen) for argument in op.args)
    return isinstance(op, irdl.AnyOp)


def _attribute(slot: Slot) -> Argument:
    op = slot.constraint.owner
    if isinstance(op, irdl.BaseOp) and op.base_name is not None:
        return Argument(slot.name, _BASE_KINDS.get(op.base_name.data, Kind.ANY))
    options = listed_options(slot.constraint) or []
    if options and all(isinstance(option, StringAttr) for option in options):
        return Argument(slot.name, Kind.ENUM, choices=tuple(map(value_of, options)))
    kinds = {_VALUE_KINDS.get(type(value_of(option)), Kind.ANY) for option in options}
    return Argument(slot.name, kinds.pop() if len(kinds) == 1 else Kind.ANY)
