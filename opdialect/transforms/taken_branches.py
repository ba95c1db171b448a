"""Replaces an `scf.if` by the branch that shapes choose, since the other may be invalid."""

from collections.abc import Iterable

from xdsl.dialects import scf
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.transforms.programs import Program, terminator


def inline_taken_branches(program: Program, ops: Iterable[Operation]) -> list[Operation]:
    """Returns those of `ops` that are left. An `scf.if` must come before what it holds."""
    given, erased = [*ops], set[Operation]()
    for op in given:
        if op in erased or not isinstance(op, scf.IfOp):
            continue
        if (taken := program.branch_taken(op)) is None or not taken.blocks:
            continue
        end = terminator(taken.block)
        yielded = [*end.operands]
        Rewriter.erase_op(end)
        Rewriter.inline_block(taken.block, InsertPoint.before(op))
        erased.update((end, *op.walk()))
        Rewriter.replace_op(op, [], yielded)
    return [op for op in given if op not in erased]
