"""IRDL as MLIR spells it, where xDSL spells it otherwise."""

from collections.abc import Mapping

from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.parser import Parser

DEFINITIONS = ("irdl.operation", "irdl.type", "irdl.attribute")

UPSTREAM_PROPERTIES = {
    "irdl.attributes": {"attribute_value_names": "attributeValueNames"},
    "irdl.region": {
        "constrained_arguments": "constrainedArguments",
        "number_of_blocks": "numberOfBlocks",
    },
}
"""xDSL's name for a property, and MLIR's. We read both, and write MLIR's."""


def adopt_upstream_spelling(dialect: Operation) -> None:
    """An empty body may be written `{}`, and some properties have other names in generic form."""
    pending = [dialect]
    while pending:
        op = pending.pop()
        for ours, theirs in UPSTREAM_PROPERTIES.get(op.name, {}).items():
            if theirs in op.properties:
                op.properties[ours] = op.properties.pop(theirs)
        if op is dialect or op.name in DEFINITIONS:
            for region in op.regions:
                if region.first_block is None:
                    region.add_block(Block())
                pending += region.blocks[0].ops


def parse_custom(parser: Parser, op_type: type[Operation]) -> Operation:
    """What follows an IRDL operation's name. MLIR allows attributes there, and xDSL does not."""
    if op_type.name != "irdl.dialect" and op_type.name not in DEFINITIONS:
        op = op_type.parse(parser)
        op.attributes |= parser.parse_optional_attr_dict()
        return op
    name = parser.parse_symbol_name()
    attributes = parser.parse_optional_attr_dict_with_keyword()
    return op_type.create(
        properties={"sym_name": name},
        attributes=attributes.data if attributes else {},
        regions=[parser.parse_optional_region() or Region(Block())],
    )


def upstream_properties(op: Operation) -> Mapping[str, Attribute]:
    names = UPSTREAM_PROPERTIES[op.name]
    return {names.get(name, name): value for name, value in op.properties.items()}
