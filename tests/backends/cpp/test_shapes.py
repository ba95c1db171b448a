import pytest
from xdsl.dialects import arith
from xdsl.ir import Block, Region

import opdialect
from opdialect.backends.cpp.shapes import write_rule
from opdialect.dialects.shapecalc.regions import YieldOp
from opdialect.dialects.shapecalc.types import INT


def rule_of(operation):
    block = Block(arg_types=[INT, INT])
    op = operation(*block.args)
    block.add_ops([op, YieldOp.of(op.results)])
    return write_rule("shapes", "f", Region(block), ["a", "b"])


def test_an_operation_without_a_spelling_is_an_error():
    assert "rule.minsi(" in rule_of(arith.MinSIOp)
    with pytest.raises(opdialect.DiagnosticError, match=r"'arith.remsi' has no spelling in C\+\+"):
        rule_of(arith.RemSIOp)
