"""What an operator gets from its body."""

import copy
import math
import pickle

import numpy as np
import pytest

import opdialect
from opdialect import DiagnosticError, FloatTensor, OperatorError, Tensor, TensorSpec

ms = opdialect.load("ms").operators
ops = opdialect.load("ms").stubs()
my = opdialect.Dialect("composed")
X, Y = np.random.default_rng(0).normal(size=(2, 3, 4))
GAMMA = np.linspace(1, 2, 4)


@my.composite
def add_rms_norm(
    x: FloatTensor, residual: FloatTensor, gamma: FloatTensor, eps: float = 1e-6
) -> Tensor:
    y = x + residual
    return y * ms.rsqrt(ms.mean_ext(y * y, (-1,), True) + eps) * gamma


@my.composite
def heads(x: Tensor, count: int, bias: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
    if bias is not None:
        x = x + bias
    flat = ms.reshape(x, (x.shape[0] * count, x.shape[1] // count))
    return flat, ms.chunk(x, count, 1)


@my.composite(inplace="total")
def accumulate(total: Tensor, x: Tensor) -> Tensor:
    return total + add_rms_norm(x, x, x)


def by_hand(x, residual, gamma, eps=1e-6):
    y = x + residual
    return y / np.sqrt((y * y).mean(-1, keepdims=True) + eps) * gamma


def gradients_of(function, *arguments):
    weights = np.arange(12.0).reshape(3, 4)
    positions = range(len(arguments))
    return opdialect.grad(lambda *xs: (function(*xs) * weights).sum(), positions)(*arguments)


def traced(function, *arguments, passes=""):
    module = opdialect.trace(function, *arguments, name="f")
    if passes:
        opdialect.run_passes(module, passes, verify_each=True)
    return module


def test_a_body_gives_the_kernel():
    np.testing.assert_allclose(add_rms_norm(X, Y, GAMMA, 0.5), by_hand(X, Y, GAMMA, 0.5))


def test_a_body_gives_the_rule_with_its_callees_checks():
    x = TensorSpec(("n", "d"), "float16")
    assert add_rms_norm.infer(x, x, TensorSpec(("d",), "float32")) == (
        TensorSpec(("n", "d"), "float32"),
    )
    flat, pieces = heads.infer(TensorSpec(("n", 8), "int32"), 2)
    assert flat.shape == ("2*n", 4) and [each.shape for each in pieces] == [("n", 4)] * 2
    for call in (add_rms_norm, add_rms_norm.infer):
        with pytest.raises(OperatorError, match="broadcast"):
            call(X, Y, np.ones(5))


def test_a_body_gives_the_gradient_eagerly_and_by_the_pass():
    expected = gradients_of(by_hand, X, Y, GAMMA)
    module = traced(add_rms_norm, X, Y, GAMMA, passes="differentiate")
    compiled = opdialect.Program(module)["f_grad"](X, Y, GAMMA, np.arange(12.0).reshape(3, 4))
    for found in (gradients_of(add_rms_norm, X, Y, GAMMA), compiled):
        for each, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(each, wanted)


def test_a_gradient_passes_through_promotion():
    own = opdialect.Dialect("promoting")

    @own.composite(dtype_groups=[("a", "b")])
    def product(a: Tensor, b: Tensor) -> Tensor:
        assert a.dtype == b.dtype
        return a * b

    da, db = opdialect.grad(lambda a, b: product(a, b).sum(), (0, 1))(X.astype("float32"), Y)
    assert (da.dtype, db.dtype) == ("float32", "float64")
    np.testing.assert_allclose(da, Y, rtol=1e-6)


def test_what_is_attached_besides_takes_precedence():
    own = opdialect.Dialect("preceded")

    @own.composite
    def square(x: Tensor) -> Tensor:
        return x * x

    square.kernel(lambda x: x * x + 100)
    value, (slope,) = opdialect.value_and_grad(lambda x: square(x).sum())(X)
    np.testing.assert_allclose([value, *slope.flat], [(X * X + 100).sum(), *(2 * X).flat])
    module = traced(square, X, passes="differentiate{values=true}")
    value, slope = opdialect.Program(module)["f_grad"](X, np.ones_like(X))
    np.testing.assert_allclose([value, slope], [X * X + 100, 2 * X])

    square.set_kernel(None, "CPU")

    @square.gradient
    def _(dout):
        return dout * 7

    np.testing.assert_allclose(opdialect.grad(lambda x: square(x).sum())(X)[0], 7)

    @square.rule
    def _(x):
        return Tensor((1,), x.dtype)

    assert square.infer(X)[0].shape == (1,)
    with pytest.raises(Exception, match=r"gives float64\[3, 4\].*the rule gives float64\[1\]"):
        square(X)


def test_a_body_can_be_attached_to_a_definition():
    own = opdialect.Dialect("attached")

    @own.operator
    def double(x: Tensor) -> Tensor: ...

    @own["double"].body
    def _(x):
        return x + x

    np.testing.assert_array_equal(double(X), 2 * X)


def test_results_share_memory_only_as_declared():
    own = opdialect.Dialect("sharing")

    @own.composite
    def same(x: Tensor, scale: bool) -> tuple[Tensor, Tensor]:
        y = x * 2 if scale else x
        return y, y.T

    @own.composite(view="x")
    def flipped(x: Tensor) -> Tensor:
        return x.T

    for scale in (False, True):
        module = traced(lambda x, scale=scale: same(x, scale), X, passes="decompose")
        for first, second in (same(X, scale), opdialect.Program(module)["f"](X)):
            assert not (np.shares_memory(first, second) or np.shares_memory(first, X))
    assert np.shares_memory(flipped(X), X)


@pytest.mark.parametrize("passes", ["", "decompose", "decompose{only=accumulate}", "lower-pyboost"])
def test_a_program_runs_from_its_text(passes):
    def function(total, x, bias):
        flat, pieces = heads(accumulate(total, x), 2, bias)
        return flat, pieces[1]

    specs = [TensorSpec(("n", 4), "float64")] * 2
    text = str(traced(function, *specs, GAMMA, passes=passes))
    assert ('"composed.heads"(' in text) == (passes in ("", "decompose{only=accumulate}"))
    total, expected = Y.copy(), Y + by_hand(X, X, X)
    flat, piece = opdialect.Program(opdialect.parse(text))["f"](total, X, GAMMA)
    np.testing.assert_allclose(total, expected)
    np.testing.assert_allclose(flat, (expected + GAMMA).reshape(6, 2))
    np.testing.assert_allclose(piece, (expected + GAMMA)[:, 2:])


def test_a_written_module_runs_and_differentiates_a_body():
    namespace = {}
    exec(opdialect.emit(my.module(), "python"), namespace)
    found = gradients_of(namespace["add_rms_norm"], X, Y, GAMMA)
    np.testing.assert_allclose(found[2], gradients_of(by_hand, X, Y, GAMMA)[2])


def test_a_composite_can_be_pickled_and_copied():
    for twin in (pickle.loads(pickle.dumps(copy.deepcopy(my))), copy.deepcopy(my)):
        np.testing.assert_allclose(twin["accumulate"](Y.copy(), X), Y + by_hand(X, X, X))
        assert twin["accumulate"].infer(X, X)[0].shape == (3, 4)


def test_a_callee_that_is_defined_again_changes_its_callers():
    own = opdialect.Dialect("redefined")

    def define(power):
        @own.composite
        def inner(x: Tensor) -> Tensor:
            return x**power

        return inner

    inner = define(2)

    @own.composite
    def outer(x: Tensor) -> Tensor:
        return inner(x) + 1

    held = own.stubs().outer
    np.testing.assert_allclose(held(X), X**2 + 1)
    define(3)
    np.testing.assert_allclose(held(X), X**3 + 1)


def test_a_size_that_depends_on_the_data_still_runs():
    own = opdialect.Dialect("selecting")

    @own.composite
    def positive_total(x: Tensor) -> Tensor:
        return (ms.masked_select(x, x > 0) * 2).sum()

    np.testing.assert_allclose(positive_total(X), 2 * X[X > 0].sum())
    module = traced(positive_total, X, passes="decompose")
    np.testing.assert_allclose(opdialect.Program(module)["f"](X), 2 * X[X > 0].sum())


def test_a_random_body_is_not_merged_by_cse():
    own = opdialect.Dialect("drawing")

    @own.composite
    def noisy(x: Tensor, seed: Tensor) -> Tensor:
        return ms.dropout_ext(x, 0.5, seed, seed)[0]

    module = traced(lambda x, s: noisy(x, s) - noisy(x, s), X, np.array(1), passes="cse")
    assert str(module).count('"drawing.noisy"(') == 2


def test_a_mistake_in_a_body_is_located():
    own = opdialect.Dialect("mistaken")

    @own.composite
    def sneaky(x: Tensor) -> Tensor:
        return ms.inplace_copy(x[0], x[1])

    with pytest.raises(DiagnosticError, match=r"test_composites.py:\d+.*writes 'x'"):
        sneaky(X.copy())


def test_a_body_takes_roots_and_powers_of_sizes():
    own = opdialect.Dialect("scaling")

    @own.composite
    def scaled(x: Tensor) -> Tensor:
        return x * x.shape[-1] ** -0.5 / math.sqrt(x.shape[0]) * math.sqrt(2 / math.pi)

    expected = X / 2 / 3**0.5 * (2 / np.pi) ** 0.5
    module = traced(scaled, TensorSpec(("n", "d"), "float64"), passes="decompose")
    np.testing.assert_allclose([scaled(X), opdialect.Program(module)["f"](X)], [expected] * 2)
    with pytest.raises(OperatorError, match=r"0 to the power -0\.5 is no finite float"):
        scaled(np.ones((3, 0)))
