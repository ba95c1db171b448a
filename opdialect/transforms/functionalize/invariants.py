"""Finds the tensors that a loop carries and never replaces, though it may write them."""

from xdsl.dialects import scf
from xdsl.ir import Block, SSAValue

from opdialect.dialects.traits import holds_program
from opdialect.operators.aliasing import inplace_results
from opdialect.operators.operations import is_tensor_cast
from opdialect.transforms.functionalize.control_flow import carried_arguments, last_operands
from opdialect.transforms.programs import Program, terminator


def invariant_arguments(program: Program, body: Block) -> set[SSAValue]:
    """The block arguments of loops that are, in every turn, the very tensor they start as."""
    finder = _Finder(program)
    finder.visit(body)
    return finder.invariant


class _Finder:
    def __init__(self, program: Program) -> None:
        self.invariant: set[SSAValue] = set()
        self._program = program
        self._origins: dict[SSAValue, SSAValue] = {}

    def _origin(self, value: SSAValue) -> SSAValue:
        """The earliest value that is known to be the same tensor."""
        return self._origins.get(value, value)

    def _same(self, value: SSAValue, earlier: SSAValue) -> None:
        self._origins[value] = self._origin(earlier)

    def visit(self, block: Block) -> None:
        for op in block.ops:
            if (schema := self._program.schema_of(op)) is not None:
                for operand, result in inplace_results(schema, op):
                    self._same(result, operand)
            elif is_tensor_cast(op):
                self._same(op.results[0], op.operands[0])
            elif isinstance(op, scf.ForOp | scf.WhileOp):
                self._visit_loop(op)
            elif holds_program(op):
                blocks = [block for region in op.regions for block in region.blocks]
                for inner in blocks:
                    self.visit(inner)
                for result in op.results if isinstance(op, scf.IfOp) else ():
                    first, second = (terminator(each).operands[result.index] for each in blocks)
                    if self._origin(first) is self._origin(second):
                        self._same(result, first)

    def _visit_loop(self, loop: scf.ForOp | scf.WhileOp) -> None:
        outcomes = carried = carried_arguments(loop)
        self.visit(block := loop.regions[0].block)
        if isinstance(loop, scf.WhileOp):
            outcomes = terminator(block).operands[1:]
            block = loop.after_region.block
            for argument, value in zip(block.args, outcomes, strict=True):
                self._same(argument, value)
            self.visit(block)
        initial = dict(zip(carried, last_operands(loop, len(carried)), strict=True))
        for argument, renewal in zip(carried, terminator(block).operands, strict=True):
            if self._origin(renewal) in (argument, self._origin(initial[argument])):
                self.invariant.add(argument)
        for result, origin in zip(loop.results, map(self._origin, outcomes), strict=True):
            if origin in initial and origin in self.invariant:
                self._same(result, initial[origin])
