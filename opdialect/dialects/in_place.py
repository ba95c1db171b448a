"""What passes do for every operation of a program, where xDSL's own way costs too much."""

from collections.abc import Callable
from operator import attrgetter

from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriterListener

operands_of: Callable[[Operation], tuple[SSAValue, ...]] = attrgetter("_operands")
"""As `op.operands`, which makes a new view each time."""


def set_type(value: SSAValue, type: Attribute, listener: PatternRewriterListener | None) -> None:
    """As `PatternRewriter.replace_value_with_new_type`, but `value` and its uses stay."""
    value._type = type
    if listener is not None:
        owner = value.owner
        if (op := owner.parent_op() if isinstance(owner, Block) else owner) is not None:
            listener.handle_operation_modification(op)
