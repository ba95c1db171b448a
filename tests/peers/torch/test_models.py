"""The example models beside PyTorch's own layers, with the same random weights."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch.nn import functional as F

import opdialect

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


def example(name):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


def as_torch(value):
    if isinstance(value, dict):
        return {key: as_torch(member) for key, member in value.items()}
    return [*map(as_torch, value)] if isinstance(value, list) else torch.from_numpy(value)


def lowered(module):
    context = opdialect.new_context()
    module = opdialect.parse(str(module), context)
    opdialect.run_passes(module, "infer-shapes,lower-shape-calc,lower-pyboost", context, True)
    (function,) = opdialect.Program(module, context).values()
    return function


def torch_resnet18(x, weights):
    def unit(x, w, stride, padding):
        x = F.conv2d(x, w["kernel"], None, stride, padding)
        return F.batch_norm(x, w["mean"], w["var"], w["scale"], w["shift"])

    x = F.max_pool2d(unit(x, weights["stem"], 2, 3).relu(), 3, 2, 1)
    for block, stride in zip(weights["blocks"], (1, 1, 2, 1, 2, 1, 2, 1), strict=True):
        y = unit(unit(x, block["first"], stride, 1).relu(), block["second"], 1, 1)
        x = (y + (unit(x, block["shortcut"], 2, 0) if stride == 2 else x)).relu()
    pooled = F.adaptive_avg_pool2d(x, 1).flatten(1)
    return F.linear(pooled, weights["head"]["matrix"], weights["head"]["bias"])


def torch_llama_block(x, w, head_width):
    def heads(x, name):
        return (x @ w[name]).unflatten(-1, (-1, head_width)).transpose(1, 2)

    def rotated(x):
        frequencies = 10000 ** -(torch.arange(0, head_width, 2) / head_width)
        angles = torch.outer(torch.arange(x.shape[2]), frequencies)
        turned = torch.complex(*x.chunk(2, -1)) * torch.exp(1j * angles)
        return torch.cat((turned.real, turned.imag), -1)

    h = F.rms_norm(x, x.shape[-1:], w["attention_scale"], 1e-6)
    query, key, value = rotated(heads(h, "query")), rotated(heads(h, "key")), heads(h, "value")
    mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
    x = x + mixed.transpose(1, 2).flatten(2) @ w["output"]
    h = F.rms_norm(x, x.shape[-1:], w["mlp_scale"], 1e-6)
    return x + (F.silu(h @ w["gate"]) * (h @ w["up"])) @ w["down"]


def test_resnet18():
    model = example("resnet18")
    weights = model.random_weights()
    module = model.trace(weights)
    assert str(*module.function.function_type.outputs) == (
        'tensor<?x1000xf32, #shapecalc.sizes<"batch">>'
    )
    function = lowered(module)
    for batch in (1, 2):
        images = np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), np.float32)
        expected = torch_resnet18(as_torch(images), as_torch(weights)).numpy()
        for found in function(images, *opdialect.flatten(weights)), model.resnet18(images, weights):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4, strict=True)


def test_llama_block():
    model = example("llama_block")
    weights = model.random_weights()
    module = model.trace(weights)
    assert module.function.function_type.outputs.data == (module.function.args[0].type,)
    function = lowered(module)
    for batch, sequence in (1, 1), (2, 7), (3, 40):
        x = np.random.default_rng(batch).standard_normal((batch, sequence, model.WIDTH), np.float32)
        inputs = (x, *model.rotary_tables(sequence))
        expected = torch_llama_block(as_torch(x), as_torch(weights), model.HEAD_WIDTH).numpy()
        traced = function(*inputs, *opdialect.flatten(weights))
        for found in traced, model.llama_block(*inputs, weights):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4, strict=True)
