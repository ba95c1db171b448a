"""All that IRDL can say of a definition's ports, for its `irdl.operation` and for its op class.

IRDL cannot constrain a builtin tensor's dtype or rank, nor what a list holds. Those checks stay
with the verifier.
"""

from typing import TypeAlias

from xdsl.dialects.builtin import BoolAttr, StringAttr
from xdsl.ir import Attribute

from opdialect.model.definition import Argument, Port
from opdialect.model.kinds import Kind

Alternative: TypeAlias = str | Attribute
"""The name of a base, as `irdl.base` takes it, or the one attribute of an `irdl.is`."""

RANKED, UNRANKED = "!builtin.tensor", "!builtin.unranked_tensor"
INT_LIST, LIST = "#builtin.dense_array", "#builtin.array"

_SCALARS: dict[Kind, tuple[Alternative, ...]] = {
    Kind.BOOL: (BoolAttr.from_bool(False), BoolAttr.from_bool(True)),
    Kind.INT: ("#builtin.integer",),
    Kind.FLOAT: ("#builtin.float",),
    Kind.NUMBER: ("#builtin.integer", "#builtin.float"),
    Kind.STRING: ("#builtin.string",),
    Kind.DTYPE: ("#builtin.type", "#builtin.string"),
}


def alternatives_of(port: Port) -> tuple[Alternative, ...]:
    """What each of its operands, or its attribute, may be. Empty if IRDL must allow anything."""
    is_argument = isinstance(port, Argument)
    if is_argument and _has_other_forms(port):
        return ()
    if port.kind is Kind.TENSOR:
        return RANKED, UNRANKED
    if not is_argument or port.is_operand:
        return ()
    if port.depth:
        return (INT_LIST if port.kind.base is Kind.INT and port.depth == 1 else LIST,)
    if port.choices:
        return tuple(map(StringAttr, port.choices))
    return _SCALARS.get(port.kind) or _SCALARS.get(port.kind.base, ())


def _has_other_forms(argument: Argument) -> bool:
    """Whether a use may give something else in its place, such as a number for a list."""
    # A tensor that stands for a number or a list is an operand, and leaves the attribute out.
    casts = [cast for cast in argument.casts if cast != "tensor"]
    if not argument.depth:
        return bool(casts)
    return bool(argument.handler) or not all(cast.startswith(("list", "tuple")) for cast in casts)
