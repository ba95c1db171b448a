"""Damaged copies of a model that PyTorch has exported."""

import pytest
import torch

from tests.fuzzing import pt2_damage
from tests.fuzzing.fuzzer import fuzz
from tests.peers.torch.architectures import exported

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    _, program, _ = exported("llama")
    torch.export.save(program, path := tmp_path_factory.mktemp("exported") / "llama.pt2")
    return pt2_damage.entries_of(path)


@pytest.mark.parametrize("damage", [pt2_damage.damaged_zip, pt2_damage.damaged_records])
def test_damage(tmp_path, entries, damage):
    fuzz(damage, [entries], tmp_path, 30)
