"""The example models through `--differentiate` and the `python` target, beside PyTorch."""

import runpy

import numpy as np
import torch

import opdialect
from tests.peers.torch.test_models import as_torch, example, torch_llama_block, torch_resnet18


def differentiated(module, path):
    """The reverse-mode function, from the written Python of the stored program."""
    context = opdialect.new_context()
    name, stored = module.function.sym_name.data, opdialect.parse(str(module), context)
    opdialect.run_passes(stored, "differentiate,dce,lower-pyboost", context, verify_each=True)
    stored = opdialect.parse(opdialect.emit(stored, "mlir", context), context)
    path.write_text(opdialect.emit(stored, "python", context), encoding="utf-8")
    return runpy.run_path(str(path))[f"{name}_grad"]


def assert_same_gradients(found, result, variables, cotangent):
    expected = torch.autograd.grad(result, variables, torch.from_numpy(cotangent))
    for ours, theirs in zip(found, map(torch.Tensor.numpy, expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        # Where the true gradient is zero, each element is rounding noise.
        noise = 1e-6 * np.sqrt(theirs.size)
        assert np.linalg.norm(ours - theirs) <= 1e-4 * np.linalg.norm(theirs) + noise


def test_llama_block_is_differentiated_once_and_runs_at_three_sizes(tmp_path):
    model = example("llama_block")
    weights = model.random_weights()
    gradient = differentiated(model.trace(weights), tmp_path / "llama.py")
    for batch, sequence in (1, 1), (2, 7), (3, 40):
        random = np.random.default_rng(batch)
        x, cotangent = random.standard_normal((2, batch, sequence, model.WIDTH), np.float32)
        tables = model.rotary_tables(sequence)
        of_x, _, _, *of_weights = gradient(x, *tables, *opdialect.flatten(weights), cotangent)
        tensors = as_torch([x, weights])
        variables = [tensor.requires_grad_() for tensor in opdialect.flatten(tensors)]
        result = torch_llama_block(*tensors, model.HEAD_WIDTH)
        assert_same_gradients([of_x, *of_weights], result, variables, cotangent)


def test_resnet18(tmp_path):
    model = example("resnet18")
    weights = model.random_weights()
    module = model.trace(weights, size=64)
    gradient = differentiated(module, tmp_path / "resnet.py")
    # PyTorch has no gradient for running statistics.
    is_learnt = [not each.name_hint.endswith(("mean", "var")) for each in module.function.args]
    for batch in (1, 2):
        random = np.random.default_rng(batch)
        images = random.standard_normal((batch, 3, 64, 64), np.float32)
        cotangent = random.standard_normal((batch, 1000), np.float32)
        tensors = as_torch([images, weights])
        found = gradient(images, *opdialect.flatten(weights), cotangent)
        triples = zip(found, opdialect.flatten(tensors), is_learnt, strict=True)
        ours, variables = zip(
            *((g, t.requires_grad_()) for g, t, is_in in triples if is_in), strict=True
        )
        assert_same_gradients(ours, torch_resnet18(*tensors), variables, cotangent)
