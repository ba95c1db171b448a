"""What CSE and DCE may assume of an operator's use."""

from collections.abc import Set
from typing import Any

from xdsl.ir import Operation, SSAValue
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind

from opdialect.dialects.traits import is_definition
from opdialect.model.definition import Definition
from opdialect.model.limits import FOLLOWED_VIEWS, SEARCHED_FOR_CALLS
from opdialect.operators.aliasing import viewed_operands, written_operands

_READ = frozenset((EffectInstance(MemoryEffectKind.READ),))
_WRITE = _READ | {EffectInstance(MemoryEffectKind.WRITE)}


def _writes(definition: Definition) -> bool:
    return definition.has_hidden_effects or definition.writes_arguments


class OperatorEffects(MemoryEffect):
    """A use that writes is never dropped or moved past a read.

    Any other use only reads, so that CSE will not reuse it across a write. If its own result is
    written later, even through a view, it also allocates: CSE then leaves it alone.
    """

    @classmethod
    def get_effects(cls, op: Any) -> Set[EffectInstance] | None:
        definition = op.SCHEMA.definition
        if op.SCHEMA.is_plain or definition.target:
            return None
        if _writes(definition):
            return _WRITE
        if _may_be_written(op):
            return _READ | {EffectInstance(MemoryEffectKind.ALLOC, op.results[0])}
        return _READ


def _may_be_written(op: Operation) -> bool:
    """A bounded search, since xDSL asks about one operation at a time and keeps no analysis."""
    pending, seen = list[SSAValue](op.results), {op}
    while pending:
        if len(seen) > FOLLOWED_VIEWS:
            return True
        value = pending.pop()
        for use in value.uses:
            user = use.operation
            if (schema := getattr(user, "SCHEMA", None)) is None or schema.is_plain:
                if _escapes(user):
                    return True
                continue
            if schema.definition.has_hidden_effects or value in written_operands(schema, user):
                return True
            if user not in seen and value in viewed_operands(schema, user):
                seen.add(user)
                pending += user.results
    return False


def _escapes(user: Operation) -> bool:
    """Whether an operation that is no operator's use might let someone write its operand."""
    if user.name != "func.return":
        return not user.name.startswith("shapecalc.")
    # A caller could tell merged results apart only by writing one of two that it is given.
    return len(user.operands) > 1 and _may_be_called(user.parent_op())


def _may_be_called(function: Any) -> bool:
    """xDSL asks for effects anew each time, so a search of a whole module would be quadratic."""
    module = function.parent_block()
    members = (op for op in (module.ops if module else ()) if not is_definition(op))
    return any(
        at == SEARCHED_FOR_CALLS
        or (op.name == "func.call" and op.callee.string_value() == function.sym_name.data)
        for at, op in enumerate(op for member in members for op in member.walk())
    )
