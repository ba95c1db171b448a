import numpy as np
import pytest
from xdsl.builder import Builder
from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

import opdialect
from opdialect import Dialect, FloatTensor, OperatorError, Program, Tensor, TensorSpec, trace

ms = opdialect.load("ms")
ops = ms.stubs()
ROWS = TensorSpec(("n", 4), "float32")
X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5


def find(module, name):
    return next(op for op in module.walk() if op.name == name)


def replacing_relu(make):
    """`relu(-x)` with the operations that `make` builds on `-x` in place of the relu."""

    class Replace(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name == "ms.relu":
                rewriter.replace(op, make(op.input))

    module = trace(lambda x: ops.relu(ops.neg(x)), ROWS, name="f")
    PatternRewriteWalker(Replace()).rewrite_module(module)
    function = module.function
    function.update_function_type()
    opdialect.verify(module)
    return module


def test_arguments_read_as_python_values_and_computed_ones_as_ssa_values():
    module = trace(lambda x: ops.reshape(ops.transpose(x, (1, 0)), (x.shape[0], 2, 2)), ROWS)
    assert find(module, "ms.transpose").input_perm == (1, 0)
    reshape = find(module, "ms.reshape")
    assert reshape.shape is find(module, "shapecalc.calc").results[0]
    assert ms["reshape"].build(*reshape.operands).output.type == reshape.output.type


@pytest.mark.parametrize("other", [2, 0.5, np.float32(3), X[0], X[0] > 0])
def test_build_takes_numbers_and_arrays(other):
    module = replacing_relu(lambda x: ms["mul"].build(x, other))
    result = Program(module)["f"](X)
    assert result.dtype == np.float32 and np.array_equal(result, -X * other)


def test_build_takes_results_that_are_not_inserted_yet():
    def make(x):
        doubled = ms["mul"].build(x, 2)
        return [doubled, ms["add"].build(doubled.results[0], 1)]

    assert np.array_equal(Program(replacing_relu(make))["f"](X), -X * 2 + 1)


@pytest.mark.parametrize(
    ("shape", "expected"), [(("2*n", 2), (6, 2)), ((2, "n", 2), (2, 3, 2)), (("4*n",), (12,))]
)
def test_build_takes_named_sizes(shape, expected):
    module = replacing_relu(lambda x: ms["reshape"].build(x, shape))
    assert TensorSpec.trusted(shape, "float32") == ms["reshape"].infer(ROWS, shape)[0]
    assert all(size in str(module.function.function_type.outputs) for size in map(str, shape))
    assert np.array_equal(Program(module)["f"](X), -X.reshape(expected))


def test_insert_needs_no_operand():
    module = trace(ops.relu, ROWS, name="f")
    relu = find(module, "ms.relu")
    shape = ("max(n, 5) % 3 + n // 2", 4)
    with pytest.raises(OperatorError, match=r"ones: no operand.* has the size 'n'"):
        ms["ones"].build(shape, "float32")
    with pytest.raises(OperatorError, match=r"neg: .*call insert\(builder"):
        ms["neg"].build(X)
    ones = ms["ones"].insert(Builder(InsertPoint.before(relu)), shape, "float32")
    Rewriter.replace_op(relu, [], ones.results)
    module.function.update_function_type()
    assert Program(module)["f"](X).shape == (3, 4)


def test_a_refused_call_leaves_the_program_as_it_was():
    module = trace(ops.relu, ROWS)
    (x,), before = module.function.args, str(module)
    with pytest.raises(OperatorError, match="add: "):
        ms["add"].build(x, np.ones(5, np.float32))
    with pytest.raises(OperatorError, match="reshape: "):
        ms["reshape"].build(x, ("n", -1, -1))
    assert str(module) == before and x.has_one_use()


def test_an_inserted_operator_needs_no_dialect_loaded():
    my = Dialect("inserted")

    @my.operator
    def twice(x: FloatTensor) -> Tensor:
        return x

    @my.operator
    def square(x: FloatTensor) -> Tensor:
        return x

    twice.kernel(lambda x: 2 * x)
    square.kernel(lambda x: x * x)

    @square.gradient
    def _(x, dout):
        return twice(x) * dout

    module = replacing_relu(square.build)
    assert np.array_equal(Program(module)["f"](X), X * X)
    assert np.array_equal(Program(module, opdialect.new_context())["f"](X), X * X)
    text = opdialect.emit(module, "mlir")
    assert np.array_equal(Program(opdialect.parse(text))["f"](X), X * X)
    opdialect.run_passes(module, "infer-shapes,lower-pyboost")
    assert np.array_equal(Program(module)["f"](X), X * X)
    assert "inserted.twice" in str(module)
