"""GraphEngine's dtypes and attribute types."""

from typing import NamedTuple

from opdialect.model.definition import Definition, Port
from opdialect.model.kinds import Kind


class DataType(NamedTuple):
    name: str
    """As the rest of the project spells it."""
    ge_name: str
    attribute_number: int
    """Its place in GE's C++ enum, which attributes hold."""
    descriptor_number: int
    """Its place in GE's protobuf enum, which tensor descriptors hold."""


DATA_TYPES = {
    row[0]: DataType(*row)
    for row in (
        ("float32", "DT_FLOAT", 0, 1),
        ("float16", "DT_FLOAT16", 1, 2),
        ("int8", "DT_INT8", 2, 3),
        ("int32", "DT_INT32", 3, 7),
        ("uint8", "DT_UINT8", 4, 4),
        ("int16", "DT_INT16", 6, 5),
        ("uint16", "DT_UINT16", 7, 6),
        ("uint32", "DT_UINT32", 8, 9),
        ("int64", "DT_INT64", 9, 8),
        ("uint64", "DT_UINT64", 10, 10),
        ("float64", "DT_DOUBLE", 11, 12),
        ("bool", "DT_BOOL", 12, 11),
        ("string", "DT_STRING", 13, 13),
        ("dual_sub_int8", "DT_DUAL_SUB_INT8", 14, 14),
        ("dual_sub_uint8", "DT_DUAL_SUB_UINT8", 15, 15),
        ("complex64", "DT_COMPLEX64", 16, 16),
        ("complex128", "DT_COMPLEX128", 17, 17),
        ("qint8", "DT_QINT8", 18, 18),
        ("qint16", "DT_QINT16", 19, 19),
        ("qint32", "DT_QINT32", 20, 20),
        ("quint8", "DT_QUINT8", 21, 21),
        ("quint16", "DT_QUINT16", 22, 22),
        ("resource", "DT_RESOURCE", 23, 23),
        ("string_ref", "DT_STRING_REF", 24, 24),
        ("dual", "DT_DUAL", 25, 25),
        ("variant", "DT_VARIANT", 26, 26),
        ("bfloat16", "DT_BF16", 27, 27),
        ("undefined", "DT_UNDEFINED", 28, 0),
        ("int4", "DT_INT4", 29, 28),
        ("uint1", "DT_UINT1", 30, 29),
        ("int2", "DT_INT2", 31, 30),
        ("uint2", "DT_UINT2", 32, 31),
        ("complex32", "DT_COMPLEX32", 33, 32),
    )
}
"""By our name, in the order of the C++ enum."""

ELEMENT_KINDS = {
    "Int": Kind.INT,
    "Float": Kind.FLOAT,
    "Bool": Kind.BOOL,
    "String": Kind.STRING,
    "Type": Kind.DTYPE,
}

ATTRIBUTE_TYPES: dict[str, tuple[Kind, int]] = {
    **{name: (kind, 0) for name, kind in ELEMENT_KINDS.items()},
    **{f"List{name}": (kind, 1) for name, kind in ELEMENT_KINDS.items()},
    "ListListInt": (Kind.INT, 2),
    "ListListFloat": (Kind.FLOAT, 2),
    **dict.fromkeys(("Tensor", "Bytes", "NamedAttrs"), (Kind.ANY, 0)),
    **dict.fromkeys(("ListTensor", "ListBytes", "ListNamedAttrs"), (Kind.ANY, 1)),
}
"""The kind and list depth of each type that a header can give an attribute."""

SCHEMA_LABEL = "ge_schema"
"""Marks a definition that was imported from GE, whatever its dialect is called."""
TYPE_LABEL = "ge_type"
"""GE's name for the type of an attribute whose kind is `any`."""

_ELEMENT_NAMES = {kind: name for name, kind in ELEMENT_KINDS.items()}


def attribute_type(port: Port) -> str | None:
    """The GE type that holds every value of an argument, if one does."""
    if element := _ELEMENT_NAMES.get(port.kind) or _ELEMENT_NAMES.get(port.kind.base):
        return "List" * port.depth + element
    named = dict(port.labels).get(TYPE_LABEL)
    return named if isinstance(named, str) else None


def is_schema(definition: Definition) -> bool:
    return (SCHEMA_LABEL, True) in definition.labels
