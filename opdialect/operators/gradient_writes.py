"""A gradient rule may write only tensors that it has made: others read those that it is given."""

from collections.abc import Callable, Container, Iterator

from xdsl.ir import Operation, Region, SSAValue

from opdialect.dialects.opdef.gradient import ApplyOp
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.definition import Definition
from opdialect.operators.aliasing import control_flow, reachable

Definitions = Callable[[str], Definition]


def writes_to_given(rule: Region, definition_of: Definitions) -> Iterator[tuple[Operation, str]]:
    writers = [op for op in rule.walk() if isinstance(op, ApplyOp) and op.writes]
    given = _given_tensors(rule, definition_of) if writers else ()
    for op in writers:
        for argument, operand in zip(
            definition_of(op.operator).arguments, op.operands, strict=True
        ):
            if argument.written and operand in given:
                yield op, f"'{op.operator}' would write a tensor that the rule is given; clone it"


def _given_tensors(rule: Region, definition_of: Definitions) -> Container[SSAValue]:
    """The rule's parameters, and all that may share their memory."""
    sharers: dict[SSAValue, list[SSAValue]] = {}
    for op in rule.walk():
        for source, target in _flows(op, definition_of):
            if Form.of(target.type).element == TENSOR:
                sharers.setdefault(source, []).append(target)
    return reachable(rule.block.args, sharers)


def _flows(op: Operation, definition_of: Definitions) -> Iterator[tuple[SSAValue, SSAValue]]:
    if isinstance(op, ApplyOp):
        definition = definition_of(op.operator)
        for argument, operand in zip(definition.arguments, op.operands, strict=True):
            if argument.name == definition.view:
                yield from ((operand, result) for result in op.results)
    elif op.regions or op.next_op is None:
        yield from control_flow(op)
    else:
        yield from ((operand, result) for operand in op.operands for result in op.results)
