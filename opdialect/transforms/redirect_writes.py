"""Rewrites a function so that no value changes once it is made.

An operator that writes in place writes a clone instead, and later uses read that clone. This is
exact unless another view of the same memory is used after the write, which is an error.
"""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsTerminator

from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.traits import holds_program
from opdialect.operators.aliasing import (
    inplace_results,
    passed_on,
    viewed_operands,
    written_operands,
)
from opdialect.operators.operations import is_tensor, is_tensor_cast
from opdialect.operators.operator import Schema
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.building import UseBuilder


def redirect_writes(program: Program, body: Block, verb: str) -> dict[Operation, Operation]:
    """Returns each new `ms.clone`, with the operation that writes it.

    The calls in `body` must have been inlined. `verb` says in an error what cannot be done.
    """
    redirection = _Redirection(program, body, verb)
    redirection.visit_block(body)
    return redirection.writers


class _Redirection:
    def __init__(self, program: Program, body: Block, verb: str) -> None:
        self.writers: dict[Operation, Operation] = {}
        self._program = program
        self._body = body
        self._verb = verb
        self._aliases: dict[SSAValue, list[SSAValue]] = {}
        """For a tensor, all that may share its memory. They share this list too."""
        self._before_casts: dict[SSAValue, SSAValue] = {}
        self._after_write: dict[SSAValue, SSAValue] = {}
        self._outdated_by: dict[SSAValue, Operation] = {}
        """The views that miss a write, because it has gone to a clone."""

    def visit_block(self, block: Block) -> None:
        for op in [*block.ops]:
            operands = [self._latest(operand, op) for operand in op.operands]
            if operands != [*op.operands]:
                op.operands = operands
            if holds_program(op):
                self._visit_regions(op)
            elif (schema := self._program.schema_of(op)) is not None:
                self._visit_use(schema, op)
            elif is_tensor_cast(op):
                self._note_cast(op.operands[0], op.results[0])
            elif not op.has_trait(IsTerminator):
                for pair in passed_on(op):
                    self._alias(pair)

    def _latest(self, value: SSAValue, user: Operation) -> SSAValue:
        latest = value
        while latest in self._after_write:
            latest = self._after_write[latest]
        if latest is not value:
            self._after_write[value] = latest  # Keeps the time linear in the number of writes.
        if (write := self._outdated_by.get(latest)) is not None:
            report = Report()
            report.error(
                location_of(user),
                f"cannot {self._verb} this use of a tensor that was written through an alias",
            )
            report.note(
                location_of(write),
                "the write is here, and goes to another view of the same memory, as 'out[i] = y' "
                "does; make a new tensor instead, such as with 'ms.stack_ext' or 'ms.concat'",
            )
            report.raise_errors()
        return latest

    def _visit_regions(self, op: Operation) -> None:
        passed = [*op.operands, *op.results]
        for block in (block for region in op.regions for block in region.blocks):
            self.visit_block(block)
            passed += block.last_op.operands if block.last_op else ()
        self._alias([*filter(is_tensor, passed)])

    def _visit_use(self, schema: Schema, op: Operation) -> None:
        viewed = viewed_operands(schema, op)
        if schema.definition.writes_arguments:
            self._redirect(schema, op)
        if viewed:
            self._alias([*viewed, *op.results])

    def _redirect(self, schema: Schema, write: Operation) -> None:
        build = UseBuilder(
            self._program.context, Builder(InsertPoint.before(write)), write.location
        )
        clones: dict[SSAValue, SSAValue] = {}
        for tensor in dict.fromkeys(filter(is_tensor, written_operands(schema, write))):
            clones[tensor] = build.use("ms.clone", tensor.type, tensor)
            assert write.prev_op is not None
            self.writers[write.prev_op] = write
        successors = clones | dict(inplace_results(schema, write))
        write.operands = [clones.get(operand, operand) for operand in write.operands]
        build = build.at(InsertPoint.after(write))
        for old, new in successors.items():
            self._supersede(build, old, new, write)

    def _supersede(self, build: UseBuilder, old: SSAValue, new: SSAValue, write: Operation) -> None:
        tensor = self._before_casts.get(old, old)
        for alias in [*self._aliases.get(old, [old])]:
            if not self._is_local(alias, write):
                raise error_at(
                    location_of(write),
                    f"cannot {self._verb} a write inside a region to a tensor from outside it",
                )
            if self._before_casts.get(alias, alias) is tensor:
                self._after_write[alias] = build.as_type(new, alias.type)
                self._note_cast(new, self._after_write[alias])
            else:
                self._outdated_by[alias] = write

    def _is_local(self, value: SSAValue, write: Operation) -> bool:
        """Whether no other block, and no other turn of a loop, can see the write to `value`."""
        block = write.parent
        assert block is not None
        return block is self._body if value.owner is block else block.is_ancestor(value.owner)

    def _note_cast(self, source: SSAValue, result: SSAValue) -> None:
        self._before_casts[result] = self._before_casts.get(source, source)
        self._alias([source, result])

    def _alias(self, tensors: Sequence[SSAValue]) -> None:
        """Merges their groups, each into the largest."""
        for tensor in tensors:
            groups = [self._aliases.setdefault(each, [each]) for each in (tensor, tensors[0])]
            smaller, larger = sorted(groups, key=len)
            if smaller is not larger:
                larger += smaller
                self._aliases.update(dict.fromkeys(smaller, larger))
