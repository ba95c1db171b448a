"""The part of `arith` that a shape region may hold, with each operation's Python spelling."""

import operator
from collections.abc import Callable
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Operation
from xdsl.traits import Pure

from opdialect.dialects.shapecalc.types import BOOL

ON_INTS: dict[str, type[arith.SignlessIntegerBinaryOperation]] = {
    "+": arith.AddiOp,
    "-": arith.SubiOp,
    "*": arith.MuliOp,
    "//": arith.FloorDivSIOp,
    "min": arith.MinSIOp,
    "max": arith.MaxSIOp,
}
ON_FLOATS: dict[str, type[arith.FloatingPointLikeBinaryOperation]] = {
    "+": arith.AddfOp,
    "-": arith.SubfOp,
    "*": arith.MulfOp,
    "/": arith.DivfOp,
}
BINARY: dict[type[Operation], str] = {
    cls: symbol for symbol, cls in (*ON_INTS.items(), *ON_FLOATS.items())
}
LOGICAL: dict[type[Operation], str] = {arith.AndIOp: "and", arith.OrIOp: "or", arith.XOrIOp: "!="}
"""On i1 only."""

DIVISIONS = (arith.FloorDivSIOp, arith.DivfOp)
CHECKED = (*DIVISIONS, arith.MuliOp)
"""`arith` calls these pure, but in a shape region a zero divisor or an overflow fails the call."""

INT_PREDICATES = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
FLOAT_PREDICATES = {"==": "oeq", "!=": "une", "<": "olt", "<=": "ole", ">": "ogt", ">=": "oge"}

FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "min": min,
    "max": max,
}

_COMPARISONS = {
    (cls, names.index(name)): symbol
    for cls, names, predicates in (
        (arith.CmpiOp, arith.CMPI_COMPARISON_OPERATIONS, INT_PREDICATES),
        (arith.CmpfOp, arith.CMPF_COMPARISON_OPERATIONS, FLOAT_PREDICATES),
    )
    for symbol, name in predicates.items()
}


def comparison(op: arith.CmpiOp | arith.CmpfOp) -> str | None:
    """The Python operator of a comparison; None for a predicate that Python lacks."""
    return _COMPARISONS.get((type(op), op.predicate.value.data))


def constant(op: arith.ConstantOp) -> bool | int | float:
    value = op.value
    assert isinstance(value, IntegerAttr | FloatAttr)
    return bool(value.value.data) if op.result.type == BOOL else value.value.data


def can_fail(op: Operation) -> bool:
    """Whether `op` may refuse a call, and so must stay even if its results go unused."""
    return isinstance(op, CHECKED) or not op.has_trait(Pure)
