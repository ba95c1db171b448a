"""Each signature of `aten` against PyTorch's own schema."""

import pytest
import torch

import opdialect
from opdialect.model.aten import SKIPPED, overload_of
from opdialect.model.definition import ABSENT

ATEN = opdialect.load("aten")

KINDS = {
    **dict.fromkeys(("int", "SymInt"), "int"),
    **dict.fromkeys(("bool", "SymBool"), "bool"),
    **dict.fromkeys(("str", "Device", "Layout", "MemoryFormat", "Generator"), "string"),
    "Tensor": "tensor",
    "float": "float",
    "number": "number",
    "ScalarType": "dtype",
}
ENUM_DEFAULTS = {
    ("MemoryFormat", 0): "contiguous_format",
    ("Optional[MemoryFormat]", 0): "contiguous_format",
    ("Optional[ScalarType]", 4): "int64",
    ("Optional[Layout]", 0): "strided",
}


def type_name(type):
    """In our spelling. A list of optional tensors is a plain list, and `skipped`."""
    if isinstance(type, torch.OptionalType):
        return f"{type_name(type.getElementType())}?"
    if isinstance(type, torch.ListType):
        return f"list<{type_name(type.getElementType()).removesuffix('?')}>"
    return KINDS[str(type)]


def default_of(argument):
    if not argument.has_default_value():
        return ABSENT
    value = argument.default_value
    if isinstance(value, list):
        return tuple(value)
    return ENUM_DEFAULTS.get((str(argument.real_type), value), value)


def schema_of(operator):
    name, _, overload = overload_of(operator.definition).partition(".")
    return getattr(getattr(torch.ops.aten, name), overload)._schema


@pytest.mark.parametrize("name", ATEN)
def test_signature(name):
    operator = ATEN[name]
    schema, definition = schema_of(operator), operator.definition
    ours = [
        (each.name, each.type_name.replace("enum", "string"), each.default)
        for each in definition.arguments
        if each.name != SKIPPED
    ]
    theirs = [(each.name, type_name(each.real_type), default_of(each)) for each in schema.arguments]
    assert ours == theirs
    takes_nones = any("List[Optional" in str(each.real_type) for each in schema.arguments)
    assert takes_nones == (len(definition.arguments) > len(ours))
    assert [each.type_name for each in definition.results] == [
        type_name(each.real_type) for each in schema.returns
    ]

    # A write that we miss, or a view that we do not declare, would let passes go wrong.
    aliased = {each.name: each.alias_info for each in schema.arguments if each.alias_info}
    for argument in definition.arguments:
        if argument.name in aliased:
            assert argument.written or definition.effects.view == argument.name
        if argument.written:
            assert argument.name in aliased or argument.name.startswith("running_")


def test_no_two_overloads_share_a_name_in_the_ir():
    assert len(ATEN.schemas) == len(ATEN)
