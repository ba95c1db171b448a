"""Networks as both of PyTorch's exporters write them."""

import numpy as np
import pytest
import torch

import opdialect
from tests.peers.onnx.architectures import ARCHITECTURES, export, feeds
from tests.peers.onnx.comparison import (
    assert_close,
    open_sizes,
    run_here,
    run_in_onnxruntime,
    written_back,
)

pytestmark = pytest.mark.filterwarnings("ignore:::torch")

EXPORTS = [
    pytest.param(name, dynamo, id=f"{name}-{'dynamo' if dynamo else 'torchscript'}")
    for name in ARCHITECTURES
    for dynamo in (False, True)
    if not (dynamo and name == "scripted")
]


@pytest.mark.parametrize(("name", "dynamo"), EXPORTS)
def test_results_shapes_and_the_written_file(tmp_path, name, dynamo):
    export(name, path := tmp_path / "model.onnx", dynamo)
    module = opdialect.read(path)
    model = written_back(module)
    decomposed = module.clone()
    opdialect.run_passes(decomposed, "infer-shapes,canonicalize,decompose")
    for inputs in feeds(name):
        expected = run_in_onnxruntime(path, inputs)
        assert_close(run_here(module, inputs), expected)
        assert_close(run_here(decomposed, inputs), expected)
        assert_close(run_in_onnxruntime(model, inputs), expected)
        assert open_sizes(model, inputs) == []


@pytest.mark.parametrize("name", ["residual", "unet", "encoder", "scripted"])
def test_gradients(tmp_path, name):
    network = export(name, path := tmp_path / "model.onnx", dynamo=False)
    _, (x,) = feeds(name)
    watched = torch.tensor(x, requires_grad=True)
    result = network(watched)
    cotangent = torch.randn(result.shape)
    result.backward(cotangent)
    expected, weights = [watched.grad.numpy()], cotangent.numpy()

    module = opdialect.read(path)
    main = opdialect.Program(module)["main"]
    assert_close(opdialect.grad(lambda x: (main(x) * weights).sum())(x), expected)
    if name != "scripted":  # Only a run tells how often its loop turns.
        opdialect.run_passes(module, "infer-shapes,differentiate")
        assert_close([np.asarray(opdialect.Program(module)["main_grad"](x, weights))], expected)
