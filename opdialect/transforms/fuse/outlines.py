"""The outline of a body: which operators it may apply to what, whatever its arguments are.

An outline leaves every number and shape open, and takes each branch either way. So it fits more
than the body does, and only proposes arguments for the composite.
"""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.ir import Block, BlockArgument, Operation, OpResult, Region, SSAValue

from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc import values
from opdialect.operators.operator import Schema
from opdialect.rules import arithmetic
from opdialect.rules.residual import holds_tensors
from opdialect.transforms.fuse.patterns import (
    Application,
    Choice,
    Derived,
    Members,
    Node,
    Parameter,
    Pattern,
    Result,
    Wildcard,
    options_of,
)

_ANY_SCALAR = Wildcard(is_tensor=False)

_UNDO: dict[tuple[str, int], Callable[[Any, Any], Any]] = {
    ("+", 0): lambda result, constant: result - constant,
    ("+", 1): lambda result, constant: result - constant,
    ("-", 0): lambda result, constant: result + constant,
    ("-", 1): lambda result, constant: constant - result,
    ("*", 0): lambda result, constant: result / constant,
    ("*", 1): lambda result, constant: result / constant,
    ("/", 0): lambda result, constant: result * constant,
    ("/", 1): lambda result, constant: constant / result,
}
"""By an operation's symbol, and the position of its operand that is not constant."""


def outline_of(schema: Schema, body: Region) -> Pattern:
    parameters = [
        Parameter(at, argument.name, argument.is_operand)
        for at, argument in enumerate(schema.definition.arguments)
    ]
    results = _Outliner(schema, body, parameters).results()
    lists = [result.members if isinstance(result, Members) else [result] for result in results]
    return Pattern([member for members in lists for member in members])


def sees_through(callee: Schema) -> bool:
    """Whether a call in a body also fits the callee's own body.

    A built-in operator does not, since its kernel may be more accurate than its body.
    """
    return callee.is_composite and not callee.is_built_in


class _Outliner:
    def __init__(self, schema: Schema, body: Region, arguments: Sequence[Node]) -> None:
        self._schema = schema
        self._body = body
        self._nodes: dict[SSAValue, Node] = dict(zip(body.block.args, arguments, strict=True))

    def results(self) -> list[Node]:
        return self._block(self._body.block)

    def _block(self, block: Block) -> list[Node]:
        """What the block yields."""
        *operations, end = block.ops
        for op in operations:
            self._nodes.update(zip(op.results, self._operation(op), strict=True))
        return [self._nodes[operand] for operand in end.operands]

    def _operation(self, op: Operation) -> Sequence[Node]:
        operands = [self._nodes[operand] for operand in op.operands]
        match op:
            case ApplyOp():
                return self._application(op, operands)
            case scf.IfOp() if op.results:
                sides = [self._block(region.block) for region in op.regions]
                return [*map(_either, *sides)]
            case scf.ForOp():
                return self._loop(op, operands[3:])
            case arith.SelectOp():
                return [_either(operands[1], operands[2])]
            case values.SomeOp() | values.UnwrapOp() | values.CastOp():
                return operands
            case values.ListOp() if any(operand is not _ANY_SCALAR for operand in operands):
                return [Members(operands)]
            case values.GetOp():
                return [_item(operands[0], _constant(op.operands[1]), op.results[0])]
        if derived := _derived(op, operands):
            return [derived]
        return [*map(_wildcard, op.results)]

    def _application(self, op: ApplyOp, operands: list[Node]) -> Sequence[Node]:
        if op.operator == "ms.cast" and not holds_tensors(op.operands[0].type):
            return operands[:1]  # A program's number is one whether or not it is made a tensor.
        callee = self._schema.callee(op.operator)
        result = Result(Application(callee.op_class, operands))
        if not sees_through(callee):
            return [result] * len(op.results)
        assert callee.own_body is not None
        inlined = _Outliner(callee, callee.own_body, operands).results()
        return [Choice([result, each]) for each in inlined]

    def _loop(self, op: scf.ForOp, initial: list[Node]) -> Sequence[Node]:
        """Each carried value is what one more turn gives, or else what it was at the start."""
        counter, *arguments = op.body.block.args
        carried = [Choice() for _ in arguments]
        self._nodes[counter] = _ANY_SCALAR
        for argument, choice in zip(arguments, carried, strict=True):
            self._nodes[argument] = choice if holds_tensors(argument.type) else _ANY_SCALAR
        for choice, *options in zip(carried, self._block(op.body.block), initial, strict=True):
            choice.options += options
        return [self._nodes[argument] for argument in arguments]


def _wildcard(value: OpResult | BlockArgument) -> Wildcard:
    is_absent = isinstance(value.owner, values.ConstantOp)
    return Wildcard(is_tensor=True) if holds_tensors(value.type) and not is_absent else _ANY_SCALAR


def _either(first: Node, second: Node) -> Node:
    return first if first is second else Choice([first, second])


def _constant(value: SSAValue) -> Any:
    return arithmetic.constant(value.owner) if isinstance(value.owner, arith.ConstantOp) else None


def _item(items: Node, index: int | None, result: OpResult) -> Node:
    found: list[Node] = []
    for option in options_of(items):
        if isinstance(option, Result):
            found.append(option)
        elif isinstance(option, Members):
            count = len(option.members)
            is_known = index is not None and -count <= index < count
            found += [option.members[index or 0]] if is_known else option.members
    if not found:
        return _wildcard(result)
    return found[0] if len(found) == 1 else Choice(found)


def _derived(op: Operation, operands: list[Node]) -> Derived | None:
    """For arithmetic on a parameter and a constant, such as `1 - alpha`."""
    for at, operand in enumerate(operands):
        undo = _UNDO.get((arithmetic.BINARY.get(type(op), ""), at))
        if undo and isinstance(operand, Parameter):
            constant = _constant(op.operands[1 - at])
            if constant is not None:
                return Derived(operand, lambda result, f=undo, c=constant: f(result, c))
    return None
