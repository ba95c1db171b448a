"""`--memoize-stubs`: a stub runs a slow guard only for arguments that have not passed it before."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from opdialect.dialects import pyboost
from opdialect.dialects.pyboost import Read
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import OPAQUE, TENSOR, Form
from opdialect.operators.operations import top_level

_COSTS: dict[type[Operation], int] = {
    arith.ConstantOp: 0,
    values.ConstantOp: 0,
    regions.YieldOp: 0,
    scf.YieldOp: 0,
    values.DTypeOp: 2,
    values.BroadcastOp: 2,
    values.GetOp: 4,
    values.UnwrapOp: 4,
    arith.MuliOp: 4,
    values.ReduceOp: 8,
    **dict.fromkeys((values.TensorOp, values.PromoteOp, values.SetOp, values.SortOp), 20),
    **dict.fromkeys((scf.ForOp, regions.CollectOp), 50),
}
"""Roughly, in comparisons of Python. Any other operation costs one."""

_LOOKUP_COST = 10


@dataclass(frozen=True)
class MemoizeStubsPass(ModulePass):
    """Gives a `key` to each slow `pyboost.guard` that `--prune-stubs` has made."""

    name = "memoize-stubs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for stub in top_level(op):
            if isinstance(stub, pyboost.StubOp):
                memoize_stub(stub)


def memoize_stub(stub: pyboost.StubOp) -> None:
    for guard in stub.steps(pyboost.GuardOp):
        if sum(_COSTS.get(type(op), 1) for op in guard.body.walk()) <= _LOOKUP_COST:
            continue
        key = tuple(map(_read_of, guard.operands, guard.body.block.args))
        if any(read != Read.NOTHING for read in key):
            body = guard.detach_region(guard.body)
            memoized = pyboost.GuardOp.of(guard.operands, (), [body], key=tuple(map(str, key)))
            Rewriter.replace_op(guard, memoized)


def _read_of(operand: SSAValue, inside: SSAValue) -> Read:
    """What the guard reads of an operand, which its region has as `inside`."""
    form = Form.of(inside.type)
    if form.element != TENSOR:
        if inside.first_use is None:
            return Read.NOTHING
        return Read.PRESENCE if form.element == OPAQUE else Read.VALUE
    users = [use.operation for use in inside.uses if not isinstance(use.operation, values.DTypeOp)]
    if not all(map(_reads_only_rank, users)):
        return Read.SHAPE
    has_rank_check = isinstance(operand.owner, pyboost.CheckOp) and operand.owner.ranks
    return Read.RANK if users or has_rank_check else Read.DTYPE


def _reads_only_rank(op: Operation) -> bool:
    return isinstance(op, values.ShapeOp) and all(
        isinstance(use.operation, values.LengthOp) for use in op.results[0].uses
    )
