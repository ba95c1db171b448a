"""`--prune-stubs`: reduces each stub's shape rule to the checks in it."""

from collections.abc import Collection
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.regions import YieldOp
from opdialect.dialects.shapecalc.types import TENSOR
from opdialect.model.dtypes import DTYPES
from opdialect.operators.operations import top_level
from opdialect.rules import arithmetic
from opdialect.rules.residual import without_unused_results


@dataclass(frozen=True)
class PruneStubsPass(ModulePass):
    """Adds a `pyboost.guard`. The whole rule stays, as what a kernel's results must match."""

    name = "prune-stubs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for stub in top_level(op):
            if isinstance(stub, pyboost.StubOp):
                prune_stub(stub)


def prune_stub(stub: pyboost.StubOp) -> None:
    if (rule := stub.rule) is not None and not stub.steps(pyboost.GuardOp):
        if stub.dispatch.checks:
            checks = Region(Block([YieldOp.of()], arg_types=rule.body.block.arg_types))
        else:
            checks = rule.body.clone()
            assert checks.block.last_op is not None
            Rewriter.replace_op(checks.block.last_op, YieldOp.of())
            _prune(checks.block)
        Rewriter.insert_op(
            pyboost.GuardOp.of(rule.operands, (), [checks]), InsertPoint.before(rule)
        )


def _prune(block: Block) -> None:
    """Dead code elimination, which also drops an operation that is sure not to fail here."""
    for op in reversed(list(block.ops)[:-1]):
        is_unused = all(result.first_use is None for result in op.results)
        if isinstance(op, scf.IfOp) and is_unused:
            op = without_unused_results(op)
        for region in op.regions:
            for inner in region.blocks:
                _prune(inner)
        if is_unused and not _can_fail(op):
            Rewriter.erase_op(op)


def _can_fail(op: Operation) -> bool:
    match op:
        case scf.IfOp():
            return any(len(inner.ops) > 1 for region in op.regions for inner in region.blocks)
        case values.TensorOp():
            return not (_is_valid(op.operands[0]) and _is_valid(op.operands[1]))
        case values.DataDependentOp():
            return False
        case _:
            return arithmetic.can_fail(op)


def _is_valid(value: SSAValue) -> bool:
    """Whether this size, shape or dtype is sure to suit a tensor, as it came from one."""
    pending, seen = [value], {value}
    while pending:
        sources = _valid_if(pending.pop())
        if sources is None:
            return False
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return True


def _valid_if(value: SSAValue) -> Collection[SSAValue] | None:
    """The values that make `value` valid if they all are; None if nothing is known to."""
    match op := value.owner:
        case values.ShapeOp() | values.DTypeOp() | values.LengthOp() | values.DataDependentOp():
            return ()
        case values.PromoteOp() | values.BroadcastOp() | values.ConcatOp() | values.ListOp():
            return [operand for operand in op.operands if operand.type != TENSOR]
        case values.GetOp() | values.SliceOp():
            return op.operands[:1]
        case arith.SelectOp():
            return op.operands[1:]
        case scf.IfOp():
            position = op.results.index(value)  # pyright: ignore[reportArgumentType]
            ends = [region.block.last_op for region in op.regions]
            return [end.operands[position] for end in ends if end]
        case arith.ConstantOp() if arithmetic.constant(op) >= 0:
            return ()
        case values.ConstantOp() if op.value in DTYPES or op.value == ():
            return ()
        case _:
            return None
