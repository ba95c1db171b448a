"""New operators, which must behave alike in eager mode and in graphs."""

import inspect
import math
import threading

import mindspore
import numpy as np
import pytest
from mindspore import mint, nn, ops
from numpy.testing import assert_allclose, assert_array_equal

from opdialect import OperatorError, TensorSpec

X = np.arange(6, dtype="float32").reshape(2, 3) - 2


def same(found, expected):
    found = found.asnumpy()
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert_array_equal(found, expected)


def test_keywords_and_defaults(custom, tensor, mode):
    def both(x):
        return custom.axpy(x, x), custom.axpy(alpha=-0.5, y=x, x=x)

    plain, scaled = mode(both)(tensor(X))
    same(plain, 2 * X)
    same(scaled, X / 2)
    x, _, alpha = inspect.signature(custom.axpy).parameters.values()
    assert x.annotation is mindspore.Tensor and str(alpha) == "alpha: float = 1.0"
    assert custom.axpy.__doc__.startswith("x + alpha * y")


def test_promotion_and_scalars(custom, tensor, mode):
    def mixed(narrow, wide):
        return custom.axpy(narrow, wide, 0.1), custom.axpy(wide, 0.1), custom.axpy(narrow, 3)

    promoted, exact, weak = mode(mixed)(tensor(X, "float16"), tensor(X, "float64"))
    wide = X.astype("float64")
    same(promoted, wide + 0.1 * wide)
    same(exact, wide + 0.1)
    same(weak, (X + 3).astype("float16"))


def test_views_are_made_contiguous(custom, tensor, mode):
    def on_views(x):
        return custom.axpy(x.T, x.T), custom.axpy(x[1], x[0]), custom.axpy(x[:, ::2], 1)

    transposed, offset, strided = mode(on_views)(tensor(X))
    same(transposed, 2 * X.T)
    same(offset, X[1] + X[0])
    same(strided, X[:, ::2] + 1)


def test_optional_tensor_and_several_results(custom, tensor, mode):
    def both(x):
        return custom.affine(x), custom.affine(x, x)

    (bare, square), (biased, _) = mode(both)(tensor(X))
    same(bare, 2 * X)
    same(square, X * X)
    same(biased, 3 * X)


def test_tensor_lists(custom, tensor, mode):
    def round_trip(x):
        return custom.stack(custom.rows(x)), custom.rows(custom.stack([x]))

    again, (only,) = mode(round_trip)(tensor(X))
    same(again, X)
    same(only, X)


def test_no_tensor_argument(custom, mode):
    def fill():
        return (
            custom.full((2, 0), 1),
            custom.full([2], 2**60 + 1, mindspore.int64),
            custom.full((), 0.1, "float64"),
        )

    empty, whole, real = mode(fill)()
    same(empty, np.ones((2, 0), "float32"))
    same(whole, np.full(2, 2**60 + 1))
    same(real, np.array(0.1))


def test_gradients(custom, tensor, mode):
    def loss(x, y, scalar):
        first, square = custom.affine(custom.axpy(x, y, 3.0), y)
        stacked = custom.stack([first, square, custom.affine(custom.axpy(x, scalar))[0]])
        return (stacked * stacked).sum()

    def with_built_ins(x, y, scalar):
        mixed = x + 3 * y
        stacked = ops.stack([2 * mixed + y, mixed * mixed, 2 * (x + scalar)])
        return (stacked * stacked).sum()

    arguments = tensor(X), tensor(X[::-1] / 4), tensor([2.0])
    found = mode(mindspore.grad(loss, (0, 1, 2)))(*arguments)
    for ours, theirs in zip(
        found, mindspore.grad(with_built_ins, (0, 1, 2))(*arguments), strict=True
    ):
        same(ours, theirs.asnumpy())


def test_repeated_calls_have_the_gradients_of_eager_mode(custom, tensor):
    def loss(x, y):
        for _ in range(3):
            first, second = custom.affine(x, y)
            x, y = custom.rows(custom.stack([first, second]) / 8)
            x = custom.axpy(custom.rows(custom.stack([y, x]))[0], custom.affine(y, x)[1])
        return (x * y).sum()

    gradient, arguments = mindspore.value_and_grad(loss, (0, 1)), (tensor(X / 4), tensor(X / 8))
    value, gradients = mindspore.jit(gradient)(*arguments)
    expected_value, expected = gradient(*arguments)
    for found, wanted in zip((value, *gradients), (expected_value, *expected), strict=True):
        assert_allclose(found.asnumpy(), wanted.asnumpy(), 1e-5)


@pytest.mark.parametrize("shape", ["eager", [2, 3], [None, None]])
def test_gradient_rule_that_computes_with_shapes(custom, tensor, shape):
    def loss(x):
        return custom.row_norm(x).sum()

    class Net(nn.Cell):
        @mindspore.jit
        def construct(self, x):
            return mindspore.grad(loss)(x)

    gradient = mindspore.grad(loss) if shape == "eager" else Net()
    if None in list(shape):
        gradient.set_inputs(mindspore.Tensor(shape=shape, dtype=mindspore.float32))
    expected = X / (3 * np.sqrt((X * X).mean(-1, keepdims=True)))
    assert_allclose(gradient(tensor(X)).asnumpy(), expected, 1e-6)


def test_gradient_through_promotion_and_a_view(custom, tensor, mode):
    def loss(narrow, wide):
        return (custom.axpy(narrow.T, wide, 2.0) * wide).sum()

    narrow, wide = mode(mindspore.grad(loss, (0, 1)))(tensor(X, "float16"), tensor(X.T))
    same(narrow, X.astype("float16"))
    same(wide, 5 * X.T)


def test_gradient_of_a_jitted_function_and_a_second_one(custom, tensor):
    def cube(x):
        return (custom.affine(x)[1] * x).sum()

    same(mindspore.grad(mindspore.jit(cube))(tensor(X)), 3 * X * X)
    same(mindspore.grad(mindspore.grad(cube))(tensor(X)), 6 * X)


def test_vmap_and_jacobian(custom, tensor):
    def shifted(row, shift):
        return custom.axpy(row, shift, 2.0)

    same(mindspore.vmap(shifted, (0, None))(tensor(X), tensor(X[1])), X + 2 * X[1])
    jacobian = mindspore.jacrev(shifted, 1)(tensor(X[0]), tensor(X[1]))
    same(jacobian, 2 * np.eye(3, dtype="float32"))


def test_missing_gradient_is_an_error(custom, tensor, mode):
    def loss(x):
        return custom.ungraded(x).sum()

    with pytest.raises(Exception, match="ungraded: it has no gradient rule"):
        mode(mindspore.grad(loss))(tensor(X)).asnumpy()


def test_in_place(custom, tensor):
    x = tensor(X)
    before = mint.mul(x, 1)
    same(custom.scale_(x, 2), 2 * X)
    custom.scale_(x.T[1], -1)
    custom.scale_(x[1], 3)
    same(before, X)
    same(x, 2 * X * np.array([[1, -1, 1], [3, -3, 3]], "float32"))


def test_in_place_in_a_graph(custom, tensor):
    weight = mindspore.Parameter(tensor(X), name="weight")

    @mindspore.jit
    def update():
        custom.scale_(weight, 2.0)
        return weight + 1

    same(update(), 2 * X + 1)
    same(weight, 2 * X)


def test_gradient_through_a_write(custom, tensor):
    def loss(x):
        doubled = x * 2
        custom.scale_(doubled, 3)
        return (doubled * x).sum()

    same(mindspore.grad(loss)(tensor(X)), 12 * X)
    same(mindspore.jit(mindspore.grad(loss))(tensor(X)), 12 * X)
    with pytest.raises(OperatorError, match="a write to the view 'x'"):
        mindspore.grad(lambda x: custom.scale_((x * 2).T, 2))(tensor(X))


def test_size_that_depends_on_the_data(custom, tensor):
    same(custom.positives(mint.mul(tensor(X), -1)), np.array([2, 1], "float32"))
    with pytest.raises(ValueError, match=r"positives: .* only in eager mode"):
        mindspore.jit(custom.positives)(tensor(X))


@pytest.mark.parametrize("shape", [[None, 3], [None, None], None])
def test_dynamic_shapes(custom, tensor, shape):
    class Net(nn.Cell):
        def construct(self, x, y):
            return custom.affine(custom.axpy(x, y, 2.0))[1]

    class Gradient(nn.Cell):
        def __init__(self):
            super().__init__()
            self.net = Net()

        @mindspore.jit
        def construct(self, x, y):
            return self.net(x, y), mindspore.grad(self.net, 1)(x, y)

    net, dynamic = Gradient(), mindspore.Tensor(shape=shape, dtype=mindspore.float32)
    net.set_inputs(dynamic, dynamic)
    for rows in (1, 7, 2):
        x = np.arange(3 * rows, dtype="float32").reshape(rows, 3)
        square, gradient = net(tensor(x), tensor(x))
        same(square, 9 * x * x)
        same(gradient, 12 * x)
    with pytest.raises(ValueError, match=r"axpy: 'y' must fit \(2, 3\), got \(4, 3\)"):
        net(tensor(np.ones((2, 3))), tensor(np.ones((4, 3))))[0].asnumpy()


def test_arguments_that_are_no_constants_of_the_graph(custom, tensor):
    class Net(nn.Cell):
        @mindspore.jit
        def construct(self, x):
            return custom.axpy(x, custom.full(x.shape, x.shape[0]), 1 / x.shape[0])

    net = Net()
    net.set_inputs(mindspore.Tensor(shape=[None, 3], dtype=mindspore.float32))
    for rows in (2, 4):
        same(net(tensor(np.ones((rows, 3)))), np.full((rows, 3), 2, "float32"))


def test_graph_mode(custom, tensor):
    class Net(nn.Cell):
        def construct(self, x):
            return custom.axpy(x, x, 2.0)

    mindspore.set_context(mode=mindspore.GRAPH_MODE)
    try:
        same(Net()(tensor(X)), 3 * X)
        same(mindspore.grad(Net())(tensor(X)), np.full_like(X, 3))
    finally:
        mindspore.set_context(mode=mindspore.PYNATIVE_MODE)


@pytest.mark.parametrize("capture", ["trace", "bytecode"])
def test_other_ways_to_capture(custom, tensor, capture, traceable):
    @mindspore.jit(capture_mode=capture)
    def triple(x):
        return custom.axpy(x, x, 2.0)

    same(traceable(triple, tensor(X)), 3 * X)
    same(traceable(triple, tensor(X + 1)), 3 * X + 3)


def test_mixed_precision(custom, tensor):
    class Net(nn.Cell):
        def construct(self, x):
            return custom.axpy(x, weight)

    weight = tensor(X)
    same(Net().to_float(mindspore.float16)(tensor(X)), (2 * X).astype("float16"))


def test_parameter_with_an_initializer(custom):
    weight = nn.Dense(3, 2, weight_init="ones").weight
    same(custom.axpy(weight, weight), np.full((2, 3), 2, "float32"))


REFUSED = {
    "shape": ("axpy", (X, X[0]), r"axpy: 'y' must fit \(2, 3\), got \(3,\)"),
    "dtype": ("affine", (X.astype("float16"),), "'x' must have dtype float32, got float16"),
    "type": ("axpy", (X, X, "two"), "axpy: 'alpha' must be a float, got 'two'"),
    "no tensor": ("axpy", (1.0, X), "'x' must be a tensor, got 1.0"),
    "enum": ("ungraded", (X, "cpy"), "'mode' must be one of 'copy', 'fail', got 'cpy'"),
    "unsigned": ("full", ((2, -1), 0), "'shape' must be between 0 and"),
    "zero stride": ("window", (X, X, 1, 0), r"division by zero \(from 'stride'\)"),
    "rank 0": ("window", (X, np.array(1), 1), r"index 1 .* 0 elements \(from 'w'\)"),
    "empty list": ("stack", ((),), "'tensors' must not be empty"),
    "mixed list": ("stack", ((X, X.astype("float16")),), "must have one dtype"),
    "int list": ("stack", ((X.astype("int32"),),), "float16 or float32, got int32"),
}


def with_tensors(value):
    if isinstance(value, tuple):
        return tuple(map(with_tensors, value))
    return mindspore.Tensor(value) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("mistake", REFUSED)
def test_invalid_calls(custom, tensor, mode, mistake, drain):
    name, arguments, message = REFUSED[mistake]
    function = getattr(custom, name)

    def attempt(*given):
        return function(*given)

    with pytest.raises(ValueError, match=message):
        mode(attempt)(*with_tensors(arguments)).asnumpy()
    drain()
    same(custom.axpy(tensor(X), 1), X + 1)


def test_errors_of_a_kernel(custom, tensor, sync, drain):
    half = tensor(X, "float16")
    sync()
    with pytest.raises(OperatorError, match="ungraded: the kernel was told to fail"):
        custom.ungraded(tensor(X), "fail")
    with pytest.raises(
        OperatorError, match="stack: the kernel reads a tensor of float16 as float32"
    ):
        custom.stack([half])
    with pytest.raises(ValueError, match="the kernel was told to fail"):
        custom.ungraded(tensor(np.ones(100_000)), "fail").asnumpy()
    drain()
    with pytest.raises(OperatorError, match="too large"):
        custom.full((2**40, 2**40), 0)


@pytest.mark.parametrize("size", [4, 100])
def test_no_race_with_built_in_operators(custom, tensor, size):
    ones, x, results = tensor(np.ones((size, size))), tensor(np.zeros((size, size))), []
    for step in range(1000):
        results.append(mint.mul(custom.axpy(mint.add(x, ones), x, 2.0), 2)[0, -1])
        x.copy_(mint.mul(ones, step + 1))
        if step % 97 == 0:
            x.asnumpy()
    assert ops.stack(results).tolist() == [2 * (3 * step + 1) for step in range(1000)]


def test_several_threads(custom, tensor):
    totals = {}

    def count(step):
        x = tensor(np.zeros(4))
        for _ in range(200):
            x = custom.axpy(mint.add(x, step), step)
        totals[step] = x.asnumpy()[0]

    threads = [threading.Thread(target=count, args=(step,)) for step in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(120)
    assert totals == {1: 400, 2: 800, 3: 1200}


def test_names_that_clash_with_a_language(custom, tensor):
    given = {"lambda": 1, "register": 2, "lambda_": 3, "name": 4, "operands": 5, "result": 6}
    same(custom.keywords(**given, self=7), np.arange(1, 8))
    same(custom.top_k(tensor(X), pad_2d=2), np.array([2, 2]))


def test_defaults_reach_the_kernel_unchanged(custom):
    text, low, least = (each.asnumpy() for each in custom.literals())
    assert (text.tobytes().decode(), low, least) == ('a", b\\\né??/\0', -math.inf, -(2**63))
    with pytest.raises(OperatorError, match="'text' differs from the rule's \"é\""):
        custom.literals("other")


def test_division_rounds_down(custom):
    def count(length, *arguments):
        x, w = TensorSpec((length,), "float32"), TensorSpec((1, 1), "float32")
        return custom.infer("window", x, w, *arguments)[0].shape[0]

    assert (count(2, 3, 2), count(4, 1, 2, True), count(None, 1)) == (0, 2, None)


def test_tensor_methods(custom, tensor):
    same(tensor(X).axpy(tensor(X), alpha=2), 3 * X)

    @mindspore.jit
    def compiled(x):
        return x.axpy(x)

    with pytest.raises(RuntimeError, match=r"a graph cannot hold this method; call custom\.axpy"):
        compiled(tensor(X)).asnumpy()
    assert not hasattr(mindspore.Tensor, "full") and not hasattr(mindspore.Tensor, "stack")


def test_close_floats_stay_apart_in_a_graph(custom, tensor):
    @mindspore.jit
    def both(x):
        return custom.axpy(0 * x, x, 1e-12), custom.axpy(0 * x, x, 2e-12)

    assert_allclose([each.asnumpy() for each in both(tensor(1, "float64"))], [1e-12, 2e-12], 1e-15)
