"""What keeps an operation from being moved or dropped: writes, and checks."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property

from xdsl.dialects import func
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator, RecursiveMemoryEffect, is_side_effect_free

from opdialect.dialects.shapecalc.regions import CalcOp, RequireOp
from opdialect.operators.aliasing import Aliases, written_operands
from opdialect.operators.operations import is_tensor, is_tensor_cast, program_operations
from opdialect.transforms.programs import Program


def is_check(calc: CalcOp) -> bool:
    """Whether it may be there to refuse some runs."""
    return calc.functor is not None or any(isinstance(op, RequireOp) for op in calc.walk())


class Writes:
    """Where a program may write tensors, and the order of its operations."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._positions: dict[Block, dict[Operation, int]] = {}
        self._known_writers: list[Operation] = []
        self._unknown_writers: list[Operation] = []
        """Operations that may write any tensor that they take, for all that is known of them."""
        self._find_writers()
        self._changing: set[SSAValue] = set()
        if self._known_writers or self._unknown_writers:
            taken = [each for op in self._unknown_writers for each in op.operands]
            aliases = Aliases(program.module, program.schema_of, [*filter(is_tensor, taken)])
            self._changing.update(aliases.changing)

    def _find_writers(self) -> None:
        harmless: set[type[Operation]] = set()
        for op in program_operations(self._program.module):
            if type(op) in harmless:
                continue
            if (schema := self._program.schema_of(op)) is not None:
                definition = schema.definition
                if schema.is_plain or definition.target or schema.has_hidden_effects:
                    self._unknown_writers.append(op)
                elif written_operands(schema, op):
                    self._known_writers.append(op)
                elif type(op) is schema.op_class and not definition.writes_arguments:
                    harmless.add(type(op))
            elif isinstance(op, func.CallOp) and op.callee.string_value() in self._functions:
                self._known_writers.append(op)
            elif any(map(is_tensor, op.operands)) and not _only_reads(op):
                self._unknown_writers.append(op)

    @cached_property
    def _functions(self) -> set[str]:
        """Those whose bodies are known."""
        members = program_operations(self._program.module)
        return {
            op.sym_name.data for op in members if isinstance(op, func.FuncOp) and op.body.blocks
        }

    def may_change(self, tensor: SSAValue) -> bool:
        return tensor in self._changing

    def position(self, op: Operation) -> int:
        """In its block."""
        block = op.parent
        assert block is not None
        if block not in self._positions:
            self._positions[block] = {each: at for at, each in enumerate(block.ops)}
        return self._positions[block].get(op, -1)

    def writer_between(self, block: Block, first: int, last: int) -> Operation | None:
        """An operation between two positions that may write, or that holds one which may."""
        positions, operations = self._writers_by_block.get(block, ([], []))
        start, stop = bisect_right(positions, first), bisect_left(positions, last)
        return operations[start] if start < stop else None

    @cached_property
    def _writers_by_block(self) -> dict[Block, tuple[list[int], list[Operation]]]:
        members: dict[Block, set[Operation]] = {}
        for writer in (*self._known_writers, *self._unknown_writers):
            op: Operation | None = writer
            while op is not None and op.parent is not None and op not in members.get(op.parent, ()):
                members.setdefault(op.parent, set()).add(op)
                op = op.parent_op()
        ordered = {block: sorted(ops, key=self.position) for block, ops in members.items()}
        return {block: ([*map(self.position, ops)], ops) for block, ops in ordered.items()}

    def note_insertion(self, new: Operation, place: Operation) -> None:
        """`new` takes the position of `place`, which is about to go."""
        if positions := self._positions.get(place.parent):  # pyright: ignore[reportArgumentType]
            positions[new] = positions[place]

    def note_replacements(self, pairs: Iterable[tuple[SSAValue, SSAValue]]) -> None:
        self._changing.update([new for old, new in pairs if old in self._changing])


def _only_reads(op: Operation) -> bool:
    """Of an operation that is no operator's use. What its regions do counts apart."""
    passes_on = (IsTerminator, RecursiveMemoryEffect)
    if any(op.has_trait(trait, value_if_unregistered=False) for trait in passes_on):
        return True
    is_about_shapes = op.dialect_name() == "shapecalc" or is_tensor_cast(op)
    return is_about_shapes or is_side_effect_free(op)
