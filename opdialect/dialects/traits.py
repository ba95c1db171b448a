"""Which operations belong to definitions, and which to programs."""

from functools import cache

from xdsl.dialects.irdl import IRDL
from xdsl.ir import Operation
from xdsl.traits import OpTrait


class Declares(OpTrait):
    """The operation defines something that programs use: an operator or its stub."""


class ShapeRegions(OpTrait):
    """The regions of the operation are in the language of shape rules."""


def is_irdl(op_type: type[Operation]) -> bool:
    """Stands in for a trait, which we do not add to xDSL's own classes."""
    return op_type in _IRDL_OPERATIONS


def is_definition(op: Operation) -> bool:
    return _declares(type(op))


def holds_program(op: Operation) -> bool:
    """Whether it has regions in which a pass over programs must look."""
    return bool(op.regions) and _may_hold_program(type(op))


_IRDL_OPERATIONS = frozenset(IRDL.operations)


@cache
def _declares(op_type: type[Operation]) -> bool:
    return is_irdl(op_type) or op_type.has_trait(Declares, value_if_unregistered=False)


@cache
def _may_hold_program(op_type: type[Operation]) -> bool:
    return not (_declares(op_type) or op_type.has_trait(ShapeRegions, value_if_unregistered=False))
