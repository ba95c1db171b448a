"""The ways by which `scf.if`, `scf.for` and `scf.while` hand values into and out of regions."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from opdialect.transforms.programs import terminator

Structured = scf.IfOp | scf.ForOp | scf.WhileOp


class Channel(NamedTuple):
    """The last operands of each sender become the last arguments of a block, or the results."""

    senders: Sequence[Operation]
    block: Block | None
    gives_results: bool


def channels_of(op: Structured) -> list[Channel]:
    blocks = [region.block for region in op.regions if region.blocks]
    ends = [*map(terminator, blocks)]
    if isinstance(op, scf.IfOp):
        return [Channel(ends, None, True)]
    if isinstance(op, scf.ForOp):
        return [Channel([op, *ends], blocks[0], True)]
    return [Channel([op, ends[1]], blocks[0], False), Channel(ends[:1], blocks[1], True)]


def carried_arguments(loop: scf.ForOp | scf.WhileOp) -> Sequence[SSAValue]:
    """The block arguments that the loop's operands start, and its last terminator renews."""
    return (
        loop.body.block.args[1:] if isinstance(loop, scf.ForOp) else loop.before_region.block.args
    )


def last_operands(op: Operation, count: int) -> Sequence[SSAValue]:
    return op.operands[len(op.operands) - count :]


def with_more_results(op: Structured, values: Sequence[SSAValue]) -> Structured:
    """Replaces `op` by one that also has results of the types of `values`."""
    regions = [op.detach_region(region) for region in op.regions]
    wider = type(op).create(
        operands=op.operands,
        result_types=[*op.result_types, *(value.type for value in values)],
        attributes=op.attributes,
        properties=op.properties,
        regions=regions,
    )
    wider.location = op.location
    Rewriter.replace_op(op, wider, wider.results[: len(op.results)])
    return wider
