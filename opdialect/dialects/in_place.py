"""What passes do for every operation of a program, where xDSL's own way costs too much."""

from collections.abc import Callable, Hashable
from operator import attrgetter

from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriterListener

from opdialect.dialects.pyboost import CallOp

operands_of: Callable[[Operation], tuple[SSAValue, ...]] = attrgetter("_operands")
"""As `op.operands`, which makes a new view each time."""


def identity_of_inputs(op: Operation) -> tuple[Hashable, ...]:
    """Equal for operations of one kind with the very same operand types and attributes.

    The parser interns those, and hashing one would walk all of it. Whoever keeps the key must also
    keep them, or other objects may take their identities.
    """
    key: tuple[Hashable, ...] = (op.callee.root_reference.data if type(op) is CallOp else type(op),)
    for operand in op._operands:
        key += (id(operand._type),)
    if attributes := op.attributes:
        key += (*attributes, *map(id, attributes.values()))
    return key


def set_type(value: SSAValue, type: Attribute, listener: PatternRewriterListener | None) -> None:
    """As `PatternRewriter.replace_value_with_new_type`, but `value` and its uses stay."""
    value._type = type
    if listener is not None:
        owner = value.owner
        if (op := owner.parent_op() if isinstance(owner, Block) else owner) is not None:
            listener.handle_operation_modification(op)
