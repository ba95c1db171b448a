"""The elementary functions, element by element, near zero and far from it."""

import math

import ml_dtypes
import numpy as np
import pytest

import opdialect
from opdialect import TensorSpec

ms = opdialect.load("ms").operators

UNARY = (
    "sqrt exp expm1 log log2 log10 log1p sin cos tan asin_ext acos_ext atan_ext sinh cosh tanh "
    "asinh_ext acosh_ext atanh erf erfc erfinv floor round"
)
FUNCTIONS = {
    **{name: lambda x, y, name=name: getattr(ms, name)(x) for name in UNARY.split()},
    "atan2": ms.atan2_ext,
    "pow": ms.pow,
    "fmod": ms.fmod_tensor,
    "floor_divide": lambda x, y: ms.divmod(x, y, "floor"),
    "truncated_divide": lambda x, y: ms.divmod(x, y, "trunc"),
}
# SciPy's `erfc` is some hundred units off in the tail.
REFERENCES = FUNCTIONS | {"erfc": lambda x, y: np.vectorize(math.erfc)(x)}
SPECIAL = [0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 0.1, 8, 1000, np.pi, np.inf, -np.inf, np.nan]
# `pow` multiplies the rounding of a logarithm by up to 700.
UNITS_IN_THE_LAST_PLACE = {
    "float32": {"erfc": 16},
    "float64": {"pow": 2048, "erfc": 64, "erfinv": 32},
}


def samples(dtype):
    random, limit = np.random.default_rng(0), np.log10(np.finfo(dtype).max)
    signs = random.choice([-1, 1], (2, 2000))
    parts = [
        np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1)),
        random.uniform(-1, 1, (2, 2000)),
        random.uniform(-30, 30, (2, 2000)),
        random.integers(-9, 10, (2, 500)),
        signs * (1 - 10 ** random.uniform(-7, -1, (2, 2000))),
        signs * 10 ** random.uniform(1 - limit, limit, (2, 2000)),
        signs * np.finfo(dtype).tiny * 10 ** random.uniform(-7, 1, (2, 2000)),
        # The exponentials of these are subnormal, and so is `erfc` of the next.
        np.log(np.finfo(dtype).tiny) - random.uniform(0, 40, (2, 500)),
        np.sqrt(random.uniform(0, 40, (2, 500)) - np.log(np.finfo(dtype).tiny)),
    ]
    return np.concatenate(parts, 1).astype(dtype)


@pytest.fixture(scope="module", params=["float32", "float64"])
def results(request):
    def everything(x, y):
        return [function(x, y) for function in FUNCTIONS.values()]

    spec, (x, y) = TensorSpec(("n",), request.param), samples(request.param)
    program = opdialect.Program(opdialect.trace(everything, spec, spec), engine="iree")
    return x, y, dict(zip(FUNCTIONS, program["everything"](x, y), strict=True))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy(results, name):
    x, y, found = results
    with np.errstate(all="ignore"):
        expected = REFERENCES[name](x.astype("float64"), y.astype("float64")).astype(x.dtype)
    limits = np.finfo(x.dtype)
    tolerance = limits.eps * UNITS_IN_THE_LAST_PLACE[x.dtype.name].get(name, 8)
    spacing_near_zero = limits.smallest_subnormal
    is_close = np.isclose(found[name], expected, tolerance, 2 * spacing_near_zero, equal_nan=True)
    wrong = np.stack([x, y, found[name], expected], 1)[~is_close]
    assert not len(wrong), wrong[:5]


def test_whole_powers_and_their_logarithms_are_exact(results):
    x, y, found = results
    is_whole = (x == x.round()) & (abs(x) < 10) & (y == y.round()) & (y >= 0) & (y < 7)
    assert (found["pow"][is_whole] == x[is_whole].astype(int) ** y[is_whole].astype(int)).all()
    assert (found["log2"][x == 8] == 3).all() and (found["log10"][x == 1000] == 3).all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_subnormal_numbers_are_not_taken_for_zero(dtype):
    least = ml_dtypes.finfo(dtype).smallest_subnormal
    x = (np.arange(1, 65).reshape(4, 16) * float(least)).astype(least.dtype)
    identity = np.eye(16, dtype=x.dtype)

    def arithmetic(x, identity):
        folded = ms.mul(np.full(16, least), np.full(16, 2, x.dtype))
        products = [x @ identity, x[None, None] @ identity.T, x[None] @ identity[None]]
        convolved = ms.conv2d_ext(x[None, None], identity[None, None, :2, :2], padding=1)
        return x > 0, x + x, x / x, x.sum(), x.astype("float64"), x + folded, convolved, *products

    module = opdialect.trace(arithmetic, TensorSpec(("n", 16), dtype), TensorSpec.of(identity))
    found = opdialect.Program(module, engine="iree")["arithmetic"](x, identity)
    assert found[0].all()
    assert [each.tolist() for each in found] == [each.tolist() for each in arithmetic(x, identity)]


def test_a_product_is_rounded_before_it_is_added():
    def multiply_add(a, b, c):
        total = a * b + c
        return total, total > 0

    a, b = np.random.default_rng(0).standard_normal((2, 1000), "float32")
    module = opdialect.trace(multiply_add, *[TensorSpec(("n",), "float32")] * 3)
    total, is_positive = opdialect.Program(module, engine="iree")["multiply_add"](a, b, -(a * b))
    assert not total.any() and not is_positive.any()
