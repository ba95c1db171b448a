"""Copies and casts that change nothing, and functions that undo or repeat themselves."""

from opdialect.libraries.ms.base import op
from opdialect.libraries.ms.patterns import Replacement, Use, dtype_of, made_by
from opdialect.model.dtypes import FLOATS, INTEGERS
from opdialect.model.scalars import INTEGER_RANGES
from opdialect.model.vocabulary import promote


@op.clone.pattern
def unneeded_clone(use: Use) -> Replacement:
    return use.input


@op.cast.pattern
def cast_to_own_dtype(use: Use) -> Replacement:
    return use.input if dtype_of(use.input) == use.dtype else None


@op.cast.pattern
def cast_there_and_back(use: Use) -> Replacement:
    """Only through a dtype that holds every value of the first."""
    inner = made_by(use.input, op.cast)
    if inner is None or dtype_of(inner.input) != use.dtype:
        return None
    narrow, wide = use.dtype, inner.dtype
    are_alike = any(narrow in kind and wide in kind for kind in (FLOATS, INTEGERS))
    return inner.input if are_alike and _holds(wide, narrow) else None


def _holds(wide: str, narrow: str) -> bool:
    if wide in FLOATS:
        return promote(narrow, wide) == wide
    lowest, highest = INTEGER_RANGES[wide]
    return all(lowest <= bound <= highest for bound in INTEGER_RANGES[narrow])


@op.neg.pattern
def negated_twice(use: Use) -> Replacement:
    inner = made_by(use.input, op.neg)
    return inner.input if inner and dtype_of(inner.input) else None


@op.logical_not.pattern
def inverted_twice(use: Use) -> Replacement:
    inner = made_by(use.operands[0], op.logical_not)
    return inner.operands[0] if inner and dtype_of(inner.operands[0]) == "bool" else None


@op.abs.pattern
def abs_twice(use: Use) -> Replacement:
    return use.input if made_by(use.input, op.abs) else None


@op.relu.pattern
def relu_twice(use: Use) -> Replacement:
    return use.input if made_by(use.input, op.relu) else None
