from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.rewriter import Rewriter

import opdialect
from opdialect.dialects.pyboost import CallOp
from opdialect.text.unchecked import replace_keeping_values

PROGRAM = """
%x = "ms.ones"() {shape = [2]} : () -> tensor<2xf32>
%y = "ms.add"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
%z = "ms.add_ext"(%x, %y) {alpha = 2} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
"""


def through_xdsl(op, cls, properties):
    parts = {"operands": op.operands, "result_types": op.result_types, "attributes": op.attributes}
    Rewriter.replace_op(op, cls.create(properties=properties, **parts))


def test_the_quick_replacement_does_what_the_rewriter_does():
    def outcome(replace):
        module = opdialect.parse(PROGRAM)
        for op in list(module.ops):
            replace(op, CallOp, {"callee": SymbolRefAttr("stub")})
            assert op.parent is None
        ops = list(module.ops)
        assert list(reversed(module.ops)) == ops[::-1]
        assert all(op.parent is module.body.block and op.results[0].op is op for op in ops)
        uses = [
            sorted((ops.index(use.operation), use.index) for use in op.results[0].uses)
            for op in ops
        ]
        return str(module), uses

    assert outcome(replace_keeping_values) == outcome(through_xdsl)
