"""`--canonicalize` and `--cse` keep every bit of a program's results, and what shares memory."""

from random import Random

import numpy as np
import pytest

import opdialect
from opdialect import DiagnosticError, Dialect, FloatTensor, Program, Tensor, TensorSpec, trace

ms = opdialect.load("ms")
ops = ms.stubs()
ROWS = TensorSpec(("n", 4), "float32")
ONES = np.ones((2, 2), np.float32)

STEPS = [
    lambda x, y: ops.neg(x),
    lambda x, y: ops.neg(ops.neg(x)),
    lambda x, y: ops.transpose(x, (1, 0)),
    lambda x, y: ops.transpose_ext(x, 0, 1),
    lambda x, y: ops.t_ext(x),
    lambda x, y: ops.reshape(x, (2, 2)),
    lambda x, y: ops.reshape(ops.reshape(x, (-1,)), (2, 2)),
    lambda x, y: ops.broadcast_to(x, (2, 2)),
    lambda x, y: ops.slice_ext(x, 0, 0, 2, 1),
    lambda x, y: ops.contiguous(x),
    lambda x, y: ops.clone(x),
    lambda x, y: ops.cast(x, "float32"),
    lambda x, y: ops.cast(ops.cast(x, "float64"), "float32"),
    lambda x, y: ops.cast(ops.cast(x, "float16"), "float32"),
    lambda x, y: ops.mul(x, 1),
    lambda x, y: ops.mul(ONES, x),
    lambda x, y: ops.div(x, 1.0),
    lambda x, y: ops.add(x, 0),
    lambda x, y: ops.add(x, -0.0),
    lambda x, y: ops.sub(x, 0),
    lambda x, y: ops.sub(x, -0.0),
    lambda x, y: ops.abs(x),
    lambda x, y: ops.relu(x),
    lambda x, y: ops.ones((2, 2), "float32"),
    lambda x, y: ops.add(x, y),
]


def random_function(seed):
    def function(*arguments):
        random, values = Random(seed), [*arguments]
        for _ in range(12):
            x, y = random.choice(values[-2:]), random.choice(values)
            if seed % 2 and random.random() < 0.2:
                ops.inplace_adds_ext(y, 3.0)
            values.append(random.choice(STEPS)(x, y))
        return values[-1], random.choice(values), random.choice(values)

    return function


def outcome(function):
    x = np.array([[-0.0, np.nan], [0.1, -np.inf]], np.float32)
    y = np.array([[0.0, -0.0], [1e-9, 7]], np.float32).T
    with np.errstate(all="ignore"):
        results = function(x, y)
    shared = [np.shares_memory(result, given) for result in results for given in (x, y)]
    return [each.tobytes() for each in (*results, x, y)], shared


def names(module):
    return [op.name for op in module.function.body.ops]


def test_random_programs_keep_their_results():
    before = after = 0
    for seed in range(40):
        module = trace(random_function(seed), ONES, ONES, name="f")
        bits, shared = outcome(Program(module)["f"])
        opdialect.run_passes(module, "dce")
        has_reshapes = "ms.reshape" in names(module)
        before += len(names(module))
        opdialect.run_passes(module, ["canonicalize", "cse,canonicalize,cse"][seed // 2 % 2])
        after += len(names(module))
        new_bits, new_shared = outcome(Program(module)["f"])
        assert new_bits == bits, seed
        # A merged reshape may view what the first of the two had to copy.
        assert new_shared == shared or has_reshapes, seed
    assert after < 0.8 * before


def test_a_computed_shape_that_is_the_tensors_own():
    def function(x):
        halves = ops.reshape(x, (x.shape[0], 2, 2))
        return ops.sin(ops.reshape(halves, (x.shape[0], 4)))

    module = trace(function, ROWS)
    opdialect.run_passes(module, "canonicalize")
    assert names(module) == ["ms.sin", "func.return"]


def scaling():
    my = Dialect("scaling")

    @my.operator
    def scale(x: FloatTensor, by: float) -> Tensor:
        return x

    scale.kernel(lambda x, by: x * np.float32(by))
    return scale


def test_a_users_pattern_and_kernel():
    scale = scaling()

    @scale.pattern
    def merged(op):
        if not isinstance(inner := op.x.owner, scale.op_class):
            return None
        return scale.build(inner.x, inner.by * op.by)

    def function(x):
        return scale(scale(x, 2.0), 4.0) + scale(ops.ones((4,), "float32"), 3.0)

    module = trace(function, ROWS, name="f")
    opdialect.run_passes(module, "canonicalize")
    assert names(module) == ["scaling.scale", "arith.constant", "ms.add", "func.return"]
    assert Program(module)["f"](np.ones((1, 4), np.float32)).tolist() == [[11] * 4]


def test_operators_that_only_the_ir_defines(tmp_path):
    (tmp_path / "ops.py").write_text(
        "from opdialect import Dialect, Tensor\nmy = Dialect('my')\n"
        "@my.operator\ndef flip(x: Tensor) -> Tensor:\n    return x\n"
        "flip.kernel(lambda x: x[::-1].copy())\n"
        "@flip.pattern\ndef twice(op):\n"
        "    return op.x.owner.x if getattr(op.x.owner, 'name', '') == 'my.flip' else None\n"
    )
    (tmp_path / "program.mlir").write_text("""
        !t = tensor<2xi32>
        func.func @f(%x: !t) -> !t {
          %c = arith.constant dense<[1, 2]> : !t
          %0 = "my.flip"(%c) : (!t) -> !t
          %1 = "my.flip"(%x) : (!t) -> !t
          %2 = "my.flip"(%1) : (!t) -> !t
          %3 = "ms.add"(%0, %2) : (!t, !t) -> !t
          return %3 : !t
        }""")
    module = opdialect.read(tmp_path / "ops.py", tmp_path / "program.mlir")
    opdialect.run_passes(module, "canonicalize")
    assert '"my.flip"(' not in str(module) and "dense<[2, 1]>" in str(module)


def test_a_composite_folds_through_its_body_unless_that_is_random():
    my, op = Dialect("folded"), ms.operators

    @my.composite
    def doubled(x: FloatTensor) -> Tensor:
        return x + x

    @my.composite
    def noisy(x: FloatTensor, key: Tensor) -> Tensor:
        return x + op.randn_like(x, key, key)

    module = trace(lambda: noisy(doubled(ONES), np.array(1)))
    opdialect.run_passes(module, "canonicalize")
    assert "folded.doubled" not in names(module) and "folded.noisy" in names(module)


def test_a_declined_pattern_leaves_nothing_behind():
    scale = scaling()
    scale.pattern(lambda op: ms["mul"].build(op.x, op.by))
    module = trace(lambda x: ops.inplace_adds_ext(scale(x, 2.0), 1.0), ROWS)
    before = str(module)
    opdialect.run_passes(module, "canonicalize")
    assert str(module) == before


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (lambda op: op.factor, "the pattern '<lambda>' of 'scaling.scale' failed: AttributeError"),
        (lambda op: 2, "must return None, or an SSA value for each result"),
        (lambda op: ms["cast"].build(op.x, "int32"), "gives tensor<4xi32> in place of"),
    ],
)
def test_a_mistake_in_a_pattern_is_located(pattern, message):
    scale = scaling()
    scale.pattern(pattern)
    module = trace(lambda x: scale(x, 2.0), TensorSpec((4,), "float32"))
    with pytest.raises(DiagnosticError, match=message) as raised:
        opdialect.run_passes(module, "canonicalize")
    assert "test_canonicalize.py" in str(raised.value)
