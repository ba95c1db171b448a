"""Arithmetic and its gradients at the ends of each dtype's range, and at every size."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest

import opdialect
from opdialect import OperatorError

ops = opdialect.load("ms").stubs()

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MAGNITUDES = {
    np.float16: [1e-4, 1e-3, 0.3, 2, 300, 6e4],
    ml_dtypes.bfloat16: [1e-37, 1e-21, 0.3, 2, 1e21, 3e38],
    np.float32: [1e-37, 1e-21, 0.3, 2, 1e21, 3e38],
}


def logistic(x):
    return 1 / (1 + np.exp(-x))


FORMULAS = {
    "atan2": (ops.atan2_ext, np.arctan2, lambda y, x: (x / (x * x + y * y), -y / (x * x + y * y))),
    "div": (ops.div, np.divide, lambda a, b: (1 / b, -a / (b * b))),
    "pow": (ops.pow, np.power, lambda a, b: (b * a ** (b - 1), a**b * np.log(a))),
    "xlogy": (ops.xlogy, lambda a, b: a * np.log(b), lambda a, b: (np.log(b), a / b)),
    "logaddexp": (ops.logaddexp, np.logaddexp, lambda a, b: (logistic(a - b), logistic(b - a))),
    "add_ext": (
        lambda a, b: ops.add_ext(a, b, 1.7),
        lambda a, b: a + 1.7 * b,
        lambda a, b: (1, 1.7),
    ),
    "lerp": (
        lambda a, b: ops.lerp(a, b, 0.25),
        lambda a, b: 0.75 * a + 0.25 * b,
        lambda a, b: (0.75, 0.25),
    ),
    "lerp's weight": (
        lambda a, w: ops.lerp(a, ops.neg(a), w),
        lambda a, w: a * (1 - 2 * w),
        lambda a, w: (1 - 2 * w, -2 * a),
    ),
    "reciprocal root": (
        lambda a, b: ops.pow_tensor_scalar(a, -0.5),
        lambda a, b: a**-0.5,
        lambda a, b: (-0.5 * a**-1.5, 0),
    ),
    "power of ten": (
        lambda a, b: ops.pow_scalar_tensor(10, a),
        lambda a, b: 10**a,
        lambda a, b: (10**a * math.log(10), 0),
    ),
}
"""The operator, its value in float64, and its two derivatives."""


def fits(values, dtype):
    info = ml_dtypes.finfo(dtype)
    return (np.abs(values) <= float(info.max)) & (np.abs(values) >= float(info.smallest_normal))


def assert_close(got, expected, where, dtype):
    tolerance = 4 * float(ml_dtypes.finfo(dtype).eps)
    np.testing.assert_allclose(got.astype(float)[where], expected[where], tolerance)


@pytest.mark.parametrize("dtype", MAGNITUDES)
@pytest.mark.parametrize("name", FORMULAS)
def test_what_fits_the_dtype_is_right(name, dtype):
    operator, value, slopes = FORMULAS[name]
    signed = [sign * magnitude for magnitude in MAGNITUDES[dtype] for sign in (1, -1)]
    grid = np.array([*itertools.product(signed, signed, [1e-3, 1, 100])]).T.astype(dtype)
    a, b, cotangent = grid.astype(float)
    is_defined = fits(value(a, b), dtype)
    assert_close(operator(*grid[:2]), value(a, b), is_defined, dtype)
    gradients = opdialect.grad(lambda a, b: ops.sum_ext(ops.mul(operator(a, b), grid[2])), (0, 1))
    expected = [slope * cotangent for slope in slopes(a, b)]
    if name == "lerp's weight":
        # The two parts of the other gradient are rounded before they are added.
        expected[0] = np.zeros_like(a)
    for got, slope in zip(gradients(*grid[:2]), expected, strict=True):
        assert_close(got, slope, is_defined & fits(slope, dtype), dtype)


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: ops.logaddexp(x, x), -np.inf),
        (lambda x: ops.logaddexp(x, x), np.inf),
        (lambda x: ops.xlogy(np.ones(1), x), 0),
        (lambda x: ops.xlogy(x, np.zeros(1)), 1),
        (lambda x: ops.xlogy_scalar_self(2, x), 0),
        (lambda x: ops.xlogy_scalar_other(x, 0), 1),
        (lambda x: ops.atan2_ext(x, x), np.inf),
    ],
)
def test_a_zero_cotangent_gives_a_zero_gradient(function, x):
    def unused(x):
        return ops.sum_ext(ops.select(np.array([False]), function(x), 0))

    assert opdialect.grad(unused, (0,))(np.array([x], float))[0].tolist() == [0]


@pytest.mark.parametrize("dtype", [*MAGNITUDES, np.float64])
def test_an_element_does_not_depend_on_the_size(dtype):
    a, b = (np.random.default_rng(0).normal(size=(2, 20_000)) * [[1000], [1]]).astype(dtype)
    for function in [
        *(operator for operator, _, _ in FORMULAS.values()),
        *(ops.fmod_tensor, ops.remainder_tensor_tensor, ops.isclose),
        lambda a, b: ops.divmod(a, b, "floor"),
        lambda a, b: ops.divmod(a, b, "trunc"),
        lambda a, b: ops.lerp_scalar(a, b, 0.1),
        lambda a, b: ops.inplace_sub_ext(a.copy(), b, 0.1),
        lambda a, b: ops.add(a, 0.1),
    ]:
        large, small = function(a, b)[::20], function(a[::20].copy(), b[::20].copy())
        np.testing.assert_array_equal(large.astype(float), small.astype(float))


def test_a_large_scaled_update_may_overlap_its_operand():
    x = np.arange(30_000, dtype="float32")
    expected = x[1:] + 2 * x[:-1]
    ops.inplace_add_ext(x[1:], x[:-1], 2)
    np.testing.assert_array_equal(x[1:], expected)


def test_isclose_is_exact():
    large = np.array([2**62, -(2**63), 5])
    assert ops.isclose(large, large + 1, 0, 0).tolist() == [False] * 3
    assert ops.isclose(large, large + 1, 0, 1).tolist() == [True] * 3
    assert not ops.isclose(np.array([2**63 - 1]), np.array([-(2**63)]), 0, 1).any()
    assert ops.isclose(np.float32([3e38]), np.float32([-3e38]), 2, 0).all()


@pytest.mark.parametrize(
    "bounds", [(0, 7 * 10**17 + 1, 10**17), (2**63 - 4, 2**63 - 1, 1), (2**62, 1 - 2**62, -(2**61))]
)
def test_arange_of_large_ints(bounds):
    assert ops.arange(*bounds).tolist() == [*range(*bounds)]


def test_arange_keeps_its_step_beside_a_large_start():
    got = ops.arange(1e15, 1e15 + 100, 0.1, "float64")
    assert got[-1] == 1e15 + 99.9


def test_linspace_is_exact():
    assert ops.lin_space_ext(2**62, 2**62 + 3, 4, "int64").tolist() == [*range(2**62, 2**62 + 4)]
    assert ops.lin_space_ext(0, 2, 99, "int32")[49] == 1
    assert ops.lin_space_ext(-2.5, 2.5, 3, "int8").tolist() == [-2, 0, 2]
    assert ops.lin_space_ext(-1.5e308, 1.5e308, 3, "float64").tolist() == [-1.5e308, 0, 1.5e308]
    assert ops.lin_space_ext(-1.5e308, 1.5e308, 2, "float64").tolist() == [-1.5e308, 1.5e308]
    assert ops.lin_space_ext(1e30, 1, 2).tolist() == [np.float32(1e30), 1]


@pytest.mark.parametrize("function", [ops.arange, ops.lin_space_ext])
def test_a_range_past_an_integer_dtype_is_refused(function):
    with pytest.raises(OperatorError, match=r"'end' leads to (298|300), which uint8 cannot hold"):
        function(0, 300, 2, "uint8")


def test_an_integer_quotient_that_does_not_exist_is_refused():
    x = np.int8([-128, 0])
    for call in [
        lambda: ops.divmod(x, 0, "floor"),
        lambda: ops.inplace_divmod(x, x, "trunc"),
        lambda: ops.fmod_scalar(x, 0),
        lambda: ops.remainder_tensor_tensor(x, x),
    ]:
        with pytest.raises(OperatorError, match="integer division by zero"):
            call()
    with pytest.raises(OperatorError, match="the quotient of -128 and -1 does not fit int8"):
        ops.divmod(x, -1, "floor")
    assert x.tolist() == [-128, 0]
