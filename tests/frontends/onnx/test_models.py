import gc
import pickle

import numpy as np
import pytest

import opdialect
from opdialect.cli.main import main as command
from tests.onnx_models import function_of, inferred, main_of, model_of, saved

X = np.arange(6, dtype="float32").reshape(2, 3) - 2
W = np.linspace(-1, 1, 12, dtype="float32").reshape(3, 4)
LAYER = """layer (float[batch, 3] x) => (float[batch, 4] y) {
    [product] h = MatMul(x, w)
    y = Relu(h)
}"""
CUSTOM = """custom (float[n, 3] x) => (float[rows, 3] y) {
    doubled = my.Repeat <times = 2> (x)
    y = Relu(doubled)
}"""
DEFINITIONS = """
import numpy as np
from opdialect import Dialect, Tensor

my = Dialect("my")

@my.operator
def repeat(x: Tensor, times: int) -> Tensor:
    return Tensor((x.shape[0] * times, *x.shape[1:]), x.dtype)

@repeat.kernel
def _(x, times):
    return np.concatenate([x] * times)
"""


@pytest.fixture
def layer(tmp_path):
    return saved(tmp_path, model_of(LAYER, w=W))


def test_a_model_takes_its_inputs_without_its_weights(layer):
    np.testing.assert_allclose(main_of(layer)(X), np.maximum(X @ W, 0), rtol=1e-6)
    assert inferred(layer) == [("batch", 4)]


def test_weights_that_are_listed_as_inputs_are_no_arguments(tmp_path):
    model = model_of(LAYER.replace("] x)", "] x, float[3, 4] w)"), w=W)
    assert main_of(saved(tmp_path, model))(X).shape == (2, 4)


def test_a_model_survives_text_and_pickling(layer):
    module = opdialect.parse(opdialect.emit(opdialect.read(layer), "mlir"))
    copy = pickle.loads(pickle.dumps(opdialect.Program(module)["main"]))
    np.testing.assert_array_equal(copy(X), main_of(layer)(X))


def test_the_python_target_stands_alone(layer):
    namespace = {}
    exec(opdialect.emit(opdialect.read(layer), "python"), namespace)
    np.testing.assert_array_equal(namespace["main"](X), main_of(layer)(X))


def test_the_run_command(layer, tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert not command(["run", str(layer), "-i", f"x={tmp_path}/x.npy", "-o", f"{tmp_path}/y.npy"])
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), main_of(layer)(X))


def test_inputs_go_by_the_models_names(tmp_path):
    path = saved(tmp_path, 'g (float[2, 3] x_1, float[3] "in:0") => (y) { y = Sub(x_1, "in:0") }')
    np.testing.assert_array_equal(main_of(path)(x_1=X, in_3a0=X[0]), X - X[0])
    np.savez(tmp_path / "in", **{"in:0": X[0], "x_1": X})
    assert not command(["run", str(path), "-i", f"{tmp_path}/in.npz", "-o", f"{tmp_path}/y.npy"])
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), X - X[0])


def test_gradients_by_the_tape_and_by_the_pass(layer):
    expected = (X @ W > 0).astype("float32") @ W.T
    main = main_of(layer)
    np.testing.assert_allclose(opdialect.grad(lambda x: main(x).sum())(X)[0], expected, atol=1e-6)
    module = opdialect.read(layer)
    opdialect.run_passes(module, "infer-shapes,differentiate")
    found = opdialect.Program(module)["main_grad"](X, np.ones((2, 4), "float32"))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(("opset", "axes"), [(11, (1, 2)), (13, -1)])
def test_the_opset_chooses_the_version(tmp_path, opset, axes):
    model = model_of("g (float[1, 2, 3] x) => (float y) { y = Softmax(x) }", opset)
    found = main_of(saved(tmp_path, model))(X[None])
    np.testing.assert_allclose(found.sum(axes), 1, rtol=1e-6)


def test_the_length_of_an_unpadded_convolution_survives_a_reshape(tmp_path):
    text = """g (float[b, 1, n] x) => (y) {
        c = Conv <strides = [5]> (x, w)
        shape = Shape(c)
        y = Reshape(c, shape)
    }"""
    model = model_of(text, w=np.ones((4, 1, 10), "float32"))
    assert inferred(saved(tmp_path, model)) == [("b", 4, "n//5-1")]


def test_like_nodes_keep_their_own_operands(tmp_path):
    text = """g (float[2, 3] a, float[2, 3] b) => (float p, float q, float r) {
        p = Sub(a, a)
        q = Sub(a, b)
        r = Sub(b, a)
    }"""
    np.testing.assert_array_equal(main_of(saved(tmp_path, text))(X, 3 * X), [0 * X, -2 * X, 2 * X])


def test_a_failing_run_names_the_node(tmp_path):
    path = saved(tmp_path, "g (float[n] a, float[m] b) => (float y) { [sum] y = Add(a, b) }")
    with pytest.raises(opdialect.OperatorError, match=r"model\.onnx: node 'sum': .*broadcast"):
        main_of(path)(X[0], X[:, 0])


def test_only_a_cache_may_be_empty(tmp_path):
    text = "g (float[past] a, float[n] b) => (float y) { y = Concat <axis = 0> (a, b) }"
    main = main_of(saved(tmp_path, text))
    assert main(X[0, :0], X[0]).shape == (3,)
    with pytest.raises(opdialect.OperatorError, match=r"\bn\b"):
        main(X[0], X[0, :0])


def test_each_call_of_a_function_has_its_own_attributes(tmp_path):
    graph = """g (float[n, 3] x) => (float a, float b) {
        a = local.Twice <along = 0> (x)
        b = local.Outer(x)
    }"""
    twice = "Twice <along: int = 1> (x) => (y) { y = Concat <axis: int = @along> (x, x) }"
    outer = "Outer (x) => (y) { y = local.Twice(x) }"
    path = saved(tmp_path, graph + function_of(twice) + function_of(outer))
    assert inferred(path) == [("2*n", 3), ("n", 6)]
    np.testing.assert_array_equal(main_of(path)(X)[1], np.hstack([X, X]))


def test_onnxs_function_stands_in_for_a_missing_body(tmp_path, monkeypatch):
    monkeypatch.setattr("opdialect.frontends.onnx.nodes.NodeForm.has_rule", False)
    module = opdialect.read(saved(tmp_path, "g (float[n, 3] x) => (float y) { y = Softsign(x) }"))
    assert "onnx.softsign" not in str(module)
    np.testing.assert_allclose(opdialect.Program(module)["main"](X), X / (1 + abs(X)))


def test_shapes_flow_through_a_users_operator(tmp_path):
    (definitions := tmp_path / "my.py").write_text(DEFINITIONS)
    path = saved(tmp_path, CUSTOM)
    assert inferred(definitions, path) == [("2*n", 3)]
    np.testing.assert_array_equal(main_of(definitions, path)(X), np.maximum(np.vstack([X, X]), 0))


def test_operators_without_a_body_keep_their_stored_types(tmp_path):
    text = """g (float[n, 3] x) => (float y) <float[n, 7] a> {
        a = my.Unheard(x)
        y = Relu(a)
        b = my.Unseen <mode = "fast"> (a)
    }"""
    path = saved(tmp_path, text)
    assert inferred(path) == [("n", 7)]
    with pytest.raises(opdialect.OperatorError, match=r"'my\.unheard'.*'my\.unseen'"):
        main_of(path)(X)


def test_stored_types_take_over_where_shapes_are_lost(tmp_path):
    text = """g (float[n, 3] x) => (float y, float[9, 9] stale) <float[n, 7] b> {
        a = my.First(x)
        b = Relu(a)
        y = Transpose(b)
        stale = Relu(x)
    }"""
    assert inferred(saved(tmp_path, text)) == [(7, "n"), ("n", 3)]


def test_the_collector_runs_again_after_a_failed_read(tmp_path):
    with pytest.raises(opdialect.DiagnosticError):
        opdialect.read(saved(tmp_path, "g (float x) => (float y) { y = Relu(z) }"))
    assert gc.isenabled()


def test_the_library_by_opset():
    library = opdialect.load("onnx")
    assert library.opset(12).Softmax is library["Softmax_v11"]
    assert library["Softmax"].definition.arguments[1].default == -1
    np.testing.assert_array_equal(library["Relu"](X), np.maximum(X, 0))
    with pytest.raises(opdialect.OperatorError, match="bool"):
        library["Relu"](X > 0)
