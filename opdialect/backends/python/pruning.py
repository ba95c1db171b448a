"""Reduces a shape region to its checks, for kernels that allocate their own results."""

from collections.abc import Collection

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import Pure

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import TENSOR
from opdialect.model.dtypes import DTYPES
from opdialect.rules import arithmetic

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
"""Roughly, in comparisons."""

_LOOKUP_COST = 10


def is_slow(region: Region) -> bool:
    """Whether running it as Python takes longer than asking if its arguments have passed before."""
    return sum(_COSTS.get(type(op), 1) for op in region.walk()) > _LOOKUP_COST


def pruned(region: Region, kept: Collection[int]) -> Region:
    """A copy that refuses the same calls, but yields only the results at the positions `kept`."""
    copy = region.clone()
    _yield_only(copy.block, kept)
    _prune(copy.block)
    return copy


def _yield_only(block: Block, kept: Collection[int]) -> None:
    assert block.last_op is not None
    block.last_op.operands = [block.last_op.operands[position] for position in kept]


def _prune(block: Block) -> None:
    for op in reversed(list(block.ops)[:-1]):
        is_unused = all(result.first_use is None for result in op.results)
        if isinstance(op, scf.IfOp) and is_unused:
            op = _without_results(op, block)
        for region in op.regions:
            for inner in region.blocks:
                _prune(inner)
        if is_unused and not _can_fail(op):
            block.erase_op(op)


def _without_results(op: scf.IfOp, block: Block) -> scf.IfOp:
    then, otherwise = map(op.detach_region, op.regions)
    for branch in then, otherwise:
        for inner in branch.blocks:
            _yield_only(inner, ())
    bare = scf.IfOp(op.cond, [], then, otherwise)
    block.insert_op_before(bare, op)
    block.erase_op(op)
    return bare


def _can_fail(op: Operation) -> bool:
    match op:
        case scf.IfOp():
            return any(len(inner.ops) > 1 for region in op.regions for inner in region.blocks)
        case values.TensorOp():
            return not (_is_valid(op.operands[0]) and _is_valid(op.operands[1]))
        case values.DataDependentOp():
            return False
        case _ if op.name.startswith("arith."):
            return isinstance(op, arithmetic.CHECKED)
        case _:
            return not op.has_trait(Pure)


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
