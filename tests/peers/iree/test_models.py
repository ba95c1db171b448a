"""Whole models, each lowered once with dynamic sizes and run at two, beside their frameworks."""

import numpy as np
import torch
import transformers

import opdialect
from tests.peers.iree.upstream import lowered_text, mlir_opt
from tests.peers.onnx.comparison import run_in_onnxruntime
from tests.peers.onnx.test_published_models import path_of
from tests.peers.torch.test_differentiated_models import assert_same_gradients
from tests.peers.torch.test_models import as_torch, example, torch_llama_block
from tools.benchmarks.linalg import Logits, distilgpt2, exported

random = np.random.default_rng(0)


def compiled(module, name="main"):
    mlir_opt(lowered_text(module))
    return opdialect.Program(module, engine="iree")[name]


def assert_close(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert abs(found - expected).max() <= 1e-4 * abs(expected).max()


def assert_runs_as_in_torch(model, inputs, dynamic_axes, path):
    torch.export.save(exported(model, torch.from_numpy(inputs[0]), dynamic_axes), path)
    main = compiled(opdialect.read(path))
    for each in inputs:
        with torch.no_grad():
            assert_close(main(each), model(torch.from_numpy(each)).numpy())


def test_distilgpt2(tmp_path):
    inputs = [random.integers(0, 50257, shape) for shape in ((2, 32), (3, 9), (1, 1))]
    assert_runs_as_in_torch(distilgpt2(), inputs, (0, 1), tmp_path / "model.pt2")


def test_resnet50(tmp_path):
    torch.manual_seed(0)
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    inputs = [random.standard_normal((batch, 3, 224, 224), "float32") for batch in (2, 1)]
    assert_runs_as_in_torch(Logits(model).eval(), inputs, (0,), tmp_path / "model.pt2")


def test_minilm():
    path = path_of("MiniLM")
    main = compiled(opdialect.read(path))
    for batch, length in (2, 13), (1, 40):
        tokens = random.integers(1, 30000, (batch, length))
        mask = np.int64(np.arange(length) < random.integers(5, length, (batch, 1)))
        (expected,) = run_in_onnxruntime(path, inputs := [tokens, mask, 0 * tokens])
        assert_close(main(*inputs), expected)


def test_the_gradient_of_the_llama_block():
    model = example("llama_block")
    weights = model.random_weights()
    module = model.trace(weights)
    opdialect.run_passes(module, "differentiate")
    gradient = compiled(module, "llama_block_grad")
    for batch, sequence in (2, 7), (1, 20):
        x, cotangent = random.standard_normal((2, batch, sequence, model.WIDTH), np.float32)
        tables = model.rotary_tables(sequence)
        of_x, _, _, *of_weights = gradient(x, *tables, *opdialect.flatten(weights), cotangent)
        tensors = as_torch([x, weights])
        variables = [tensor.requires_grad_() for tensor in opdialect.flatten(tensors)]
        result = torch_llama_block(*tensors, model.HEAD_WIDTH)
        assert_same_gradients([of_x, *of_weights], result, variables, cotangent)
