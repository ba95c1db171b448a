"""Whole models of `transformers`, as exported and as core ATen."""

import numpy as np
import pytest
import torch

import opdialect
from tests.peers.torch.architectures import ARCHITECTURES, exported

# T5 takes the logarithm of 0, and drops the result.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::RuntimeWarning")

DECOMPOSED = ("gpt2_eager", "llama", "resnet50", "vit", "t5", "whisper")
"""`run_decompositions()` takes longer than all else, and fails on GPT-2's default attention."""


def stored_types(module):
    return [(op.name, op.result_types) for op in module.walk() if op.name.startswith("aten")]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_it_matches_eager_and_inference_finds_its_sizes(name, tmp_path):
    model, program, samples = exported(name)
    for at, form in enumerate(
        [program, program.run_decompositions()] if name in DECOMPOSED else [program]
    ):
        torch.export.save(form, path := tmp_path / f"{at}.pt2")
        module = opdialect.read(path)
        bare = opdialect.read(path, types="inputs")
        opdialect.run_passes(bare, "infer-shapes")
        assert stored_types(bare) == stored_types(module)

        opdialect.run_passes(bare, "decompose")
        assert not stored_types(bare)
        for main in (opdialect.Program(each)["main"] for each in (module, bare)):
            for inputs in samples:
                with torch.no_grad():
                    expected = model(*inputs).numpy()
                found = main(*[each.numpy() for each in inputs])
                assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
                assert np.abs(found - expected).max() < 2e-5 * np.abs(expected).max()
