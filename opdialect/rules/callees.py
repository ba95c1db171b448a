"""What the compiler needs to know of the operators and functors that a rule calls."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from xdsl.ir import Operation, Region, SSAValue

from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.model.definition import Definition


class CalledOperator(Protocol):
    definition: Definition
    rule: cached_property[Region | None]

    def bind(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Sequence[Any]: ...


class OperatorCallee:
    def called(self) -> CalledOperator:
        """The operator as it is now. The rule that is being compiled depends on it from here on."""
        raise NotImplementedError


class CalledFunctor(NamedTuple):
    op: FunctorOp
    parameters: Mapping[str, Any]
    """The value of each, in order, unless the call gives another. `ABSENT` where it must."""


class FunctorCallee:
    def called(self) -> CalledFunctor:
        raise NotImplementedError


def copy_body(
    region: Region, arguments: Sequence[SSAValue]
) -> tuple[list[Operation], list[SSAValue]]:
    """The operations of a shape region as they run on `arguments`, and what they yield."""
    copies: dict[SSAValue, SSAValue] = dict(zip(region.block.args, arguments, strict=True))
    *body, end = region.block.ops
    return [op.clone(copies) for op in body], [copies[operand] for operand in end.operands]
