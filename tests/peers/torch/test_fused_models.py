"""GPT-2 and the Llama block with their layers fused, beside PyTorch's own layers."""

from collections import Counter

import numpy as np
import pytest
from torch.nn import functional as F

import opdialect
from tests.peers.torch.test_differentiated_models import assert_same_gradients
from tests.peers.torch.test_models import EXAMPLES, as_torch, example, torch_llama_block


def torch_gpt2(tokens, weights, heads):
    def norm(x, w):
        return F.layer_norm(x, x.shape[-1:], w["scale"], w["shift"], 1e-5)

    def linear(x, w):
        return F.linear(x, w["matrix"].T, w["bias"])

    x = F.embedding(tokens, weights["tokens"]) + weights["positions"][: tokens.shape[1]]
    for block in weights["blocks"]:
        parts = linear(norm(x, block["first_norm"]), block["qkv"]).chunk(3, -1)
        query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + linear(mixed.transpose(1, 2).flatten(2), block["output"])
        hidden = F.gelu(linear(norm(x, block["second_norm"]), block["up"]), approximate="tanh")
        x = x + linear(hidden, block["down"])
    return F.linear(norm(x, weights["last_norm"]), weights["tokens"])


def after(passes, traced):
    """The count of each composite, and the compiled functions."""
    context = opdialect.new_context()
    opdialect.read(EXAMPLES / "fused.py", context=context)
    module = opdialect.parse(str(traced), context)
    opdialect.run_passes(module, passes, context, verify_each=True)
    counts = Counter(op.name for op in module.walk() if op.dialect_name() == "fused")
    return counts, opdialect.Program(module, context)


@pytest.mark.parametrize("sizes", [(), (2, 7)], ids=["named sizes", "static"])
def test_gpt2(sizes):
    model = example("gpt2")
    weights = model.random_weights(layers=3)
    traced = model.trace(weights, *sizes)
    counts, fused = after("fuse", traced)
    assert counts == {"fused.layer_norm": 7, "fused.gelu": 3, "fused.attention": 3}
    counts, decomposed = after("fuse,decompose", traced)
    assert not counts
    _, differentiated = after("fuse,differentiate", traced)
    unfused = opdialect.Program(traced)

    for shape in [sizes] if sizes else [(1, 1), (3, 20)]:
        random = np.random.default_rng(shape)
        tokens = random.integers(model.VOCABULARY, size=shape)
        arguments = (tokens, *opdialect.flatten(weights))
        tensors = as_torch(weights)
        variables = [tensor.requires_grad_() for tensor in opdialect.flatten(tensors)]
        expected = torch_gpt2(as_torch(tokens), tensors, model.HEADS)
        found = fused["gpt2"](*arguments)
        np.testing.assert_allclose(found, expected.detach().numpy(), 1e-4, 1e-4, strict=True)
        for program in unfused, decomposed:
            np.testing.assert_array_equal(program["gpt2"](*arguments), found, strict=True)
        cotangent = random.standard_normal(found.shape, np.float32)
        gradients = differentiated["gpt2_grad"](*arguments, cotangent)
        assert_same_gradients(gradients, expected, variables, cotangent)


def test_llama_block():
    model = example("llama_block")
    weights = model.random_weights()
    traced = model.trace(weights)
    counts, fused = after("fuse", traced)
    assert counts == {"fused.rms_norm": 2, "fused.swiglu": 1, "fused.attention": 1}
    counts, decomposed = after("fuse,decompose", traced)
    assert not counts
    _, differentiated = after("fuse,differentiate", traced)
    unfused = opdialect.Program(traced)

    for batch, sequence in (1, 1), (3, 20):
        random = np.random.default_rng(batch)
        x, cotangent = random.standard_normal((2, batch, sequence, model.WIDTH), np.float32)
        arguments = (x, *model.rotary_tables(sequence), *opdialect.flatten(weights))
        tensors = as_torch([x, weights])
        variables = [tensor.requires_grad_() for tensor in opdialect.flatten(tensors)]
        expected = torch_llama_block(*tensors, model.HEAD_WIDTH)
        found = fused["llama_block"](*arguments)
        np.testing.assert_allclose(found, expected.detach().numpy(), 1e-4, 1e-4, strict=True)
        for program in unfused, decomposed:
            np.testing.assert_array_equal(program["llama_block"](*arguments), found, strict=True)
        of_x, _, _, *of_weights = differentiated["llama_block_grad"](*arguments, cotangent)
        assert_same_gradients([of_x, *of_weights], expected, variables, cotangent)
