"""Removes what a lowered function does not need, such as sizes that folded away."""

from xdsl.dialects import cf, func
from xdsl.ir import Block, Operation


def remove_dead_code(block: Block) -> bool:
    """One walk from the end. Returns whether what is left has a check or a call."""
    has_effects, end = False, block.last_op
    op = end and end.prev_op
    while op is not None:
        earlier, is_needed = op.prev_op, _has_effects(op)
        has_effects |= is_needed
        if not is_needed and not any(result.first_use for result in op.results):
            block.erase_op(op, safe_erase=False)
        op = earlier
    return has_effects


def _has_effects(op: Operation) -> bool:
    inner = [remove_dead_code(block) for region in op.regions for block in region.blocks]
    return any(inner) or isinstance(op, cf.AssertOp | func.CallOp)
