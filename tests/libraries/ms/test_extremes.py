"""Infinite arguments, and slopes and products at the ends of a dtype's range."""

import math

import numpy as np
import pytest

import opdialect

ops = opdialect.load("ms").stubs()

INF = math.inf


def gradient(function, x, cotangent):
    def loss(x):
        return ops.sum_ext(ops.mul(function(x), np.asarray(cotangent, x.dtype)))

    return opdialect.grad(loss, (0,))(x)[0]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["silu", "gelu", "mish_ext", "hswish"])
def test_gated_units_take_their_limits(name, dtype):
    function, x = getattr(ops, name), np.array([-INF, INF], dtype)
    assert function(x).tolist() == [0, INF]
    assert gradient(function, x, 1).tolist() == [0, 1]


SINGULAR = {
    "exp": 100,
    "exp2": 200,
    "expm1": 200,
    "sinh": 100,
    "cosh": -100,
    "sqrt": 0,
    "rsqrt": 0,
    "reciprocal": 0,
    "log": math.nan,
    "asin_ext": 1,
    "acos_ext": -1,
    "acosh_ext": 1,
    "atanh": 1,
    "erfinv": 1,
}
SINGULAR_CALLS = {
    **{name: (getattr(ops, name), at) for name, at in SINGULAR.items()},
    "pow": (lambda x: ops.pow(x, 0.3), 0),
    "pow_tensor_scalar": (lambda x: ops.pow_tensor_scalar(x, -2), 0),
    "pow_scalar_tensor": (lambda x: ops.pow_scalar_tensor(10, x), 400),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SINGULAR_CALLS)
def test_a_zero_cotangent_hides_an_infinite_slope(name):
    function, at = SINGULAR_CALLS[name]
    assert gradient(function, np.array([at], "float32"), 0) == 0


@pytest.mark.parametrize(("name", "slope"), [("log", 1 / 3), ("exp", math.exp(3))])
def test_a_zero_cotangent_keeps_the_slope_for_a_second_derivative(name, slope):
    function, x = getattr(ops, name), np.array([3.0])

    def error(x, target):
        return ops.sum_ext(ops.square(ops.sub(function(x), target)))

    module = opdialect.trace(error, *[opdialect.TensorSpec((1,), "float64")] * 2)
    opdialect.run_passes(module, "differentiate{positions=0}")
    opdialect.run_passes(module, "differentiate{function=error_grad positions=0}")
    second = opdialect.Program(module)["error_grad_grad"](x, function(x), np.ones(()), np.ones(1))
    assert second == pytest.approx(2 * slope**2)


FADING = {
    "erf": 10.5,
    "erfc": -10.5,
    "sigmoid": 110,
    "tanh": 55,
    "expm1": -110,
    "elu_ext": -110,
    "selu_ext": -110,
    "softplus_ext": -110,
    "silu": -110,
    "mish_ext": -110,
    "gelu": -11,
}


@pytest.mark.parametrize("name", FADING)
def test_a_huge_cotangent_brings_a_tiny_slope_back(name):
    x = np.array([FADING[name], 1.0])
    wide = gradient(getattr(ops, name), x, 2.0**100)
    assert wide.all()
    narrow = gradient(getattr(ops, name), x.astype("float32"), 2.0**100)
    np.testing.assert_allclose(narrow, wide, 1e-5)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ([1e-200, 3e-200], [3e-200, 1e-200]),
        ([-1e200, 3e200], [3e200, -1e200]),
        ([1e300, 0, 1e-250], [0, 1e50, 0]),
        ([5e-324, 1e-3], [1e-3, 5e-324]),
        ([1.4] * 3000 + [1 / 1.4**3] * 1000, [1 / 1.4] * 3000 + [1.4**3] * 1000),
    ],
)
def test_the_gradient_of_a_float64_product_outside_the_range(factors, expected):
    np.testing.assert_allclose(gradient(ops.prod_ext, np.array(factors), 1), expected, 1e-12)
    columns = np.stack([factors, factors], 1)
    along_columns = gradient(lambda x: ops.prod_ext(x, 0), columns, 1)
    np.testing.assert_allclose(along_columns[:, 1], expected, 1e-12)


@pytest.mark.parametrize(
    ("weights", "dtype"), [([2**60 + 1, -(2**60)], "int64"), ([2**64 - 1, 2**63 + 1025], "uint64")]
)
def test_integer_weights_are_rounded_only_once_they_are_counted(weights, dtype):
    counts = ops.bincount_ext(np.array([1, 1]), np.array(weights, dtype), 3)
    assert counts.tolist() == [0, float(sum(weights)), 0]


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_log1p_near_zero(dtype):
    z = np.array([1e-20, 1e-20 - 2e-20j], dtype)
    np.testing.assert_allclose(ops.log1p(z), z, 1e-6)
    assert ops.log1p(z).dtype == dtype


def test_a_long_float32_sum_may_fit_where_a_block_does_not():
    terms = np.repeat(np.array([2.0**127, -(2.0**127), 1], "float32"), [512, 512, 3])
    assert ops.sum_ext(np.sort(terms)[::-1][:-1].copy()) == 2.0**127


@pytest.mark.parametrize("scale", [2.0**-100, 1, 2.0**100])
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm", "group_norm", "batch_norm", "std"])
def test_long_float32_statistics_match_float64(name, scale):
    def function(x):
        ones = np.ones(x.shape[1:], x.dtype)
        return {
            "layer_norm": lambda: ops.layer_norm_ext(x, x.shape[1:], ones, eps=0.0)[0],
            "rms_norm": lambda: ops.rms_norm(x, ones, 0.0)[0],
            "group_norm": lambda: ops.group_norm(x, 2, eps=0.0)[0],
            "batch_norm": lambda: ops.batch_norm_ext(
                x, ones[:, 0], ones[:, 1], None, None, True, epsilon=0.0
            )[0],
            "std": lambda: ops.std(x, 2, 1, True),
        }[name]()

    random = np.random.default_rng(0)
    x = (random.normal(2020, 1, (3, 2, 700)) * scale).astype("float32")
    cotangent = random.normal(size=function(x).shape).astype("float32")
    for compute in (function, lambda x: gradient(function, x, cotangent)):
        expected = compute(x.astype("float64"))
        np.testing.assert_allclose(compute(x), expected, 0, 5e-7 * abs(expected).max())


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_many_slices_add_up_as_few_do(axis):
    random = np.random.default_rng(0)
    terms = random.integers(-9, 9, (50, 50, 50))
    index, start = random.integers(-50, 50, 50), terms[::-1].copy()
    added = ops.index_add_ext(start.astype("float32"), index, terms.astype("float32"), axis, 2)
    np.testing.assert_array_equal(added, ops.index_add_ext(start, index, terms, axis, 2))
    with pytest.raises(opdialect.OperatorError, match="bad 'index'"):
        ops.index_add_ext(added, index + 60, added, axis)


@pytest.mark.parametrize("name", ["zeros_like_ext", "ones_like_ext"])
def test_a_like_keeps_the_memory_order(name):
    assert getattr(ops, name)(np.ones((2, 3)).T).flags.f_contiguous
