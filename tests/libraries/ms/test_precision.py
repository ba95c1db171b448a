"""Long sums and extreme magnitudes: results and gradients, against float64 and known values."""

import ml_dtypes
import numpy as np
import pytest

import opdialect

ops = opdialect.load("ms").stubs()

NARROW = ["float16", "bfloat16", "float32"]
LONG = 70_000
"""More than float16 can count."""
FIRST = np.zeros(LONG, "int64")


def uniform(*shape):
    return np.random.default_rng(0).uniform(0.5, 1, shape)


def filled(like, shape, value=1):
    return np.full(shape, value, like.dtype)


def result_and_gradient(function, x, cotangent):
    """The cotangent is a function of the result's shape."""
    result = np.asarray(function(x))
    weights = cotangent(result.shape).astype("float64")

    def loss(x):
        return ops.sum_ext(ops.mul(ops.cast(function(x), "float64"), weights))

    return result, opdialect.grad(loss, (0,))(x)[0]


def assert_close(got, expected, units=3):
    """To within so many units in the last place of the largest element."""
    limits = ml_dtypes.finfo(got.dtype)
    slack = units * max(float(limits.eps) * abs(expected).max(), float(limits.smallest_subnormal))
    np.testing.assert_allclose(got.astype("float64"), expected, 0, slack, equal_nan=False)


def assert_like_float64(function, x, cotangent):
    narrow = result_and_gradient(function, x, cotangent)
    wide = result_and_gradient(function, x.astype("float64"), cotangent)
    for got, expected in zip(narrow, wide, strict=True):
        assert_close(got, expected)


def evenly(shape):
    return np.full(shape, 0.375)


def unevenly(shape):
    return np.random.default_rng(1).integers(-8, 9, shape) / 8


def pairs(like):
    return np.resize([1, 3], (LONG, 2)).astype(like.dtype)


# The shape of the argument, then the function.
LONG_SUMS = {
    "sum": ((LONG, 2), lambda x: ops.sum_ext(x, 0)),
    "mean": ((LONG, 2), lambda x: ops.mean_ext(x, 0)),
    "var": ((LONG, 2), lambda x: ops.var(x, 0)),
    "std": ((LONG, 2), lambda x: ops.std(x, 0)),
    "var_mean": ((LONG, 2), lambda x: ops.var_mean(x, 0)[1]),
    "norm": ((LONG, 2), lambda x: ops.norm(x, 3, 0)),
    "logsumexp": ((LONG, 2), lambda x: ops.logsumexp(x, 0)),
    "cumsum": ((LONG, 2), lambda x: ops.cumsum_ext(x, 0)),
    "max of ties": ((1,), lambda x: ops.max(ops.tile(x, (LONG,)))),
    "unique": ((1,), lambda x: ops.unique2(ops.tile(x, (LONG,)))[0]),
    "index_select": ((2, 2), lambda x: ops.index_select(x, 0, FIRST)),
    "index": ((2, 2), lambda x: ops.index(x, [FIRST, FIRST])),
    "gather": ((2,), lambda x: ops.gather_d(x, 0, FIRST)),
    "embedding": ((2, 2), lambda x: ops.embedding(FIRST, x)),
    "short embedding": ((2, 2), lambda x: ops.embedding(FIRST[:9000], x)),
    "few of many rows": ((LONG, 2), lambda x: ops.index(x, [FIRST[:400], FIRST[:400] - 1])),
    "scatter_add": ((LONG,), lambda x: ops.scatter_add_ext(filled(x, 2), 0, FIRST, x)),
    "index_add": ((LONG,), lambda x: ops.index_add_ext(filled(x, 2), FIRST, x, 0, 0.5)),
    "repeat": ((1, 2), lambda x: ops.repeat_interleave_tensor(x, np.array([LONG]), 0)),
    "as_strided": ((2,), lambda x: ops.as_strided(x, (LONG,), (0,))),
    "replication": ((1, 2), lambda x: ops.replication_pad_1d(x, (LONG, 0))),
    "avg_pool": ((1, 1, 300, 300), lambda x: ops.avg_pool2d(x, 290, 5)),
    "adaptive pool": ((1, LONG), lambda x: ops.adaptive_avg_pool1d(x, 2)),
    "matrix by vector": ((LONG, 2), lambda x: ops.matmul_ext(filled(x, LONG, 0.375), x)),
    "vector's gradient": ((2,), lambda x: ops.matmul_ext(pairs(x) / x.dtype.type(4), x)),
    "convolution's bias": (
        (2,),
        lambda x: ops.conv2d_ext(filled(x, (LONG, 1, 1, 1)), filled(x, (2, 1, 1, 1)), x),
    ),
    "layer norm's weight": ((2,), lambda x: ops.layer_norm_ext(pairs(x), (2,), x)[0]),
    "rms norm's weight": ((2,), lambda x: ops.rms_norm(pairs(x), x)[0]),
}


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("name", LONG_SUMS)
def test_long_sums(name, dtype):
    shape, function = LONG_SUMS[name]
    assert_like_float64(function, uniform(*shape).astype(dtype), evenly)


NORMALISATIONS = {
    "layer_norm": lambda x, eps: ops.layer_norm_ext(x, x.shape[1:], eps=eps)[0],
    "rms_norm": lambda x, eps: ops.rms_norm(x, filled(x, x.shape[1:]), eps)[0],
    "group_norm": lambda x, eps: ops.group_norm(x, 2, eps=eps)[0],
    "batch_norm": lambda x, eps: ops.batch_norm_ext(
        x, filled(x, 4), filled(x, 4, 0), None, None, True, epsilon=eps
    )[0],
}
# Each scales with its argument.
MAGNITUDES = {
    "mean": lambda x: ops.mean_ext(x, (0, 2)),
    "std": lambda x: ops.std(x, (0, 2)),
    "avg_pool": lambda x: ops.avg_pool2d(x, 3, 1),
    "global pool": lambda x: ops.adaptive_avg_pool2d_ext(x, (1, 1)),
    **{f"norm {p}": lambda x, p=p: ops.norm(x, p, 0) for p in (2, 3, 20, -2)},
}


def signed(magnitude, dtype):
    return (np.random.default_rng(2).uniform(-1, 1, (2, 4, 9)) * magnitude).astype(dtype)


def extremes(dtype):
    limits = ml_dtypes.finfo(np.dtype(dtype))
    return float(limits.max) * 0.7, float(limits.tiny) * 1000


@pytest.mark.parametrize("dtype", [*NARROW, "float64"])
@pytest.mark.filterwarnings("ignore:overflow")  # In the loss, whose value is not used.
@pytest.mark.parametrize("name", [*MAGNITUDES, *NORMALISATIONS])
def test_a_power_of_two_only_scales_the_answers(name, dtype):
    def function(x):
        return MAGNITUDES[name](x) if name in MAGNITUDES else NORMALISATIONS[name](x, 0.0)

    for magnitude in extremes(dtype):
        x, scale = signed(magnitude, dtype), 2.0 ** np.floor(np.log2(magnitude))
        result, gradient = result_and_gradient(function, x, unevenly)
        plain, slope = result_and_gradient(function, x.astype("float64") / scale, unevenly)
        assert_close(result, plain * scale if name in MAGNITUDES else plain)
        assert_close(gradient, slope if name in MAGNITUDES else slope / scale, units=20)


@pytest.mark.parametrize("dtype", [*NARROW, "float64"])
@pytest.mark.parametrize("name", ["var", "std", "layer_norm", "group_norm", "batch_norm"])
def test_an_offset_changes_no_deviation(name, dtype):
    def function(x):
        return NORMALISATIONS[name](x, 1e-5) if name in NORMALISATIONS else getattr(ops, name)(x)

    steps = np.random.default_rng(3).integers(0, 8, (3, 4, 5)).astype("float64")
    offset = 1 / float(ml_dtypes.finfo(np.dtype(dtype)).eps)
    shifted = result_and_gradient(function, (steps + offset).astype(dtype), unevenly)
    for got, expected in zip(shifted, result_and_gradient(function, steps, unevenly), strict=True):
        assert_close(got, expected)


def test_equal_huge_elements_normalise_to_zero():
    y, mean, rstd = ops.layer_norm_ext(np.full((1, 3), 1.1e300), (3,), eps=0.25)
    assert (y.tolist(), rstd.item()) == ([[0, 0, 0]], 2)
    assert mean.item() == pytest.approx(1.1e300)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_a_product_may_leave_the_range_on_its_way(dtype):
    factors = np.repeat([2.0**100, 2.0**-100, 3], [600, 600, 1]).astype(dtype)
    assert ops.prod_ext(factors) == 3
    assert ops.prod_ext(np.stack([factors, factors[::-1]], 1), 0, True).tolist() == [[3, 3]]


def test_the_gradient_of_a_product_that_underflows():
    factors = np.array([1e-25, 2e-25], "float32")
    np.testing.assert_array_equal(opdialect.grad(ops.prod_ext, (0,))(factors)[0], factors[::-1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("scores", "cotangent", "expected"),
    [
        ([-3e8, -3e8], 1, [0.5, 0.5]),
        ([-np.inf, -np.inf], 0, [0, 0]),
        ([-np.inf, 5], 1, [0, 1]),
        ([np.inf, 5], 1, [1, 0]),
    ],
)
def test_the_gradient_of_logsumexp(scores, cotangent, expected):
    slope = opdialect.grad(lambda x: ops.logsumexp(x, 0), (0,))
    if not cotangent:
        slope = opdialect.grad(lambda x: ops.exp(ops.logsumexp(x, 0)), (0,))
    assert slope(np.array(scores, "float32"))[0].tolist() == expected


def test_logsumexp_keeps_a_small_term_beside_zero():
    assert ops.logsumexp(np.array([0.0, -50]), 0) == pytest.approx(np.exp(-50), rel=1e-12, abs=0)


def test_a_mean_may_fit_a_dtype_that_its_terms_do_not():
    assert ops.mean_ext(np.array([100_001, -99_999]), dtype="float16") == 1


def test_histograms_tell_large_integers_apart_and_cover_a_wide_range():
    assert ops.histc_ext(2**60 + np.array([0, 1, 1, 3]), 3).tolist() == [1, 2, 1]
    assert ops.histc_ext(np.array([-128, 0, 127], "int8"), 2, -300, 300).tolist() == [1, 2]
    assert ops.histc_ext(np.array([0, 6e307, 1e308]), 4).tolist() == [1, 0, 1, 1]


def test_factors_stay_out_of_half_precision():
    small = np.full((1, 1), 2**-10, "float16")
    assert ops.index_add_ext(small * 0, FIRST[:1], small, 0, 2.0**20) == 1024
    assert_like_float64(
        lambda x: ops.addmm(x, x, filled(x, (1, 1), 2**-10), 0, 2**20), small, evenly
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.sum_ext(x, (2, 3)),
        lambda x: ops.prod_ext(ops.flatten_ext(x, 1), 1),
        lambda x: ops.var(x, 2),
        lambda x: ops.layer_norm_ext(x, (10,))[0],
        lambda x: ops.avg_pool2d(x, 3, 1, 1),
        lambda x: ops.avg_pool2d(x, 7, 1),
        lambda x: ops.max_pool_with_indices(x, 3, 2, 1)[0],
    ],
)
def test_a_sample_does_not_depend_on_its_batch(function, dtype):
    batch = uniform(100, 1, 10, 10).astype(dtype)
    alone = result_and_gradient(function, batch[:1], unevenly)
    for got, expected in zip(result_and_gradient(function, batch, unevenly), alone, strict=True):
        np.testing.assert_array_equal(got[:1], expected)


@pytest.mark.parametrize("length", [20, 2000])
@pytest.mark.parametrize("largest", [False, True])
def test_topk_takes_the_first_of_equal_elements_at_any_length(length, largest):
    rows = np.random.default_rng(0).integers(0, 3, (4, length)).astype("float32")
    rows[0] = np.arange(length)
    expected = np.argsort(-rows if largest else rows, 1, "stable")[:, :3]
    np.testing.assert_array_equal(ops.topk_ext(rows, 3, 1, largest)[1], expected)


def test_a_sum_is_standardised_before_it_is_rounded():
    small, large = np.array([0.125, 0.25], "float16"), np.full(2, 1024, "float16")
    y = ops.add_layernorm_v2(small, large, filled(small, 2), filled(small, 2, 0), 0.0)[0]
    assert y.tolist() == [-1, 1]


def test_a_scatter_into_overlapping_windows_lands():
    base = np.zeros(3, "float32")
    windows = ops.as_strided(base, (2, 2), (1, 1))
    ops.inplace_index_put(windows, [np.array([0]), np.array([1])], filled(base, 1), True)
    assert base.tolist() == [0, 1, 0]


def test_only_the_result_is_rounded_to_a_given_dtype():
    terms = np.array([2**24 + 1, -(2**24)])
    assert ops.sum_ext(terms, dtype="float32") == ops.cumsum_ext(terms, 0, "float32")[1] == 1


@pytest.mark.filterwarnings("error")
def test_a_result_may_fit_where_a_step_does_not():
    assert ops.sum_ext(np.array([1e308, 1e308, -1e308])) == 1e308
    large = np.full((1, 1), 2.0**100, "float32")
    assert ops.addmm(large, large, large, 0, 2.0**-190) == 1024


def test_a_count_that_would_wrap_round_is_refused():
    with pytest.raises(opdialect.OperatorError, match="count of 300 does not fit uint8"):
        ops.histc_ext(np.ones(300, "uint8"), 1)


def test_an_integer_tensor_takes_no_fraction_in_a_scatter():
    with pytest.raises(opdialect.OperatorError, match=r"'src' 0\.5 must be whole"):
        ops.scatter_value(np.array([4]), 0, FIRST[:1], 0.5, "multiply")


@pytest.mark.parametrize("function", [ops.mean_ext, ops.std, ops.max], ids=["mean", "std", "max"])
def test_a_count_that_only_the_run_knows_stays_out_of_half_precision(function):
    def reduced(x):
        return function(x)

    module = opdialect.trace(reduced, opdialect.TensorSpec(("n",), "float16"))
    opdialect.run_passes(module, "differentiate")
    x = np.resize([1, 3], 2 * LONG).astype("float16")
    gradient = opdialect.Program(module)["reduced_grad"](x, np.array(64, "float16"))
    assert_close(gradient, 64 * opdialect.grad(function, (0,))(x.astype("float64"))[0])


def test_given_statistics_may_be_far_from_the_input():
    x, one = np.full((1, 1), 2.0**127, "float32"), np.ones(1, "float32")
    assert ops.batch_norm_elemt(x, None, None, -x[0], one / 4) == 2.0**126
