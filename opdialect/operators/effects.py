"""What CSE and DCE may assume of an operator's use."""

from collections.abc import Set

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind

from opdialect.dialects.shapecalc.bridges import FromTensorOp
from opdialect.dialects.shapecalc.regions import BindOp, CalcOp, CheckOp
from opdialect.dialects.traits import is_definition
from opdialect.model.limits import FOLLOWED_VIEWS, SEARCHED_FOR_CALLS
from opdialect.operators.aliasing import viewed_operands, written_operands
from opdialect.operators.interface import Interface
from opdialect.operators.operations import interface_of

_READ = frozenset((EffectInstance(MemoryEffectKind.READ),))
_WRITE = _READ | {EffectInstance(MemoryEffectKind.WRITE)}


class OperatorEffects(MemoryEffect):
    """A use that writes is never dropped or moved past a read.

    Any other use only reads, so that CSE will not reuse it across a write. If its own result is
    written later, even through a view, it also allocates: CSE then leaves it alone.
    """

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance] | None:
        schema = interface_of(op)
        if schema is None or schema.is_plain or schema.definition.target:
            return None
        if has_undeclared_effects(schema, op) or _writes(schema, op):
            return _WRITE
        if _may_be_written(op):
            return _READ | {EffectInstance(MemoryEffectKind.ALLOC, op.results[0])}
        return _READ


def _writes(schema: Interface, op: Operation) -> bool:
    definition = schema.definition
    if definition.effects.writes_if is None:
        return definition.writes_arguments
    return bool(written_operands(schema, op))


def has_undeclared_effects(schema: Interface, op: Operation) -> bool:
    """Whether a use may do more than read its arguments, and write those that are declared so."""
    definition = schema.definition
    if schema.is_plain or definition.target:
        return True
    if definition.effects.writes_if is not None and not definition.effects.collective:
        # The label of such an operator speaks of the write, which this use may not make.
        return schema.differs_each_time or (schema.has_hidden_effects and _writes(schema, op))
    return schema.has_hidden_effects


def _may_be_written(op: Operation) -> bool:
    """A bounded search, since xDSL asks about one operation at a time and keeps no analysis."""
    pending, seen = list[SSAValue](op.results), {op}
    while pending:
        if len(seen) > FOLLOWED_VIEWS:
            return True
        value = pending.pop()
        for use in value.uses:
            user = use.operation
            if (schema := interface_of(user)) is None or schema.is_plain:
                if _escapes(user):
                    return True
                continue
            if has_undeclared_effects(schema, user) or value in written_operands(schema, user):
                return True
            if user not in seen and value in viewed_operands(schema, user):
                seen.add(user)
                pending += user.results
    return False


def _escapes(user: Operation) -> bool:
    """Whether an operation that is no operator's use might let someone write its operand."""
    function = user.parent_op()
    if isinstance(user, func.ReturnOp) and isinstance(function, func.FuncOp):
        # A caller could tell merged results apart only by writing one of two that it is given.
        return len(user.operands) > 1 and _may_be_called(function)
    return not isinstance(user, CalcOp | BindOp | CheckOp | FromTensorOp)


def _may_be_called(function: func.FuncOp) -> bool:
    """xDSL asks for effects anew each time, so a search of a whole module would be quadratic."""
    module = function.parent_block()
    members = (op for op in (module.ops if module else ()) if not is_definition(op))
    for searched, op in enumerate(op for member in members for op in member.walk()):
        if searched == SEARCHED_FOR_CALLS:
            return True
        if isinstance(op, func.CallOp) and op.callee.string_value() == function.sym_name.data:
            return True
    return False
