"""Activations, losses, attention and sampling in the tails, at extremes, and over long sums."""

import math

import ml_dtypes
import numpy as np
import pytest

import opdialect
from opdialect import OperatorError

ops = opdialect.load("ms").stubs()

pytestmark = pytest.mark.filterwarnings("error")

HALVES = ("float16", "bfloat16")
FLOATS = (*HALVES, "float32", "float64")
SEED = np.array(3), np.array(0)
INF, NAN = math.inf, math.nan


def gradients(function, *arguments, cotangent=1.0):
    def loss(*arguments):
        return ops.sum_ext(ops.mul(ops.cast(function(*arguments), "float64"), cotangent))

    return opdialect.grad(loss, tuple(range(len(arguments))))(*arguments)


def assert_near(actual, expected, steps=4):
    """Within a few steps of the spacing of the dtype, which ends at its smallest subnormal."""
    limits = ml_dtypes.finfo(actual.dtype)
    relative, absolute = steps * float(limits.eps), float(limits.smallest_subnormal)
    np.testing.assert_allclose(actual.astype(float), expected, relative, absolute)


def logistic(x):
    return 1 / (1 + math.exp(-x))


def gelu_gate(x):
    return logistic(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


@pytest.mark.parametrize(
    ("name", "dtype", "x", "cotangent", "slope"),
    [
        ("asinh_ext", "float32", -3e30, 1, 1 / 3e30),
        ("asinh_ext", "float64", 1e300, 1, 1e-300),
        ("asinh_ext", "float16", 1000, 1, 1e-3),
        ("acosh_ext", "float32", 2.0**100, 1, 2.0**-100),
        ("atan_ext", "float32", 2.0**70, 2.0**40, 2.0**-140),
        ("atan_ext", "float16", 512, 1024, 1 / (1 + 512**2)),
        ("atan_ext", "float32", INF, 1, 0),
        ("asin_ext", "float32", 1 - 2.0**-13, 1, (2.0**-12 - 2.0**-26) ** -0.5),
        ("atanh", "bfloat16", 1 - 2.0**-5, 1, 1 / (2.0**-4 - 2.0**-10)),
        ("reciprocal", "float16", 2.0**-10, 2.0**-12, -(2.0**20)),
        ("rsqrt", "float16", 2.0**-10, 3, -(2.0**14)),
        ("log10", "float16", 60000, 1024, 1 / 60000 / math.log(10)),
        ("exp", "float16", -15, 4096, math.exp(-15)),
        ("expm1", "float32", -30, 1, math.exp(-30)),
        ("tan", "float16", 1.5703125, 2.0**-10, math.cos(1.5703125) ** -2),
        ("sinc", "float32", 2.0**-14, 1, -(math.pi**2) / 3 * 2.0**-14),
        ("sinc", "float64", 1e-9, 1, -(math.pi**2) / 3 * 1e-9),
        ("sinc", "float64", 0.125, 1, -0.4049266071451671),
        ("sinc", "float32", 2.0**20 + 1, 1, -1 / (2.0**20 + 1)),
        ("erf", "float32", 1e30, 1, 0),
        ("tanh", "float16", 4, 1, math.cosh(4) ** -2),
        ("tanh", "float32", -12, 1, math.cosh(12) ** -2),
        ("tanh", "float32", 1000, 1, 0),
        ("sigmoid", "bfloat16", 7, 1, logistic(7) * logistic(-7)),
        ("sigmoid", "float64", 50, 1, math.exp(-50)),
        ("selu_ext", "float32", -20, 1, 1.7580993408473766 * math.exp(-20)),
        ("gelu", "float32", 1e25, 1, 1),
        ("gelu", "float32", -1e25, 1, 0),
        ("silu", "float32", 17, 1, logistic(17) * (1 + 17 * logistic(-17))),
        ("mish_ext", "float32", 1e30, 1, 1),
    ],
)
def test_gradients_in_the_tails(name, dtype, x, cotangent, slope):
    (gradient,) = gradients(ops[name], np.array([x], dtype), cotangent=cotangent)
    assert_near(gradient, slope * cotangent)


@pytest.mark.parametrize(
    ("name", "x", "attributes", "expected"),
    [
        ("gelu", [-5, 1e30], (), [-5 * gelu_gate(-5), 1e30]),
        ("sinc", [3, 1000.5, 3e38, 1e-44], (), [0, 1 / (1000.5 * math.pi), 0, 1]),
        ("log_softmax", [0, -25], (), [-math.exp(-25), -25]),
        ("softplus_ext", [1e30, -1e30], (1e20, INF), [1e30, 0]),
        ("softplus_ext", [0, 1e-30], (1e45, 20), [math.log(2) / 1e45, 1e-30]),
        ("leaky_relu_ext", [-1e-30, 0], (1e50,), [-1e20, 0]),
        ("elu_ext", [-1e-30, 1], (1e50,), [-1e20, 1]),
        ("elu_ext", [1, 3], (INF,), [1, 3]),
        ("hshrink", [0.1], (0.1,), [0.1]),
        ("softshrink", [0.1], (0.1,), [float(np.float32(0.1)) - 0.1]),
    ],
)
def test_float32_values_in_the_tails(name, x, attributes, expected):
    assert_near(ops[name](np.float32(x), *attributes), expected, steps=16)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "name", ["erf", "erfc", "erfinv", "elu_ext", "selu_ext", "softplus_ext", "gelu", "mish_ext"]
)
def test_a_value_does_not_depend_on_the_size(name, dtype):
    x = (np.linspace(-0.99, 0.99, 5000) * (1 if name == "erfinv" else 6)).astype(dtype)
    assert ops[name](x)[::50].tobytes() == ops[name](x[::50].copy()).tobytes()


@pytest.mark.parametrize(
    "function",
    [
        ops.softmax,
        ops.log_softmax,
        lambda x: ops.logsigmoid(x)[0],
        lambda x: ops.binary_cross_entropy_with_logits(x, ops.sigmoid(x), reduction="none"),
        lambda x: ops.upsample_linear1d(x, (13,)),
    ],
)
def test_a_row_does_not_depend_on_the_batch(function):
    x = np.random.default_rng(0).normal(0, 3, (1000, 1, 7)).astype("float32")
    np.testing.assert_array_equal(function(x)[:1], function(x[:1]))


@pytest.mark.parametrize("name", ["log", "log2", "log10", "log1p"])
def test_a_zero_cotangent_passes_the_logarithm_of_zero(name):
    with np.errstate(divide="ignore", invalid="ignore"):
        x = np.float32([-1 if name == "log1p" else 0])
        assert gradients(ops[name], x, cotangent=0.0)[0] == 0


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "log_softmax_ext"])
def test_an_unused_row_of_impossible_scores_gets_zeros(name, dtype):
    x, cotangent = np.array([[-INF, -INF], [0, 0]], dtype), np.array([[0.0, 0], [1, 0]])
    with np.errstate(invalid="ignore"):
        (gradient,) = gradients(ops[name], x, cotangent=cotangent)
    slope = 0.25 if name == "softmax" else 0.5
    assert gradient.tolist() == [[0, 0], [slope, -slope]]


@pytest.mark.parametrize(("dtype", "gap"), [("float16", 9), ("bfloat16", 9), ("float32", 25)])
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_confident_prediction_keeps_its_gradient(name, dtype, gap):
    (gradient,) = gradients(ops[name], np.array([gap, 0], dtype), cotangent=np.array([1.0, 0]))
    slope = logistic(-gap) * (logistic(gap) if name == "softmax" else 1)
    assert_near(gradient, [slope, -slope])


def test_softmax_down_a_long_leading_axis():
    x = np.tile(np.float32([[5000], [4999]]), (100_000, 2))
    share = logistic(1) / 100_000
    assert_near(ops.softmax(x, 0)[0], share)
    assert_near(ops.log_softmax(x, 0)[0], math.log(share))


def test_the_gate_of_glu_keeps_its_gradient_when_open():
    assert_near(gradients(ops.glu, np.float32([1, 25]))[0], [1, math.exp(-25)])


def test_a_slope_of_prelu_sums_a_long_batch():
    x = np.full((200_000, 2), -0.1, "float32")
    assert_near(gradients(ops.prelu, x, np.ones(2, "float32"))[1], -20_000)


@pytest.mark.parametrize(
    ("name", "dtype", "errors", "expected"),
    [
        ("l1_loss_ext", "float32", [3e38] * 4, 3e38),
        ("l1_loss_ext", "float64", [1e308] * 4, 1e308),
        ("mse_loss_ext", "float32", [3e19, 0, 0], 3e38),
        ("mse_loss_ext", "float64", [2e154, 0, 0, 0], 1e308),
        ("mse_loss_ext", "float16", [400, 0, 0, 0], 40_000),
    ],
)
def test_a_mean_fits_where_its_sum_does_not(name, dtype, errors, expected):
    assert_near(ops[name](np.array(errors, dtype), np.zeros(1, dtype)), expected)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_smooth_l1_loss_at_any_scale(scale):
    x = np.float32([scale])
    assert_near(ops.smooth_l1_loss(x, 0 * x, 2 * scale), scale / 4)


def test_tiny_half_gradients_add_up_along_a_broadcast():
    x = np.full((256, 256), 2.0**-12, "float16")
    assert_near(gradients(ops.mse_loss_ext, x, np.zeros(1, "float16"))[1], -(2.0**-11))


@pytest.mark.parametrize("dtype", HALVES)
def test_cross_entropy_over_more_elements_than_half_precision_counts(dtype):
    x, truth = np.full((256, 256), 2, dtype), np.ones((256, 256), dtype)
    found = gradients(ops.binary_cross_entropy_with_logits, x, truth, np.ones(1, dtype))
    expected = -logistic(-2) / x.size, -2 / x.size, -math.log(logistic(2))
    for gradient, slope in zip(found, expected, strict=True):
        assert_near(gradient, slope)


@pytest.mark.parametrize("dtype", HALVES)
def test_nllloss_over_more_labels_than_half_precision_counts(dtype):
    scores, labels = np.full((1, 1, 256, 256), -1, dtype), np.zeros((1, 256, 256), int)
    (gradient,) = gradients(lambda x: ops.nllloss_2d(x, labels, np.ones(1, dtype))[0], scores)
    assert_near(gradient, -1 / labels.size)


def test_cross_entropy_of_confident_logits():
    def losses(x, truth):
        return ops.binary_cross_entropy_with_logits(x, truth, reduction="none")

    x, truth, tail = np.float32([-30, 30, -INF, INF]), np.float32([0, 1, 0, 1]), math.exp(-30)
    assert_near(losses(x, truth), [tail, tail, 0, 0])
    assert_near(gradients(losses, x, truth)[0], [tail, -tail, 0, 0])
    assert not gradients(losses, x, truth, cotangent=0.0)[1].any()


@pytest.mark.parametrize(
    ("dtype", "slope"), [("float16", 1e-4), ("float32", 1e-25), ("float32", 1e25)]
)
def test_the_first_step_of_adamw_is_the_rate_for_any_gradient(dtype, slope):
    var, m, v, max_v = np.zeros((4, 2), dtype)
    with np.errstate(over="ignore"):
        ops.adamw(var, m, v, max_v, np.full(2, slope, dtype), np.array(0), 0.5, 0.9, 0.99, 0.0, 0.0)
    assert_near(var, -0.5)


def test_draws_from_extreme_ranges():
    draws = ops.uniform_ext(np.empty(1000, "float32"), -3e38, 3e38, *SEED)
    assert -3e38 <= draws.min() < -2e38 and np.mean(draws < 0) == pytest.approx(0.5, abs=0.1)
    with pytest.raises(OperatorError, match=r"must be finite in float16, got 0(.0)? and 100000"):
        ops.uniform_ext(np.empty(1, "float16"), 0, 100_000, *SEED)
    assert set(ops.multinomial_ext(np.array([1e308, 0, 1e308]), 50, True, *SEED)) == {0, 2}
    assert set(ops.multinomial_ext(np.array([0, 5e-324, 5e-324]), 2, False, *SEED)) == {1, 2}


def attend(query, key, value, scale=1.0):
    options = {"head_num": 1, "scale_value": scale}
    return ops.flash_attention_score(query, key, value, **options)[3]


@pytest.mark.parametrize("size", [1, 2.0**70])
def test_attention_with_one_dominant_key(size):
    query, key = np.float32([[[size]]]), np.float32([[[25 * size], [0]]])
    value = np.float32([[[1], [0]]])
    found = gradients(lambda *tokens: attend(*tokens, size**-2), query, key, value)
    tail = math.exp(-25)
    assert_near(attend(query, key, value, size**-2), 1)
    assert_near(found[0], 25 * tail / size)
    assert_near(found[1].ravel(), [tail / size, -tail / size])


def test_a_pixel_sums_all_its_copies():
    def enlarged(x):
        return ops.upsample_linear1d(x, (200_000,))

    assert_near(gradients(enlarged, np.ones((1, 1, 1), "float32"), cotangent=0.1)[0], 20_000)


def test_sampling_a_wide_image_keeps_the_fraction_of_a_coordinate():
    image = np.tile(np.float32([0, 1]), 2**16).reshape(1, 1, 1, -1)
    grid = np.float32([[[[2.0**-26, 0]]]])
    assert_near(ops.grid_sampler_2d(image, grid), 0.5 - 2.0**-10)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("repeats", [1, 1500])
@pytest.mark.parametrize(
    "function",
    [
        ops.relu,
        ops.sign,
        ops.hshrink,
        ops.softshrink,
        ops.hardtanh,
        ops.softplus_ext,
        lambda x: ops.clamp_scalar(x, 0, 1),
        lambda x: ops.clamp_tensor(x, np.zeros_like(x), np.ones_like(x)),
        lambda x: ops.maximum(x, np.ones_like(x)),
        lambda x: ops.minimum(x, np.ones_like(x)),
        ops.max,
        ops.min,
        ops.reduce_max,
        ops.reduce_min,
        lambda x: ops.max_dim(x, 0)[0],
        lambda x: ops.min_dim(x, 0)[0],
        lambda x: ops.argmax_with_value(x)[1],
        lambda x: ops.argmin_with_value(x)[1],
    ],
)
def test_nan_propagates(function, repeats, dtype):
    with np.errstate(invalid="ignore"):
        result = function(np.array([1, NAN, -1] * repeats, dtype))
    assert math.isnan(result[1] if result.ndim else result)


def test_cross_entropy_of_tiny_probabilities():
    def losses(chance):
        return ops.binary_cross_entropy(chance, np.float32([0, 1, 1]), reduction="none")

    assert_near(gradients(losses, np.float32([1e-20, 1e-20, 0]))[0], [1, -1e20, -1e12])


def test_a_value_sums_the_cotangents_of_many_queries():
    query, key = np.zeros((1, 70_000, 2), "float32"), np.zeros((1, 1, 2), "float32")
    (gradient,) = gradients(lambda value: attend(query, key, value), key, cotangent=0.1)
    assert_near(gradient, 7000, steps=32)


@pytest.mark.parametrize("scale", [0.5, -0.5])
def test_a_shift_of_a_whole_row_changes_no_weight(scale):
    query, key = np.float32([[[1]]]), np.float32([[[2], [0], [0]]])
    shift, hidden = np.float32([[[[-1e9, -1e9, 1e30]]]]), np.array([[False, False, True]])
    options = {"attn_mask": hidden, "head_num": 1, "scale_value": scale}
    maxima, _, _, output = ops.flash_attention_score(query, key, key, shift, **options)
    assert_near(output, 2 * logistic(2 * scale))
    assert_near(maxima, -1e9 * scale)


def test_the_weight_of_the_only_class_does_not_change_the_mean():
    def loss(weight):
        return ops.nllloss(np.float32([[0.3], [0.7], [1.1]]), np.zeros(3, int), weight)[0]

    assert gradients(loss, np.float32([1e-6]))[0] == pytest.approx(0, abs=1e-8)
