import runpy
import threading

import numpy as np
import pytest

import opdialect
from opdialect import Dialect, FloatTensor, OperatorError, Tensor, grad, value_and_grad

ms = opdialect.load("ms")
ops = ms.stubs()
X = np.linspace(-1.0, 2.0, 6).reshape(2, 3)


def numeric(function, x):
    gradient = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[index] = 1e-6
        gradient[index] = (function(x + step) - function(x - step)) / 2e-6
    return gradient


def total(x):
    weights = np.arange(1.0, x.size + 1).reshape(x.shape)
    return ops.sum_ext(ops.mul(x, weights))


def tensor_lists(x):
    left, _, right = ops.split(x, 1, 3)
    return total(ops.concat([ops.mul(left, right), x, np.ones((2, 1))], 1))


def several_results(x):
    return total(ops.layer_norm_ext(x, (3,))[0]) + total(ops.max_dim(x, 1)[0])


def write_after_use(x):
    y = ops.exp(x)
    z = ops.mul(y, y)
    ops.inplace_mul(y, x)
    return total(z) + total(y)


def write_through_a_view(x):
    y = ops.clone(x)
    other_view = ops.transpose(y, (1, 0))
    ops.inplace_mul(ops.narrow(y, 1, 1, 2), ops.narrow(x, 1, 0, 2))
    return total(y) + total(ops.tanh(other_view))


def write_to_the_base_of_a_broadcast(x):
    y = ops.clone(x)
    wide = ops.broadcast_to(y, (2, 2, 3))
    ops.inplace_tanh(y)
    return total(wide)


def write_into_a_constant(x):
    buffer = ops.ones((4, 3), "float64")
    ops.inplace_copy(ops.narrow(buffer, 0, 1, 2), x)
    ops.inplace_fill_scalar(ops.narrow(buffer, 1, 0, 1), 5.0)
    return total(ops.mul(buffer, buffer))


def write_to_a_saved_constant(x):
    scale = np.full(3, 2.0)
    y = ops.mul(x, scale)
    ops.inplace_zero(scale)
    return total(y)


def write_with_itself(x):
    y = ops.clone(x)
    ops.inplace_mul(y, y)
    return total(y)


def write_with_an_overlapping_view(x):
    y = ops.clone(x)
    return total(ops.inplace_mul(ops.narrow(y, 1, 0, 2), ops.narrow(y, 1, 1, 2)))


def buffers_that_numpy_refills(x):
    small, large, result = np.zeros(3), np.zeros((2000, 1, 3)), 0
    for value in (1, 1, 2):
        small[:] = large[:] = value
        result = result + total(x * small) + ops.mean_ext(x * large)
        result = result + ops.mean_ext(x * np.broadcast_to(small, (2000, 1, 3)))
        result = result + total(x * small.view(np.memmap))
    return result


def python_operators(x):
    y = (2 - x) * x / (x**2 + 1) @ np.ones((3, 2))
    y += 1.5
    y *= y
    return total(-y)


@pytest.mark.parametrize(
    "function",
    [
        tensor_lists,
        several_results,
        write_after_use,
        write_through_a_view,
        write_to_the_base_of_a_broadcast,
        write_into_a_constant,
        write_to_a_saved_constant,
        write_with_itself,
        write_with_an_overlapping_view,
        buffers_that_numpy_refills,
        python_operators,
    ],
)
def test_gradients_match_finite_differences(function):
    (gradient,) = grad(function, (0,))(X.copy())
    np.testing.assert_allclose(gradient, numeric(function, X), rtol=1e-5, atol=1e-6)


def test_gradients_have_their_arguments_shapes_and_dtypes():
    row, unused = np.ones(3, np.float16), np.ones(2, np.float32)
    function = value_and_grad(lambda x, row, _: ops.sum_ext(ops.mul(x, row)), (1, 2, 0))
    value, (to_row, to_unused, to_x) = function(X, row, unused)
    assert type(value) is type(to_row) is np.ndarray
    assert value == pytest.approx(X.sum())
    np.testing.assert_array_equal(to_row, X.sum(0).astype(np.float16), strict=True)
    np.testing.assert_array_equal(to_unused, np.zeros(2, np.float32), strict=True)
    np.testing.assert_array_equal(to_x, np.ones((2, 3)), strict=True)


def test_nested_arguments_and_one_array_given_twice():
    function = grad(lambda p, y: ops.sum_ext(p["a"] * p["b"][0] + 3 * y), (0, 1))
    nested, to_y = function({"a": X, "b": [2.0]}, X)
    assert (nested["a"] == 2).all() and nested["b"][0] == pytest.approx(X.sum())
    assert (to_y == 3).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.sum_ext(np.sinh(x)), "NumPy's sinh"),
        (lambda x: x.dot(X.T).trace() + ops.sum_ext(x), "NumPy's trace"),
        (lambda x: np.add.reduce(x, None), "NumPy's add.reduce"),
        (lambda x: np.flip(x).sum(), "NumPy's flip"),
        (lambda x: x.fill(0), "NumPy's fill cannot write"),
        (lambda x: ops.fill_scalar((), ops.sum_ext(x)), "'fill_value' is taken as a number"),
        (lambda x: x, r"one element, got float64\[2, 3\]"),
        (lambda x: grad(ops.sum_ext)(x)[0], "inside another"),
    ],
)
def test_what_cannot_be_differentiated_is_an_error(function, message):
    with pytest.raises(OperatorError, match=message):
        grad(function)(X.copy())


def test_numpy_may_look_at_a_value():
    def function(x):
        assert np.isfinite(x).all() and x.max() == 2.0 and "2." in repr(x)
        return ops.sum_ext(x)

    assert (grad(function)(X)[0] == 1).all()


def test_only_floats_have_gradients():
    with pytest.raises(OperatorError, match="argument 0 holds int64"):
        grad(ops.sum_ext)(np.arange(3))
    with pytest.raises(OperatorError, match="no position 1"):
        grad(ops.sum_ext, 1)(X)


def cube_dialect():
    my = Dialect("cubes")

    @my.operator
    def cube(x: FloatTensor) -> Tensor:
        return x

    cube.kernel(lambda x: x**3)
    return cube


def cube_gradient(x, dout):
    return 3 * dout * ms["square"](x)


def test_a_missing_rule_is_named_and_can_be_attached():
    cube = cube_dialect()
    function = grad(lambda x: ops.sum_ext(cube(x)))
    with pytest.raises(OperatorError, match=r"'cubes\.cube' has no gradient rule"):
        function(X)
    cube.gradient(cube_gradient)
    np.testing.assert_allclose(function(X)[0], 3 * X**2)


def test_a_rule_survives_text_and_generated_python(tmp_path):
    cube = cube_dialect()
    cube.gradient(cube_gradient)
    context = opdialect.new_context()
    (tmp_path / "cubes.mlir").write_text(opdialect.emit(cube.library.module(), "mlir", context))
    loaded = opdialect.load(tmp_path / "cubes.mlir")["cube"]
    loaded.kernel(lambda x: x**3)
    module = opdialect.read(tmp_path / "cubes.mlir", context=context)
    opdialect.run_passes(module, "lower-pyboost", context)
    (tmp_path / "cubes.py").write_text(opdialect.emit(module, "python", context))
    for stub in (loaded, runpy.run_path(tmp_path / "cubes.py")["cube"]):
        np.testing.assert_allclose(grad(lambda x, f=stub: ops.sum_ext(f(x)))(X)[0], 3 * X**2)


def test_recording_is_per_thread():
    barrier, found = threading.Barrier(3, timeout=30), {}

    def function(x, scale):
        barrier.wait()
        y = ops.mul(x, scale)
        barrier.wait()
        return ops.sum_ext(y)

    def work(scale):
        found[scale] = grad(function)(X, scale)[0]

    threads = [threading.Thread(target=work, args=(scale,)) for scale in (2.0, 3.0)]
    for thread in threads:
        thread.start()
    assert type(function(X, 4.0)) is np.ndarray
    for thread in threads:
        thread.join()
    assert (found[2.0] == 2).all() and (found[3.0] == 3).all()


def test_abs_is_an_operator_as_it_is_in_a_trace():
    (slopes,) = opdialect.grad(lambda x: ops.sum_ext(abs(x)))(np.array([-2.0, 3.0]))
    assert slopes.tolist() == [-1, 1]


def test_a_rule_may_call_stubs_and_return_its_one_gradient_in_a_tuple():
    @opdialect.Dialect("squares").operator
    def square(x: opdialect.Tensor) -> opdialect.Tensor:
        return ops.relu(x)

    square.kernel(np.square)

    @square.gradient
    def _(x, dout):
        return (ops.mul(dout, x) * 2,)

    (slope,) = opdialect.grad(square)(np.array(3.0))
    assert slope == 6


def test_the_stubs_that_a_kernel_calls_are_neither_recorded_nor_traced():
    @Dialect("inner").operator
    def square(x: Tensor) -> Tensor:
        return x

    square.kernel(lambda x: ops.mul(x, x))
    square.gradient(square_gradient)
    np.testing.assert_allclose(grad(lambda x: ops.sum_ext(square(x)))(X)[0], 2 * X)

    compiled = opdialect.Program(opdialect.trace(square, X, name="f"))["f"]
    shifted = opdialect.trace(lambda x: x + compiled(X), X, name="f")
    np.testing.assert_allclose(opdialect.Program(shifted)["f"](X), X + X * X)


def square_gradient(x, dout):
    return dout * x * 2
