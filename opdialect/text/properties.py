"""Properties that MLIR 21 prints in generic form, and that xDSL's operations do not define."""

from xdsl.ir import Operation

_HINTS = {"func.func": "no_inline", "func.call": "no_inline", "arith.trunci": "overflowFlags"}
"""None changes a result that is defined. Both tools take them among the attributes too."""


def move_unknown_properties(op: Operation) -> None:
    if (name := _HINTS.get(op.name)) in op.properties:
        op.attributes[name] = op.properties.pop(name)
