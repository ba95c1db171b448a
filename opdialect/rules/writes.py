"""Which of its arguments a region that computes tensors writes, directly or through views."""

from collections.abc import Callable, Iterator

from xdsl.ir import Operation, Region

from opdialect.dialects.opdef.gradient import ApplyOp
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.definition import Definition
from opdialect.rules.analysis import Flow, flows, propagate

Definitions = Callable[[str], Definition]


def written_arguments(region: Region, definition_of: Definitions) -> Iterator[tuple[ApplyOp, int]]:
    """Each call that may write an argument of `region`, with the position of that argument."""
    writers = [op for op in region.walk() if isinstance(op, ApplyOp) and op.writes]
    if not writers:
        return
    sharing = [flow for op in region.walk() for flow in _shared_memory(op, definition_of)]
    memory = propagate(sharing, {argument: argument.index for argument in region.block.args})
    for op in writers:
        arguments = definition_of(op.operator).arguments
        for argument, operand in zip(arguments, op.operands, strict=True):
            if argument.written:
                yield from ((op, position) for position in sorted(memory.get(operand, ())))


def writes_to_given(rule: Region, definition_of: Definitions) -> Iterator[tuple[Operation, str]]:
    """A gradient rule may write only tensors that it has made: others read those it is given."""
    for op in dict(written_arguments(rule, definition_of)):
        yield op, f"'{op.operator}' would write a tensor that the rule is given; clone it"


def _shared_memory(op: Operation, definition_of: Definitions) -> Iterator[Flow]:
    if isinstance(op, ApplyOp):
        definition = definition_of(op.operator)
        for argument, operand in zip(definition.arguments, op.operands, strict=True):
            if argument.name == definition.effects.view:
                yield [operand], op.results
    else:
        for sources, targets in flows(op):
            yield sources, [each for each in targets if Form.of(each.type).element == TENSOR]
