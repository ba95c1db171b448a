"""Each model is also written back, and that file run by ONNX's reference evaluator."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import opdialect
from tests.onnx_models import inferred, main_of, saved, written

X = np.arange(6, dtype="float32").reshape(2, 3)
BRANCHES = """g (bool c, float[n, 3] x) => (float[rows, 3] y) {
    y = If(c) <
        then_branch = t () => (float[n, 3] a) { a = Neg(x) },
        else_branch = e () => (float[m, 3] b) { b = Concat <axis = 0> (x, x) }
    >
}"""
DOUBLING = """g (int64 turns, float[n, 3] x) => (float[n, 3] last, float[t, n, 3] all)
    <bool start = {1}, float limit = {30.0}> {
    last, all = Loop(turns, start, x) <
        body = b (int64 i, bool c, float[n, 3] s) => (bool more, float[n, 3] next, float[n, 3] it) {
            next = Add(s, s)
            it = Identity(s)
            top = ReduceMax <keepdims = 0> (next)
            more = Less(top, limit)
        }
    >
}"""
SUMS = """g (float[n] zero, float[n, t] x) => (float[n] total, float[n, t] sums) {
    total, sums = Scan(zero, x) <
        num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = b (float[n] s, float[n] e) => (float[n] next, float[n] it) {
            next = Add(s, e)
            it = Identity(next)
        }
    >
}"""
SQUEEZE_IF_ONE = """g (float[n, 3] x) => (float y) <int64[1] one = {1}> {
    width = Shape <start = 1> (x)
    is_one = Equal(width, one)
    y = If(is_one) <
        then_branch = t () => (float[n] a) { a = Squeeze(x, one) },
        else_branch = e () => (float[n, 3] b) { b = Identity(x) }
    >
}"""
REVERSED_ROWS = """g (float[n, 3] x) => (float[n, 3] y) <int64 last = {-1}> {
    rows = SplitToSequence <keepdims = 0> (x)
    count = SequenceLength(rows)
    none = SequenceEmpty()
    all = Loop(count, , none) <
        body = b (int64 i, bool c, seq(float) s) => (bool more, seq(float) next) {
            more = Identity(c)
            back = Sub(last, i)
            row = SequenceAt(rows, back)
            longer = SequenceInsert(s, row)
            next = Identity(longer)
        }
    >
    y = ConcatFromSequence <axis = 0, new_axis = 1> (all)
}"""
SQUEEZED = SQUEEZE_IF_ONE.replace("n, 3", "n, 1")


@pytest.mark.parametrize(
    ("text", "inputs", "expected"),
    [
        (BRANCHES, [np.array(True), X], [-X]),
        (BRANCHES, [np.array(False), X], [np.vstack([X, X])]),
        (DOUBLING, [np.array(2), X], [4 * X, np.stack([X, 2 * X])]),
        (DOUBLING, [np.array(9), X], [8 * X, np.stack([X, 2 * X, 4 * X])]),
        (SUMS, [X[:, 0] * 0, X], [X.sum(1), X[:, ::-1].cumsum(1)[:, ::-1]]),
        (SQUEEZE_IF_ONE, [X], [X]),
        (SQUEEZED, [X[:, :1]], [X[:, 0]]),
        (REVERSED_ROWS, [X], [X[::-1]]),
    ],
    ids=["then", "else", "count", "condition", "scan", "dead-then", "dead-else", "sequence"],
)
def test_results(tmp_path, text, inputs, expected):
    module = opdialect.read(saved(tmp_path, text))
    found = opdialect.Program(module)["main"](*inputs)
    model = written(module)
    feed = {each.name: array for each, array in zip(model.graph.input, inputs, strict=True)}
    for results in (
        found if len(expected) > 1 else [found],
        ReferenceEvaluator(model).run(None, feed),
    ):
        for result, array in zip(results, expected, strict=True):
            np.testing.assert_array_equal(result, array, strict=True)


def test_a_loop_of_no_turns_gives_an_empty_stack(tmp_path):
    last, stack = main_of(saved(tmp_path, DOUBLING))(np.array(0), X)
    assert (last == X).all()
    assert stack.shape == (0, 2, 3)


def test_shapes_pass_through(tmp_path):
    assert inferred(saved(tmp_path, BRANCHES))[0][1:] == (3,)
    last, stack = inferred(saved(tmp_path, DOUBLING))
    assert last == stack[1:] == ("n", 3)
    assert inferred(saved(tmp_path, SUMS)) == [("n",), ("n", "t")]


def test_a_branch_that_shapes_rule_out_has_no_say(tmp_path):
    assert inferred(saved(tmp_path, SQUEEZE_IF_ONE)) == [("n", 3)]
    assert inferred(saved(tmp_path, SQUEEZED)) == [("n",)]


@pytest.mark.parametrize("pipeline", ["canonicalize", "decompose", "differentiate"])
def test_passes_drop_a_dead_branch(tmp_path, pipeline):
    module = opdialect.read(saved(tmp_path, SQUEEZE_IF_ONE))
    opdialect.run_passes(module, f"infer-shapes,{pipeline}", verify_each=True)
    assert "scf.if" not in str(module.body.block.last_op)
    *_, function = opdialect.Program(module).values()
    arguments = [X, X] if "differentiate" in pipeline else [X]
    np.testing.assert_array_equal(function(*arguments), X)
