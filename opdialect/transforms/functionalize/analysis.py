"""Finds the alias of each tensor in a function, and refuses the writes that have no pure form."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple, NoReturn

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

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
from opdialect.transforms.functionalize.control_flow import carried_arguments, last_operands
from opdialect.transforms.functionalize.invariants import invariant_arguments
from opdialect.transforms.functionalize.layouts import Layout, Order, runs_by_rows
from opdialect.transforms.functionalize.memory import (
    Alias,
    Doubt,
    Side,
    Storage,
    Usage,
    possible_sharers,
    seen_by_others,
)
from opdialect.transforms.functionalize.views import Sharing, View, is_described, views_of
from opdialect.transforms.programs import Program, terminator

_ROW_MAJOR_COPIES = ("ms.clone", "ms.copy", "ms.flatten_ext")
_REORDERING = ("ms.t_ext",)
"""Their results need not be row-major, even if their operands are."""

CallFilter = Callable[[func.CallOp], bool]


class _Enclosing(NamedTuple):
    op: Operation
    start: int


class Analysis:
    """The calls in `body` that write, or that give back what is written, must be inlined."""

    def __init__(self, program: Program, body: Block, verb: str, shares: CallFilter) -> None:
        """`shares` tells the calls whose results may be their operands, or views of them."""
        self.aliases: dict[SSAValue, Alias] = {}
        self.written_in: dict[Operation, dict[Storage, None]] = {}
        """For an operation with regions, the storages from outside it that it writes."""
        self._program = program
        self._verb = verb
        self._shares = shares
        self._invariant = invariant_arguments(program, body)
        self._clock = count(1)
        self._now = 0
        self._enclosing: list[_Enclosing] = []
        self._families: dict[int, list[Usage]] = {}
        self.arguments = {
            each.index: self._new(each, Order.ROW_MAJOR) for each in body.args if is_tensor(each)
        }
        for alias in self.arguments.values():
            alias.storage.is_fresh, alias.storage.inherits_layout = False, True
        self._visit_block(body)

    def require_known_arguments(self) -> None:
        """The caller sees each argument once the function has returned."""
        for index, alias in self.arguments.items():
            if (doubt := alias.storage.doubt) is not None:
                self._refuse(doubt.write, f"a write that may reach argument {index}", doubt)
            alias.side.usage.last_use = self._now

    def arguments_that_must_not_overlap(self) -> list[int]:
        """Those whose write another argument would see, if the caller gave the two one array."""
        indices = {alias.storage.usage: index for index, alias in self.arguments.items()}
        return [indices[usage] for usage in seen_by_others([*indices])]

    def relies_on_layouts(self) -> bool:
        """Whether it matters that a reshape is a view, or a copy, given row-major arguments."""
        return any(map(seen_by_others, self._families.values()))

    def _visit_block(self, block: Block) -> None:
        for op in block.ops:
            self._now = next(self._clock)
            for operand in op.operands:
                if (alias := self.aliases.get(operand)) is not None:
                    self._use(alias, op)
            if (schema := self._program.schema_of(op)) is not None:
                self._visit_use(schema, op)
            elif is_tensor_cast(op):
                self.aliases[op.results[0]] = self.aliases[op.operands[0]]
            elif holds_program(op):
                self._visit_regions(op)
            elif op.results:
                self._visit_other(op)

    def _new(self, value: SSAValue, layout: Layout, side: Side | None = None) -> Alias:
        storage = Storage(value, self._now)
        alias = self.aliases[value] = Alias(storage, self._now, layout, side or Side([]))
        return alias

    def _use(self, alias: Alias, user: Operation) -> None:
        storage = alias.storage
        if storage.doubt is not None:
            self._refuse(user, "this use of a tensor that may have been written", storage.doubt)
        storage.usage.last_use = alias.side.usage.last_use = self._now
        storage.usage.last_user = user

    def _visit_other(self, op: Operation) -> None:
        if isinstance(op, func.CallOp) and self._shares(op):
            earlier = [self.aliases[each] for each in op.operands if is_tensor(each)]
            for result in filter(is_tensor, op.results):
                earlier.append(self._any_of(result, Order.UNKNOWN, earlier))
            return
        is_constant = op.name == "arith.constant"
        for result in filter(is_tensor, op.results):
            sources = [self.aliases[source] for source, target in passed_on(op) if target is result]
            if sources:
                self._receive(result, sources, self._now)
            else:
                self._new(result, Order.ROW_MAJOR if is_constant else Order.UNKNOWN)

    def _visit_use(self, schema: Schema, op: Operation) -> None:
        if schema.definition.writes_arguments:
            for tensor in filter(is_tensor, written_operands(schema, op)):
                self._require_apart(schema, op, tensor)
                self._write(self.aliases[tensor], op)
            for operand, result in inplace_results(schema, op):
                self.aliases[result] = self.aliases[operand]
        viewed = [self.aliases[each] for each in viewed_operands(schema, op) if is_tensor(each)]
        if viewed and is_described(schema):
            for view in views_of(schema, op):
                self._take(view, viewed[0])
            return
        for result in op.results:
            if is_tensor(result) and result not in self.aliases:
                if viewed:
                    self._any_of(result, Order.UNKNOWN, viewed)
                else:
                    self._allocate(schema, op, result)

    def _allocate(self, schema: Schema, op: Operation, result: SSAValue) -> None:
        """NumPy gives a result the order of its operands, so that of `x.T + 1` is by columns."""
        name = schema.definition.op_name
        if name in _ROW_MAJOR_COPIES:
            self._new(result, Order.ROW_MAJOR)
            return
        operands = [self.aliases[each] for each in op.operands if each in self.aliases]
        keeps_order = schema.is_built_in and name not in _REORDERING
        is_row_major = keeps_order and all(runs_by_rows(each.layout) for each in operands)
        storage = self._new(result, Order.ROW_MAJOR if is_row_major else Order.UNKNOWN).storage
        storage.inherits_layout = any(each.storage.inherits_layout for each in operands)

    def _any_of(self, value: SSAValue, layout: Layout, candidates: Sequence[Alias]) -> Alias:
        """For a tensor that may use the memory of any of `candidates`."""
        alias = self._new(value, layout)
        for each in candidates:
            alias.storage.may_be(each.storage)
        return alias

    def _take(self, view: View, parent: Alias) -> None:
        sharing, layout = view.outcome(parent.layout)
        side = parent.side
        is_conditional = sharing in (Sharing.IN_THIS_LAYOUT, Sharing.NOT_IN_THIS_LAYOUT)
        if is_conditional and parent.storage.inherits_layout:
            side = Side(side.family)
            self._families[id(side.family)] = side.family
        if sharing in (Sharing.ALWAYS, Sharing.IN_THIS_LAYOUT):
            self.aliases[view.result] = Alias(parent.storage, self._now, layout, side, parent, view)
        elif sharing is Sharing.UNKNOWN:
            self._any_of(view.result, layout, [parent])
        else:
            # In another layout it would be a view, perhaps of an argument.
            self._new(view.result, layout, side).storage.is_fresh = False

    def _require_apart(self, schema: Schema, op: Operation, written: SSAValue) -> None:
        """Built-in kernels read their operands as they were before the write. Others may not."""
        if schema.is_built_in:
            return
        alias = self.aliases[written]
        sharers = {alias.storage, *possible_sharers(alias.storage)}
        for other in filter(None, map(self.aliases.get, op.operands)):
            if other is not alias and other.storage in sharers:
                raise error_at(
                    location_of(op),
                    f"cannot {self._verb} '{schema.definition.op_name}': it writes a tensor that "
                    "may overlap another of its operands; give it an 'ms.clone' of that one",
                )

    def _write(self, alias: Alias, write: Operation) -> None:
        for view, _ in alias.views():
            if view.may_repeat_elements():
                report = Report()
                problem = "a write to a view that may hold an element more than once"
                report.error(location_of(write), f"cannot {self._verb} {problem}")
                report.note(location_of(view.op), "the view is made here; write a clone of it")
                report.raise_errors()
        storage = alias.storage
        storage.first_writer, storage.last_change = storage.first_writer or write, self._now
        for op, start in self._enclosing:
            if start > storage.created:
                self.written_in[op][storage] = None
        # In a loop, what comes before the write also comes after it.
        first = self._first_turn(storage)
        storage.usage.first_write = min(storage.usage.first_write, first)
        if len(alias.side.family) > 1:
            alias.side.usage.first_write = min(alias.side.usage.first_write, first)
        if storage.sources or storage.sinks:
            self._cast_doubt(storage, write)

    def _first_turn(self, storage: Storage) -> int:
        """The start of the outermost loop around this point that `storage` outlives, or now."""
        starts = (start for op, start in self._enclosing if not isinstance(op, scf.IfOp))
        return next((start for start in starts if start > storage.created), self._now)

    def _cast_doubt(self, written: Storage, write: Operation) -> None:
        sharers = possible_sharers(written)
        for storage in sharers:
            doubt = Doubt(write, (written if written.sources else storage).value)
            storage.doubt, storage.last_change = storage.doubt or doubt, self._now
            storage.first_writer = storage.first_writer or write
            first, usage = self._first_turn(storage), storage.usage
            if first < self._now and usage.last_use >= first and usage.last_user is not None:
                problem = "this use of a tensor that an earlier turn may have written"
                self._refuse(usage.last_user, problem, doubt)
        if not self._enclosing:
            # Nothing can come to share with what is in doubt. Forgetting it keeps the time linear.
            for storage in written, *sharers:
                storage.sinks.clear()
            written.sources.clear()

    def _visit_regions(self, op: Operation) -> None:
        start = self._now = next(self._clock)
        self.written_in[op] = {}
        self._enclosing.append(_Enclosing(op, start))
        if isinstance(op, scf.IfOp):
            self._visit_branches(op, start)
        elif isinstance(op, scf.ForOp | scf.WhileOp):
            self._visit_loop(op, start)
        else:
            self._visit_unknown_regions(op, start)
        self._enclosing.pop()

    def _visit_branches(self, op: scf.IfOp, start: int) -> None:
        blocks = [region.block for region in op.regions if region.blocks]
        for block in blocks:
            self._visit_block(block)
        self._receive_each(op.results, [terminator(block).operands for block in blocks], start)

    def _visit_loop(self, op: scf.ForOp | scf.WhileOp, start: int) -> None:
        carried = carried_arguments(op)
        initial = dict(zip(carried, last_operands(op, len(carried)), strict=True))
        for argument in filter(is_tensor, carried):
            if argument in self._invariant:
                self.aliases[argument] = self.aliases[initial[argument]]
            else:
                self._any_of(argument, Order.UNKNOWN, [self.aliases[initial[argument]]])
        self._visit_block(block := op.regions[0].block)
        if isinstance(op, scf.WhileOp):
            forwarded = terminator(block).operands[1:]
            self._receive_each(op.after_region.block.args, [forwarded], start)
            self._visit_block(block := op.after_region.block)
            outcomes = [forwarded]
        else:
            outcomes = [[*initial.values()], terminator(block).operands]
        renewed = zip(carried, terminator(block).operands, strict=True)
        varying = {
            self.aliases[argument].storage: self.aliases[value].storage
            for argument, value in renewed
            if is_tensor(argument) and argument not in self._invariant
        }
        self._link_turns(op, start, varying)
        self._receive_each(op.results, outcomes, start)

    def _link_turns(self, loop: Operation, start: int, renewals: dict[Storage, Storage]) -> None:
        """The body was visited as in its first turn. What later turns share must not change."""
        heirs: dict[Storage, Storage] = {}
        """For each storage that a turn hands on, the first carried tensor that may get it."""
        shared: list[Storage] = []
        for carried, renewal in renewals.items():
            pending = [renewal]
            while pending:
                storage = pending.pop()
                if storage.created < start or storage in renewals:
                    shared += [carried, storage] if storage is not carried else []
                if storage in heirs:
                    shared += [carried, heirs[storage]] if heirs[storage] is not carried else []
                elif storage.created >= start:
                    heirs[storage] = carried
                    pending += () if storage in renewals else storage.sources
        if any(storage.last_change >= start for storage in shared):
            raise error_at(
                location_of(loop),
                f"cannot {self._verb} this loop: it writes tensors that may share memory in some "
                "turns and not in others; yield an 'ms.clone' instead",
            )
        for carried, renewal in renewals.items():
            carried.may_be(renewal)

    def _visit_unknown_regions(self, op: Operation, start: int) -> None:
        passed = [self.aliases[each] for each in op.operands if is_tensor(each)]
        for block in (block for region in op.regions for block in region.blocks):
            parameters = [self._new(each, Order.UNKNOWN) for each in block.args if is_tensor(each)]
            self._visit_block(block)
            if self.written_in[op] or any(each.storage.last_change >= start for each in parameters):
                problem = f"a write inside '{op.name}' to a tensor from outside it"
                raise error_at(location_of(op), f"cannot {self._verb} {problem}")
            passed += [self.aliases[each] for each in terminator(block).operands if is_tensor(each)]
        for result in filter(is_tensor, op.results):
            self._any_of(result, Order.UNKNOWN, passed)

    def _receive_each(
        self, targets: Sequence[SSAValue], outcomes: Sequence[Sequence[SSAValue]], start: int
    ) -> None:
        for target, *values in zip(targets, *outcomes, strict=True):
            if is_tensor(target):
                self._receive(target, [self.aliases[value] for value in values], start)

    def _receive(self, target: SSAValue, candidates: Sequence[Alias], start: int) -> None:
        """`target` is one of `candidates`. What was made since `start` is out of its reach."""
        first = candidates[0]
        if first.created < start and all(each is first for each in candidates):
            self.aliases[target] = first
            return
        are_row_major = all(each.layout is Order.ROW_MAJOR for each in candidates)
        self._any_of(target, Order.ROW_MAJOR if are_row_major else Order.UNKNOWN, candidates)

    def _refuse(self, op: Operation, problem: str, doubt: Doubt) -> NoReturn:
        report = Report()
        report.error(location_of(op), f"cannot {self._verb} {problem}")
        if op is not doubt.write:
            report.note(location_of(doubt.write), "the write is here")
        owner = doubt.link.owner
        maker = owner if isinstance(owner, Operation) else owner.parent_op()
        assert maker is not None
        report.note(
            location_of(maker),
            f"only a run tells whose memory this '{maker.name}' gives; put an 'ms.clone' between",
        )
        report.raise_errors()
        raise AssertionError
