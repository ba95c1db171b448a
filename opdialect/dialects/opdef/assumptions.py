"""What a functionalized function asks of its caller's memory. A run checks it on entry."""

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.ir import Operation

ROW_MAJOR = "opdef.row_major"
"""A unit attribute: every tensor argument is row-major, without gaps."""

DISJOINT = "opdef.disjoint"
"""An `array<i64: ...>` of positions: no other argument overlaps one of these."""


def disjoint_arguments(function: Operation) -> list[int]:
    positions = function.attributes.get(DISJOINT)
    return [*map(int, positions.get_values())] if isinstance(positions, DenseArrayBase) else []
