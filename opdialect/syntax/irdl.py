"""IRDL as MLIR spells it, where xDSL would refuse it."""

from xdsl.ir import Block, Operation

DEFINITIONS = ("irdl.operation", "irdl.type", "irdl.attribute")


def adopt_upstream_spelling(dialect: Operation) -> None:
    """An empty body may be written `{}`, and one property has another name in generic form."""
    pending = [dialect]
    while pending:
        op = pending.pop()
        if op.name == "irdl.attributes" and "attributeValueNames" in op.properties:
            op.properties["attribute_value_names"] = op.properties.pop("attributeValueNames")
        elif op is dialect or op.name in DEFINITIONS:
            for region in op.regions:
                if region.first_block is None:
                    region.add_block(Block())
                pending += region.blocks[0].ops
