"""Which tensors of a region that computes them share memory, and which arguments it writes."""

from collections.abc import Callable, Iterator

from xdsl.ir import BlockArgument, Operation, OpResult, Region, SSAValue

from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.definition import Definition
from opdialect.rules.analysis import Flow, flows, propagate
from opdialect.rules.constants import ConstantOp, constant_value

Definitions = Callable[[str], Definition]


def memory_of(region: Region, definition_of: Definitions) -> dict[SSAValue, set[SSAValue]]:
    """For each value, the arguments and new tensors whose memory it may share."""
    ops = list(region.walk(region_first=True))
    sharing = [flow for op in ops for flow in _shared_memory(op, definition_of)]
    made = (result for op in ops if isinstance(op, ApplyOp) for result in op.results)
    shared = {target for _, targets in sharing for target in targets}
    owners = [*region.block.args, *(result for result in made if result not in shared)]
    return propagate(sharing, {owner: owner for owner in owners})


def written_operand(value: SSAValue, definition_of: Definitions) -> SSAValue | None:
    """If `value` is the result of an in-place call, the operand that it is."""
    if not (isinstance(value, OpResult) and isinstance(call := value.op, ApplyOp)):
        return None
    definition = definition_of(call.operator)
    return _operand(call, definition, definition.results[value.index].inplace)


def written_arguments(region: Region, definition_of: Definitions) -> Iterator[tuple[ApplyOp, int]]:
    """Each call that may write an argument of `region`, with the position of that argument."""
    writers = [op for op in region.walk() if isinstance(op, ApplyOp) and op.writes]
    memory = memory_of(region, definition_of) if writers else {}
    for op in writers:
        definition = definition_of(op.operator)
        if not definition.may_write(_constant_arguments(op, definition)):
            continue
        for argument, operand in zip(definition.arguments, op.operands, strict=True):
            owners = memory.get(operand, ()) if argument.written else ()
            positions = sorted(each.index for each in owners if isinstance(each, BlockArgument))
            yield from ((op, position) for position in positions)


def writes_to_given(rule: Region, definition_of: Definitions) -> Iterator[tuple[Operation, str]]:
    """A gradient rule may write only tensors that it has made: others read those it is given."""
    for op in dict(written_arguments(rule, definition_of)):
        yield op, f"'{op.operator}' would write a tensor that the rule is given; clone it"


def _constant_arguments(call: ApplyOp, definition: Definition) -> dict[str, object]:
    return {
        argument.name: constant_value(operand.owner)
        for argument, operand in zip(definition.arguments, call.operands, strict=True)
        if isinstance(operand.owner, ConstantOp)
    }


def _operand(call: ApplyOp, definition: Definition, name: str | None) -> SSAValue | None:
    operands = zip(definition.arguments, call.operands, strict=True)
    return next((operand for argument, operand in operands if argument.name == name), None)


def _shared_memory(op: Operation, definition_of: Definitions) -> Iterator[Flow]:
    if isinstance(op, ApplyOp):
        definition = definition_of(op.operator)
        for port, result in zip(definition.results, op.results, strict=True):
            if base := _operand(op, definition, port.inplace or definition.effects.view):
                yield [base], [result]
    else:
        for sources, targets in flows(op):
            yield sources, [each for each in targets if Form.of(each.type).element == TENSOR]
