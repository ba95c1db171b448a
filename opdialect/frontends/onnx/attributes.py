"""The attributes of nodes, as the arguments of operators."""

from typing import Any

from onnx import AttributeProto

from opdialect.model.kinds import Kind

ATTRIBUTE_KINDS: dict[int, tuple[Kind, int]] = {
    AttributeProto.INT: (Kind.INT, 0),
    AttributeProto.INTS: (Kind.INT, 1),
    AttributeProto.FLOAT: (Kind.FLOAT, 0),
    AttributeProto.FLOATS: (Kind.FLOAT, 1),
    AttributeProto.STRING: (Kind.STRING, 0),
    AttributeProto.STRINGS: (Kind.STRING, 1),
    AttributeProto.TENSOR: (Kind.TENSOR, 0),
}
"""The kind and the depth of lists. An attribute that holds a tensor is an operand here."""


def plain_value(value: Any) -> Any:
    """What `onnx.helper.get_attribute_value` gives, with strings for bytes and tuples for lists."""
    if isinstance(value, list):
        return tuple(map(plain_value, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value
