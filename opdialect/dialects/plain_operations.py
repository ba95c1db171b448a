"""Making operations that have no successors, and no defaults for xDSL to fill in.

Definitions and stubs are made of thousands of these. xDSL's constructor would also set up
successors and look for defaults, which doubles the time.
"""

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects.builtin import UNKNOWN_LOC
from xdsl.ir import Attribute, Operation, OpResult, Region, SSAValue, SSAValues

_Op = TypeVar("_Op", bound=Operation)


def plain_op(
    cls: type[_Op],
    operands: Sequence[SSAValue],
    types: Sequence[Attribute],
    properties: dict[str, Attribute],
    regions: Sequence[Region] = (),
) -> _Op:
    """As `cls.create`. The operation keeps the dictionary."""
    op = cls.__new__(cls)
    initialize(op, operands, types, properties, {}, regions)
    return op


def initialize(
    op: Operation,
    operands: Sequence[SSAValue],
    types: Sequence[Attribute],
    properties: dict[str, Attribute],
    attributes: dict[str, Attribute],
    regions: Sequence[Region],
) -> None:
    """As `Operation.__init__`. The operation keeps the dictionaries."""
    if operands:
        op.operands = operands
    results: list[OpResult] = []
    for type in types:
        results.append(OpResult(type, op, len(results)))
    op.results = SSAValues(results)
    op.properties = properties
    op.attributes = attributes
    op.location = UNKNOWN_LOC
    for region in regions:
        op.add_region(region)
