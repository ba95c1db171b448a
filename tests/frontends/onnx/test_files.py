import random
import tracemalloc

import numpy as np
import onnx
import pytest

import opdialect
from opdialect.diagnostics import Report
from tests.frontends.onnx.test_control_flow import DOUBLING, SUMS
from tests.onnx_models import function_of, main_of, model_of, saved

W = np.arange(2**17, dtype="float32")
ADD = "g (float[1] x) => (float y) { y = Add(x, w) }"


def with_external_weights(folder, location="weights.bin", **keys):
    model = model_of(ADD, w=W)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, **keys)
    model.graph.initializer[0].ClearField("raw_data")
    return saved(folder, model)


@pytest.mark.parametrize("is_raw", [True, False])
def test_weights_are_mapped(tmp_path, is_raw):
    model = model_of(ADD)
    data = W.tobytes() if is_raw else W
    model.graph.initializer.append(onnx.helper.make_tensor("w", 1, W.shape, data, is_raw))
    path = saved(tmp_path, model)
    np.testing.assert_array_equal(main_of(path)(np.float32([1])), W + 1)
    tracemalloc.start()
    module = opdialect.read(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < W.nbytes / 4
    assert "dense_resource<w>" in str(module)


def test_external_data(tmp_path):
    (tmp_path / "weights.bin").write_bytes(b"skip" + W.tobytes() + b"rest")
    path = with_external_weights(tmp_path, offset=4, length=W.nbytes)
    np.testing.assert_array_equal(main_of(path)(np.float32([1])), W + 1)


@pytest.mark.parametrize("location", ["../weights.bin", "{}/weights.bin", "link"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    (tmp_path / "weights.bin").write_bytes(W.tobytes())
    (folder := tmp_path / "model").mkdir()
    (folder / "link").symlink_to(tmp_path / "weights.bin")
    with pytest.raises(opdialect.DiagnosticError, match="outside the model's folder"):
        opdialect.read(with_external_weights(folder, location.format(tmp_path)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "'w' has 8 bytes"),
        ({"length": W.nbytes}, "has no bytes 0 to"),
        ({"location": "absent.bin"}, "there is no file 'absent.bin'"),
    ],
)
def test_external_data_that_falls_short(tmp_path, keys, message):
    (tmp_path / "weights.bin").write_bytes(bytes(8))
    with pytest.raises(opdialect.DiagnosticError, match=message):
        opdialect.read(with_external_weights(tmp_path, **keys))


def test_functions_that_multiply_are_refused_before_they_are_expanded(tmp_path):
    functions = [function_of("F0 (x) => (y) { y = Neg(x) }")]
    for level in range(1, 12):
        calls = " ".join(f"v{at + 1} = local.F{level - 1}(v{at})" for at in range(8))
        functions.append(function_of(f"F{level} (v0) => (v8) {{ {calls} }}"))
    path = saved(tmp_path, "g (float x) => (float y) { y = local.F11(x) }" + "".join(functions))
    with pytest.raises(opdialect.DiagnosticError, match="expand to more than"):
        opdialect.read(path)


@pytest.mark.parametrize("text", [DOUBLING, SUMS], ids=["loop", "scan"])
def test_a_damaged_file_is_read_or_refused(tmp_path, text):
    path, rng = saved(tmp_path, text), random.Random(0)
    whole, refused = path.read_bytes(), 0
    for trial in range(100):
        data, at = bytearray(whole), rng.randrange(len(whole))
        data[at] = rng.randrange(128)
        path.write_bytes(data if trial % 4 else whole[:at])
        try:
            opdialect.read(path, report=Report())
        except opdialect.DiagnosticError as error:
            assert "model.onnx" in str(error)
            refused += 1
    assert 50 < refused < 100
