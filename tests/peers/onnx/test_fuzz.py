"""Damaged copies of a published model."""

import os

import onnx
import pytest
from huggingface_hub import hf_hub_download

from tests.fuzzing import onnx_damage
from tests.fuzzing.fuzzer import fuzz
from tools.benchmarks.onnx import MODELS


@pytest.fixture(scope="module")
def split_model(tmp_path_factory):
    """Its weights go to a file of their own, or nearly all damage would only change a weight."""
    model = onnx.load(hf_hub_download(*MODELS["MiniLM"]))
    folder = tmp_path_factory.mktemp("published")
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
    return onnx.load(folder / "model.onnx", load_external_data=False), folder / "weights"


@pytest.mark.parametrize("damage", [onnx_damage.damaged_encoding, onnx_damage.damaged_messages])
def test_damage(tmp_path, split_model, damage):
    model, weights = split_model

    def beside_the_weights(draw, model, folder):
        os.link(weights, folder / weights.name)
        return damage(draw, model, folder)

    fuzz(beside_the_weights, [model], tmp_path, 10)
