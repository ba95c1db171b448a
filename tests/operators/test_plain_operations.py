"""Definitions and stubs are made without xDSL's constructor, and must not differ for it."""

import opdialect
from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.pyboost.argument_steps import argument_steps
from opdialect.operators.irdl.writing import irdl_operation


def test_they_equal_their_clones_which_xdsl_constructs():
    for operator in opdialect.load("ms").values():
        definition = operator.definition
        for op in (irdl_operation(definition), OperatorOp.of(definition)):
            assert op.is_structurally_equivalent(op.clone()), definition.name
        steps, _ = argument_steps(definition)
        for step in steps.ops:
            clone = step.clone()
            assert (step.attributes, step.properties) == (clone.attributes, clone.properties)
            assert (step.result_types, step.location) == (clone.result_types, clone.location)
