"""Gives each write a new tensor as its result, and each later use the tensor of that moment."""

from collections.abc import Sequence
from functools import partial

from xdsl.builder import Builder
from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.traits import holds_program
from opdialect.model.limits import INLINED_OPERATIONS
from opdialect.operators.aliasing import inplace_results, written_operands
from opdialect.operators.analysis.size_names import shape_of
from opdialect.operators.operations import is_tensor
from opdialect.operators.operator import Schema
from opdialect.operators.uses import DYNAMIC_ARGS
from opdialect.transforms.functionalize.analysis import Analysis
from opdialect.transforms.functionalize.control_flow import (
    Structured,
    channels_of,
    with_more_results,
)
from opdialect.transforms.functionalize.layouts import is_static
from opdialect.transforms.functionalize.memory import Alias, Storage
from opdialect.transforms.programs import Program, terminator
from opdialect.transforms.staging.building import UseBuilder, dtype_of_tensor

COPY = "ms.inplace_copy"
_CLONE = "ms.clone"
_VIEWS_FOR_EACH_TENSOR = 8
"""How many more views may be taken again or put back, for each tensor that the function has."""


class Rewriting:
    def __init__(self, program: Program, analysis: Analysis, body: Block) -> None:
        self.writers: dict[Operation, Operation] = {}
        """Each `ms.clone` that is still written, with the operation that writes it."""
        self._program = program
        self._analysis = analysis
        self._aliases = analysis.aliases
        self._body = body
        self._contents: dict[Storage, SSAValue] = {}
        """For each storage that has been written so far, the tensor that has its elements now."""
        self._taken: dict[Alias, list[tuple[SSAValue, SSAValue]]] = {}
        """The contents that a view was taken of, and the result. One pair for each open block."""
        self._defined_at: dict[SSAValue, SSAValue | None] = {}
        """The contents of a tensor's storage where it is defined. None if it is to be erased."""
        self._copies: list[Operation] = []
        self._open: set[Block | None] = set()
        self._bypassed: dict[Operation, None] = {}
        """The views that were written through, which may have no other use."""
        self._views_left = INLINED_OPERATIONS + _VIEWS_FOR_EACH_TENSOR * len(self._aliases)

    def run(self, copies_back: bool) -> None:
        end = terminator(self._body)
        self._open.add(self._body)
        self._rewrite_until(self._body, end)
        if copies_back:
            self._copy_back(end)
        else:
            self._refresh_operands(end)
        for op in reversed(self._copies):
            Rewriter.erase_op(op)
        for op in sorted(self._bypassed, key=self._created, reverse=True):
            if not any(result.first_use for result in op.results):
                Rewriter.erase_op(op)

    def _created(self, view: Operation) -> int:
        return self._aliases[view.results[0]].created

    def _copy_back(self, end: Operation) -> None:
        """What the function returns of an argument's memory stays that memory."""
        build, returned = self._before(end), [*end.operands]
        for at, value in enumerate(returned):
            alias = self._aliases.get(value)
            # A view's computed bounds may be in a tensor that is about to be overwritten.
            if alias and any(DYNAMIC_ARGS in view.op.attributes for view, _ in alias.views()):
                returned[at] = self._latest(build, value)
        for alias in self._analysis.arguments.values():
            if (contents := self._contents.get(alias.storage)) is not None:
                argument = alias.storage.value
                self._contents[alias.storage] = build.use(COPY, argument.type, argument, contents)
        end.operands = [self._latest(build, value) for value in returned]

    def _before(self, op: Operation) -> UseBuilder:
        return UseBuilder(self._program.context, Builder(InsertPoint.before(op)), op.location)

    def _rewrite_until(self, block: Block, end: Operation | None) -> None:
        op = block.first_op
        while op is not None and op is not end:
            following, schema = op.next_op, self._program.schema_of(op)
            if schema is not None and schema.definition.writes_arguments:
                self._rewrite_write(schema, op)
            elif holds_program(op):
                self._rewrite_regions(op)
            else:
                self._refresh_operands(op)
                self._define(op.results)
            op = following

    def _now(self, storage: Storage) -> SSAValue:
        return self._contents.get(storage, storage.value)

    def _define(self, values: Sequence[SSAValue]) -> None:
        for value in values:
            if (alias := self._aliases.get(value)) is not None:
                self._defined_at[value] = contents = self._now(alias.storage)
                if alias.view is not None and alias.view.result is value:
                    self._remember(alias, contents, value)

    def _refresh_operands(self, op: Operation) -> None:
        if any(map(self._is_outdated, op.operands)):
            op.operands = [*map(partial(self._latest, self._before(op)), op.operands)]

    def _is_outdated(self, value: SSAValue) -> bool:
        if (alias := self._aliases.get(value)) is None:
            return False
        return self._defined_at.get(value, alias.storage.value) is not self._now(alias.storage)

    def _latest(self, build: UseBuilder, value: SSAValue) -> SSAValue:
        if not self._is_outdated(value):
            return value
        return self._read_as(build, self._aliases[value], value.type)

    def _read_as(self, build: UseBuilder, alias: Alias, type: Attribute) -> SSAValue:
        return build.as_type(self._read(build, alias), type)

    def _read(self, build: UseBuilder, alias: Alias) -> SSAValue:
        """Takes again those views between the storage and `alias` that a write has outdated."""
        contents, outdated = self._now(alias.storage), []
        while (tensor := self._recall(alias, contents)) is None:
            outdated.append(alias)
            assert alias.parent is not None
            alias = alias.parent
        for alias in reversed(outdated):
            assert alias.view is not None
            self._count(alias.view.op)
            tensor = alias.view.take(build, build.as_type(tensor, alias.view.op.operands[0].type))
            self._remember(alias, contents, tensor)
        return tensor

    def _recall(self, alias: Alias, contents: SSAValue) -> SSAValue | None:
        if alias.view is None:
            return contents
        taken = self._taken[alias]
        while taken[-1][1].owner.parent not in self._open:
            taken.pop()
        return taken[-1][1] if taken[-1][0] is contents else None

    def _remember(self, alias: Alias, contents: SSAValue, tensor: SSAValue) -> None:
        taken = self._taken.setdefault(alias, [])
        if taken and taken[-1][1].owner.parent is tensor.owner.parent:
            taken.pop()
        taken.append((contents, tensor))

    def _count(self, view: Operation) -> None:
        self._views_left -= 1
        if self._views_left < 0:
            limit = f"{INLINED_OPERATIONS:,} operations"
            raise error_at(location_of(view), f"the writes through this view need over {limit}")

    def _store(self, build: UseBuilder, alias: Alias, tensor: SSAValue, is_own: bool) -> None:
        """Makes `tensor` the elements of `alias`. Unless it `is_own`, an argument may hold it."""
        for view, parent in alias.views():
            self._count(view.op)
            self._bypassed[view.op] = None
            whole = partial(self._read_as, build, parent, view.op.operands[0].type)
            tensor = view.put(build, whole, build.as_type(tensor, view.result.type))
            is_own |= view.puts_into_a_copy
        if not is_own:
            tensor = build.use(_CLONE, tensor.type, tensor)
        self._contents[alias.storage] = build.as_type(tensor, alias.storage.value.type)

    def _rewrite_write(self, schema: Schema, op: Operation) -> None:
        if schema.definition.op_name == COPY and _is_plain_copy(op):
            self._rewrite_copy(op)
        else:
            self._write_clones(schema, op)

    def _rewrite_copy(self, op: Operation) -> None:
        build, (target, source) = self._before(op), op.operands
        latest = self._latest(build, source)
        tensor = build.as_dtype(latest, dtype_of_tensor(target))
        is_own = tensor is not latest or _is_own(self._aliases[source])
        shape = shape_of(target.type)
        if shape is None or None in shape or shape != shape_of(tensor.type):
            if is_static(shape):
                tensor = build.use("ms.broadcast_to", target.type, tensor, shape)
            else:
                tensor = build.use("ms.expand_as", target.type, tensor, self._latest(build, target))
            is_own = False
        self._store(build, self._aliases[target], tensor, is_own)
        self._defined_at[op.results[0]] = None
        self._copies.append(op)

    def _write_clones(self, schema: Schema, op: Operation) -> None:
        """For an operator that has no pure form."""
        build = self._before(op)
        written = [*filter(is_tensor, written_operands(schema, op))]
        clones: dict[Alias, SSAValue] = {}
        for tensor in written:
            if (alias := self._aliases[tensor]) not in clones:
                clones[alias] = clone = self._clone(build, tensor, op)
                assert isinstance(clone.owner, Operation)
                self.writers[clone.owner] = op
        successors = clones | {
            self._aliases[operand]: result
            for operand, result in inplace_results(schema, op)
            if self._aliases[operand] in clones
        }
        op.operands = [
            build.as_type(clones[alias], operand.type)
            if (alias := self._aliases.get(operand)) in clones
            else self._latest(build, operand)
            for operand in op.operands
        ]
        build = build.at(InsertPoint.after(op))
        for alias, tensor in successors.items():
            self._store(build, alias, tensor, is_own=True)
        self._define(op.results)

    def _clone(self, build: UseBuilder, tensor: SSAValue, writer: Operation) -> SSAValue:
        """One that has only just been made needs no other."""
        if tensor.owner is writer.prev_op and writer.prev_op is not None:
            schema = self._program.schema_of(writer.prev_op)
            if schema is not None and schema.definition.op_name == _CLONE:
                return tensor
        return build.use(_CLONE, tensor.type, self._latest(build, tensor))

    def _rewrite_regions(self, op: Operation) -> None:
        written = self._analysis.written_in[op]
        if written:
            assert isinstance(op, Structured)
            op = self._carry(op, [*written])
        self._refresh_operands(op)
        on_entry = {storage: self._now(storage) for storage in written}
        for block in (block for region in op.regions for block in region.blocks):
            self._contents.update(on_entry)
            self._receive(block.args, written)
            self._open.add(block)
            self._rewrite_until(block, None)
            self._open.remove(block)
        self._receive(op.results, written)

    def _receive(self, values: Sequence[SSAValue], written: dict[Storage, None]) -> None:
        for value in values:
            if (storage := self._carried_by(value)) in written:
                self._contents[storage] = value
        self._define(values)

    def _carried_by(self, value: SSAValue) -> Storage | None:
        """The storage that `value` is the whole of, if it is of any."""
        alias = self._aliases.get(value)
        is_whole = alias and alias.view is None and value.type == alias.storage.value.type
        return alias.storage if alias and is_whole else None

    def _carry(self, op: Structured, written: Sequence[Storage]) -> Structured:
        """Hands each of `written` through the regions of `op`, unless that is done already."""
        if isinstance(op, scf.IfOp) and not op.false_region.blocks:
            op.false_region.add_block(Block([scf.YieldOp()]))
        for senders, block, gives_results in channels_of(op):
            receivers = block.args if block is not None else op.results
            carried = {self._carried_by(value) for value in receivers}
            values = [storage.value for storage in written if storage not in carried]
            for sender in senders:
                sender.operands = [*sender.operands, *values]
            for value in values if block is not None else ():
                assert block is not None
                self._stands_for(block.insert_arg(value.type, len(block.args)), value)
            if gives_results and values:
                op = self._widened(op, values)
        return op

    def _widened(self, op: Structured, values: Sequence[SSAValue]) -> Structured:
        results = [*op.results]
        wider = with_more_results(op, values)
        for new, old in zip(wider.results, [*results, *values], strict=True):
            if (alias := self._aliases.get(old)) is not None:
                self._stands_for(new, old)
                if old in results and alias.storage.value is old:
                    alias.storage.value = new
        return wider

    def _stands_for(self, new: SSAValue, old: SSAValue) -> None:
        self._aliases[new] = self._aliases[old]


def _is_own(alias: Alias) -> bool:
    """Whether it is a whole tensor that the function has made."""
    return alias.view is None and alias.storage.is_fresh


def _is_plain_copy(copy: Operation) -> bool:
    """Whether it copies a tensor, and any conversion is known."""
    return all(is_tensor(each) and dtype_of_tensor(each) for each in copy.operands)
