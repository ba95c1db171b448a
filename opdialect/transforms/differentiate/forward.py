"""A copy of a function in which no value changes: the part that the backward sweep reads.

Calls are inlined and loops of a known length unrolled. An operator that writes in place writes a
copy instead, which later uses then see. That is exact unless the tensor has another alias that is
used after the write, which is an error.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import (
    IndexType,
    IntegerAttr,
    IntegerType,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from opdialect.diagnostics import DiagnosticError, Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.traits import holds_program
from opdialect.model.limits import INLINED_OPERATIONS, REGION_NESTING, UNROLLED_TURNS
from opdialect.operators.aliasing import passed_on, viewed_operands, written_operands
from opdialect.operators.analysis.size_names import bears_callees_names, names_inside
from opdialect.operators.operations import is_tensor_cast
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import spec_of
from opdialect.transforms.differentiate.building import build, members, widened
from opdialect.transforms.differentiate.inlined_names import InlinedNames
from opdialect.transforms.infer_shapes.lattice import meet, nameless
from opdialect.transforms.programs import Program, cast_op, terminator

Copies = dict[SSAValue, SSAValue]
Task = Iterator["Task"]
"""Yields the tasks that must finish before it goes on, since calls can nest past Python's stack."""


class Forward:
    def __init__(
        self, program: Program, functions: Mapping[str, func.FuncOp], function: func.FuncOp
    ) -> None:
        self.program = program
        self.external: dict[func.FuncOp, None] = {}
        """The functions without a body that it calls."""
        self.copies_for_writes: dict[Operation, Operation] = {}
        """Each `ms.clone` that stands in for a written tensor, with the operation writing it."""
        self.block = self._block = Block()
        self._functions = functions
        self._running = {function}
        self._room, self._depth = INLINED_OPERATIONS, 0
        self._aliases: dict[SSAValue, list[SSAValue]] = {}
        self._uncast: Copies = {}
        self._rewritten: Copies = {}
        self._stale: dict[SSAValue, Operation] = {}
        self._names = InlinedNames(names_inside(function))
        tasks = [self._copy_whole(self._body(function, function), self.block, {})]
        while tasks:
            if (inner := next(tasks[-1], None)) is None:
                tasks.pop()
            else:
                tasks.append(inner)

    def _body(self, function: func.FuncOp, op: Operation) -> Block:
        if len(function.body.blocks) != 1:
            _refuse(
                op, f"'@{function.sym_name.data}' needs a body of one block to be differentiated"
            )
        return function.body.block

    def _read(self, values: Sequence[SSAValue], copies: Copies, user: Operation) -> list[SSAValue]:
        for value in values:
            while copies[value] in self._rewritten:
                copies[value] = self._rewritten[copies[value]]
            if (write := self._stale.get(copies[value])) is not None:
                message = (
                    "cannot differentiate this use of a tensor that was written through an alias"
                )
                _refuse(
                    user, message, write, "the write is here; write the tensor itself, or a clone"
                )
        return [copies[value] for value in values]

    def _copy_whole(self, source: Block, target: Block, copies: Copies) -> Task:
        for argument in source.args:
            copies[argument] = target.insert_arg(
                self._names.translated(argument.type), argument.index
            )
            copies[argument].name_hint = argument.name_hint
        outer, self._block = self._block, target
        yield self._copy(source.first_op, None, copies)
        self._block = outer

    def _inline(self, source: Block, arguments: list[SSAValue], copies: Copies) -> Task:
        """Leaves what the block gives in `arguments`."""
        end = terminator(source)
        copies.update(zip(source.args, arguments, strict=True))
        yield self._copy(source.first_op, end, copies)
        arguments[:] = self._read(end.operands, copies, end)

    def _copy(self, op: Operation | None, end: Operation | None, copies: Copies) -> Task:
        while op is not None and op is not end:
            self._spend(op)
            operands = self._read(op.operands, copies, op)
            if isinstance(op, func.CallOp) and self._callee(op).body.blocks:
                yield self._call(op, operands, copies)
            elif isinstance(op, func.CallOp):
                self._call_external(op, operands, copies)
            elif is_tensor_cast(op) and bears_callees_names(op.results[0]):
                type = meet(nameless(op.results[0].type), operands[0].type)
                copies[op.results[0]] = self._as_type(operands[0], type, op)
            elif isinstance(op, scf.ForOp) and (indices := _indices(operands[:3])) is not None:
                yield self._unroll(op, indices, operands[3:], copies)
            elif holds_program(op):
                yield self._copy_regions(op, copies)
            else:
                self._copy_plain(op, copies)
            op = op.next_op

    def _spend(self, op: Operation) -> None:
        self._room -= 1
        if self._room < 0:
            _refuse(
                op,
                f"once inlined and unrolled there are over {INLINED_OPERATIONS:,} operations",
            )

    def _callee(self, call: func.CallOp) -> func.FuncOp:
        return self._functions[call.callee.root_reference.data]

    def _call(self, call: func.CallOp, values: list[SSAValue], copies: Copies) -> Task:
        if (callee := self._callee(call)) in self._running:
            _refuse(call, f"cannot differentiate the recursive call of '@{callee.sym_name.data}'")
        self._running.add(callee)
        body = self._body(callee, call)
        with self._names.of_callee(body.arg_types, [value.type for value in values]):
            parameters = map(self._names.translated, body.arg_types)
            values = [self._as_type(*pair, call) for pair in zip(values, parameters, strict=True)]
            yield self._inline(body, values, {})
        self._running.remove(callee)
        self._receive(call, values, copies)

    def _call_external(self, call: func.CallOp, values: list[SSAValue], copies: Copies) -> None:
        self.external[self._callee(call)] = None
        arguments = zip(values, call.operand_types, strict=True)
        operands = [self._as_type(value, type, call) for value, type in arguments]
        copy = call.clone(dict(zip(call.operands, operands, strict=True)))
        self._block.add_op(copy)
        self._receive(call, copy.results, copies)

    def _receive(self, call: func.CallOp, values: Sequence[SSAValue], copies: Copies) -> None:
        for result, value in zip(call.results, values, strict=True):
            if not bears_callees_names(result):
                value = self._as_type(value, self._names.translated(result.type), call)
            copies[result] = value

    def _as_type(self, value: SSAValue, type: Attribute, origin: Operation) -> SSAValue:
        if value.type == type:
            return value
        cast = cast_op(value, type)
        cast.location = origin.location
        self._block.add_op(cast)
        self._note_cast(cast)
        return cast.results[0]

    def _unroll(
        self, loop: scf.ForOp, indices: range, carried: list[SSAValue], copies: Copies
    ) -> Task:
        index_type = loop.lb.type
        assert isinstance(index_type, IntegerType | IndexType)
        for index in indices:
            self._spend(loop)
            counter = arith.ConstantOp(IntegerAttr(index, index_type))
            carried.insert(0, counter.result)
            if loop.body.block.args[0].first_use:
                self._block.add_op(counter)
            yield self._inline(loop.body.block, carried, copies)
        copies.update(zip(loop.results, carried, strict=True))

    def _copy_regions(self, op: Operation, copies: Copies) -> Task:
        if self._depth >= REGION_NESTING:
            _refuse(op, f"with calls inlined, regions nest more than {REGION_NESTING} deep")
        copy = op.clone_without_regions(copies)
        self._names.translate(copy)
        self._block.add_op(copy)
        self._depth += 1
        for source, target in zip(op.regions, copy.regions, strict=True):
            if len(source.blocks) > 1:
                _refuse(op, f"'{op.name}' needs regions of one block to be differentiated")
            if source.blocks:
                target.add_block(block := Block())
                with self._names.in_region_of(op):
                    yield self._copy_whole(source.block, block, copies)
        self._depth -= 1
        ends = [region.block.last_op for region in copy.regions if region.blocks]
        passed = [*copy.operands, *(value for end in ends if end for value in end.operands)]
        self._alias([value for value in (*passed, *copy.results) if spec_of(value.type)])

    def _copy_plain(self, op: Operation, copies: Copies) -> None:
        copy = op.clone(copies)
        self._names.translate(copy)
        if (schema := self.program.schema_of(copy)) is not None:
            self._widen_arguments(schema, copy)
            self._note_effects(schema, copy)
            return
        self._block.add_op(copy)
        if is_tensor_cast(copy):
            self._note_cast(copy)
        elif not copy.has_trait(IsTerminator):
            for pair in passed_on(copy):
                self._alias(pair)

    def _widen_arguments(self, schema: Schema, op: Operation) -> None:
        """A rule computes with i64 and f64 only."""
        for at in range(len(schema.form.static_operands(op)), len(op.operands)):
            is_constant = isinstance(op.operands[at].owner, arith.ConstantOp)
            if not is_constant and (wider := widened(op.operands[at])) is not None:
                self._block.add_op(wider)
                op.operands[at] = wider.results[0]

    def _note_cast(self, cast: Operation) -> None:
        source = cast.operands[0]
        self._uncast[cast.results[0]] = self._uncast.get(source, source)
        self._alias([source, cast.results[0]])

    def _note_effects(self, schema: Schema, op: Operation) -> None:
        definition = schema.definition
        if definition.effects.view is None and not definition.writes_arguments:
            self._block.add_op(op)
            return
        arguments = dict(
            zip((each.name for each in definition.arguments), schema.arguments_of(op), strict=True)
        )
        written, viewed = written_operands(schema, op), viewed_operands(schema, op)
        now = {
            value: self._spare(value, op) for value in dict.fromkeys(written) if spec_of(value.type)
        }
        op.operands = [now.get(operand, operand) for operand in op.operands]
        self._block.add_op(op)
        for result, entry in zip(definition.results, schema.form.results_of(op), strict=True):
            if result.inplace:
                now.update(zip(members(arguments[result.inplace]), members(entry), strict=False))
        for old, new in now.items():
            self._supersede(old, new, op)
        if viewed:
            self._alias([*viewed, *op.results])

    def _spare(self, value: SSAValue, write: Operation) -> SSAValue:
        clone = build(self.program.context, write, "ms.clone", [value], [value.type])
        self._block.add_op(clone)
        self.copies_for_writes[clone] = write
        return clone.results[0]

    def _supersede(self, old: SSAValue, new: SSAValue, write: Operation) -> None:
        tensor = self._uncast.get(old, old)
        for alias in [*self._aliases.get(old, [old])]:
            if not self._is_local(alias):
                _refuse(
                    write,
                    "cannot differentiate a write inside a region to a tensor from outside it",
                )
            if self._uncast.get(alias, alias) is not tensor:
                self._stale[alias] = write
            else:
                self._rewritten[alias] = self._as_type(new, alias.type, write)

    def _is_local(self, value: SSAValue) -> bool:
        """Whether no other block, and no other turn of a loop, can see a write to `value`."""
        if value.owner is self._block:
            return self._block is self.block
        return self._block.is_ancestor(value.owner)

    def _alias(self, values: Sequence[SSAValue]) -> None:
        groups = {id(group): group for group in (self._aliases.setdefault(v, [v]) for v in values)}
        largest = max(groups.values(), key=len, default=[])
        for group in groups.values():
            if group is not largest:
                largest += group
                self._aliases.update(dict.fromkeys(group, largest))


def _indices(bounds: Sequence[SSAValue]) -> range | None:
    literals: list[Any] = [getattr(bound.owner, "value", None) for bound in bounds]
    if not all(isinstance(each, IntegerAttr) for each in literals) or literals[2].value.data <= 0:
        return None
    indices = range(*(each.value.data for each in literals))
    return None if indices[UNROLLED_TURNS:] else indices


def _refuse(
    op: Operation, message: str, other: Operation | None = None, note: str = ""
) -> NoReturn:
    report = Report()
    report.error(location_of(op), message)
    if other is not None:
        report.note(location_of(other), note)
    raise DiagnosticError(report.diagnostics)
