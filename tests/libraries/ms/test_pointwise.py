"""The pointwise families on every dtype, at the edges of their domains, and on bad calls."""

import itertools
import math

import ml_dtypes  # noqa: F401  Makes "bfloat16" a name that NumPy knows.
import numpy as np
import pytest

import opdialect
from opdialect import OperatorError
from opdialect.libraries.ms.pointwise.arithmetic import polar_gradient
from opdialect.model.kinds import Kind

ms = opdialect.load("ms")
ops = ms.stubs()

FAMILIES = ("unary", "arithmetic", "comparison", "selection", "activation", "softmax", "random")
NAMES = [
    name
    for name in ms
    if ms[name].definition.location.file.endswith(
        tuple(f"{family}.py" for family in (*FAMILIES, "elementwise"))
    )
]
DTYPES = ("bool", "uint8", "int32", "float16", "bfloat16", "float32", "float64", "complex64")
SEED = np.array(7), np.array(0)
INF, NAN = math.inf, math.nan


def candidates(argument, shape, dtype):
    """Values for one argument; the operator refuses the combinations that are invalid."""
    if argument.name in ("seed", "offset"):
        return [np.array(3)]
    if argument.kind is Kind.TENSOR:
        allowed = argument.dtypes or DTYPES
        own = np.ones(shape, dtype if dtype in allowed else allowed[0])
        tensors = [own, np.ones((), own.dtype), np.ones(16 * (own.size > 0), own.dtype)]
        return [tensors] if argument.depth else tensors
    if argument.depth:
        return [(0,), shape]
    by_kind = {
        Kind.NUMBER: [1, 0.5, -2],
        Kind.FLOAT: [0.25],
        Kind.INT: [-1, 1],
        Kind.BOOL: [False, True],
        Kind.DTYPE: [dtype],
        Kind.ENUM: argument.choices[:2],
    }
    return [*by_kind[argument.kind], *[None] * argument.optional]


@pytest.mark.parametrize("name", NAMES)
def test_kernel_agrees_with_rule(name):
    ran = 0
    for shape, dtype in itertools.product([(), (0, 2), (2, 2)], DTYPES):
        options = [candidates(argument, shape, dtype) for argument in ms[name].arguments]
        for call in itertools.product(*options):
            try:
                with np.errstate(all="ignore"):
                    results = ms[name](*call)
            except OperatorError:
                continue
            ran += 1
            results = results if isinstance(results, tuple) else (results,)
            for result, spec in zip(results, ms[name].infer(*call), strict=True):
                assert (result.shape, result.dtype.name) == (spec.shape, str(spec.dtype)), call
    assert ran


def floats(*values, dtype="float32"):
    return np.array(values, dtype)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("sigmoid", [floats(-INF, -50, 200, INF)], [0, math.exp(-50), 1, 1]),
        ("softplus_ext", [floats(-200, 200)], [0, 200]),
        ("mish_ext", [floats(-200, 200)], [0, 200]),
        ("silu_grad", [floats(1, 1), floats(-200, 200)], [0, 1]),
        ("mish_grad_ext", [floats(1, 1), floats(-200, 200)], [0, 1]),
        ("elu_ext", [floats(-INF, 200, NAN)], [-1, 200, NAN]),
        ("softmax", [floats(1000, 1000, -INF)], [0.5, 0.5, 0]),
        ("relu_grad", [np.full(2000, INF), np.zeros(2000)], np.zeros(2000)),
        ("logaddexp", [np.full(2000, -INF), np.full(2000, -INF)], np.full(2000, -INF)),
        ("xlogy", [floats(0, 0, 1), floats(0, NAN, 1)], [0, NAN, 0]),
        ("sinc", [floats(0)], [1]),
        ("lerp", [floats(1e8), floats(1), floats(1)], [1]),
        ("muls", [floats(2**-10, dtype="float16"), 2.0**20], [1024]),
        ("pow", [np.array([1, -1, -1, 2]), np.array([-3, -3, -2, -1])], [1, -1, 1, 0]),
        ("divmod", [np.array([-7, 7]), np.array([2, -2]), "trunc"], [-3, -3]),
        ("remainder_tensor_scalar", [np.array([100], "uint8"), 300], [100]),
        ("clamp_scalar", [np.array([0, 255], "uint8"), -1, 300], [0, 255]),
        ("clamp_scalar", [np.array([0, 3]), 0.5], [0.5, 3]),
        ("round", [np.array([15, 25, -15, 26]), -1], [20, 20, -20, 30]),
        ("round", [floats(3e38, 0.5), 50], [3e38, 0.5]),
        ("erf", [np.array([1], "int32")], [math.erf(1)]),
        ("nan_to_num", [floats(NAN, -INF, dtype="float16")], [0, -65504]),
    ],
)
def test_edge_values(name, arguments, expected):
    np.testing.assert_allclose(ms[name](*arguments), expected, rtol=1e-6, atol=1e-30)


@pytest.mark.parametrize("scale", [1, 1e5, 1e30, INF])
def test_large_float32_division_is_exact(scale):
    x, y = np.random.default_rng(0).uniform(0.25, 9, (2, 4096)).astype("float32")
    x[::2], y[::3] = -x[::2], -y[::3]
    x[:999] = y[:999] * np.arange(-499, 500, dtype="float32")
    x[999:] *= np.float32(scale)
    with np.errstate(invalid="ignore"):
        for ours, expected in (
            (ops.fmod_tensor(x, y), np.fmod(x, y)),
            (ops.remainder_tensor_tensor(x, y), np.remainder(x, y)),
            (ops.divmod(x, y, "floor"), np.floor_divide(x, y)),
            (ops.inplace_divmod(x.copy(), y, "floor"), np.floor_divide(x, y)),
        ):
            np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("inplace_add_ext", [np.ones(1), np.ones(2)], "'other' must broadcast"),
        ("inplace_mul", [np.ones(2, int), np.ones(2)], "cannot be written into int64"),
        ("inplace_divs", [np.ones(2, int), 2], "cannot hold a true quotient"),
        ("add_ext", [np.ones(2, int), 1, 0.5], "'alpha' is 0.5"),
        ("clamp_scalar", [np.ones(2)], "at least one of 'min' and 'max'"),
        ("prelu", [np.ones((2, 3)), np.ones(2)], "one for each of 3 channels"),
        ("randint", [0, 300, (2,), *SEED, "uint8"], "that uint8 holds"),
        ("bernoulli_ext", [floats(1.5), *SEED], "probabilities"),
        ("multinomial_ext", [floats(1, 0), 2, False, *SEED], "fewer than 2 categories"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(OperatorError, match=f"{name}: .*{message}"):
        ms[name](*arguments)


def test_draws_follow_seed_and_offset():
    def draw(seed, offset):
        return tuple(ops.rand_ext((4,), np.array(seed), np.array(offset)))

    assert draw(1, 2) == draw(1, 2)
    assert len({draw(1, 2), draw(2, 1), draw(1, 3), draw(-1, 2)}) == 4


def test_draws_have_their_distributions():
    count = 40_000
    normal = ops.normal_float_float(1.0, 2.0, (count,), *SEED)
    assert (normal.mean(), normal.std()) == pytest.approx((1, 2), abs=0.05)
    for dtype in ("bfloat16", "float16", "float32"):
        uniform = ops.uniform_ext(np.empty(count, dtype), -1, 3, *SEED).astype(float)
        assert -1 <= uniform.min() < uniform.max() < 3
        assert uniform.mean() == pytest.approx(1, abs=0.03)
    assert ops.bernoulli_ext(np.full(count, 0.3), *SEED).mean() == pytest.approx(0.3, abs=0.01)
    assert set(ops.randint(-1, 2, (99,), *SEED)) == {-1, 0, 1}
    assert sorted(ops.randperm_ext(9, *SEED)) == list(range(9))


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_follows_the_weights(replacement):
    picks = ops.multinomial_ext(np.tile([0.0, 1, 0, 3, 0], (20_000, 1)), 2, replacement, *SEED)
    shares = np.bincount(picks[:, 0], minlength=5) / len(picks)
    assert shares == pytest.approx([0, 0.25, 0, 0.75, 0], rel=0.05)
    assert (picks[:, 0] == picks[:, 1]).any() == replacement


def test_dropout_mask_repeats_the_draw():
    input = np.ones((100, 101), "float32")
    output, mask = ops.dropout_ext(input, 0.25, *SEED)
    assert (output == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert output.max() == pytest.approx(4 / 3)
    np.testing.assert_array_equal(ops.dropout_do_mask_ext(input, mask, 0.25), output)
    assert not ops.dropout_ext(input, 1.0, *SEED)[0].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("function", "at", "expected"),
    [
        (lambda x: ops.maximum(x, 1.0), [0, 1, 2], [0, 0.5, 1]),
        (lambda x: ops.clamp_scalar(x, 0, 1), [-1, 0, 1, 2], [0, 1, 1, 0]),
        (lambda x: ops.pow(x, np.array([0.0, 2])), [0, 0], [0, 0]),
        (lambda x: ops.pow(np.zeros(1), x), [2], [0]),
        (lambda x: ops.pow_scalar_tensor(0, x), [2], [0]),
        (lambda x: ops.atan2_ext(x, x), [0], [0]),
        (lambda x: ops.xlogy(x, np.zeros(1)), [0], [0]),
        (lambda x: ops.softmax(ops.reshape(x, (2, 2)), (0, 1)), [0, 1, 2, 3], [0, 0, 0, 0]),
        (ops.sinc, [0], [0]),
        (ops.abs, [0], [0]),
        (ops.relu, [0], [0]),
    ],
)
def test_gradients_at_awkward_points(function, at, expected):
    def loss(x):
        return ops.sum_ext(ops.cast(function(x), "float64"))

    (gradient,) = opdialect.grad(loss, (0,))(np.array(at, float))
    np.testing.assert_allclose(gradient, expected, atol=1e-12)


def test_polar_gradient():
    """`grad` stops at complex values, so the rule runs here as the plain Python that it is."""
    point, dout = np.array([1.5, 0.7]), np.array(2 - 3j)

    def loss(at):
        return (ops.polar(*at) * dout.conj()).real

    slopes = [(loss(point + step) - loss(point - step)) / 2e-6 for step in np.eye(2) * 1e-6]
    np.testing.assert_allclose(polar_gradient(*point, dout), slopes, rtol=1e-6)


@pytest.mark.parametrize("name", ["erf", "erfc", "erfinv", "elu_ext", "softplus_ext"])
def test_large_float32_tensors_stay_accurate_in_the_tails(name):
    tiny = np.geomspace(1e-30, 0.9999999, 2000)
    far = [] if name == "erfinv" else np.linspace(-9, 9, 2000)
    x = np.concatenate((tiny, -tiny, 1 - tiny[tiny > 1e-7], far)).astype(np.float32)
    np.testing.assert_allclose(ops[name](x), ops[name](x.astype(np.float64)), 1e-5, 1e-37)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64", "complex128"])
def test_a_large_selection_keeps_every_bit(dtype):
    condition = np.arange(4096).reshape(64, 64) % 3 == 0
    left, right = np.arange(64).astype(dtype), np.ones((2, 64, 1), dtype)
    chosen = ops.select(condition, left, right)
    assert chosen.tobytes() == np.where(condition, left, right).tobytes()


def test_an_int_that_does_not_fit_keeps_its_value_where_the_result_can_show_it():
    x = np.uint8([1, 100])
    assert ops.div(x, 256).tolist() == [1 / 256, 100 / 256]
    assert ops.less(x, 300).all() and ops.greater(x, -1).all() and not ops.equal(x, 257).any()
    assert ops.add(x, 300).tolist() == [45, 144]
    assert ops.less(-1, np.uint64([0, 2**64 - 1])).all()
    for quotient in (ops.div(np.uint64([4]), -2), ops.div(-8, np.uint8([4]))):
        np.testing.assert_array_equal(quotient, np.float32([-2]), strict=True)
