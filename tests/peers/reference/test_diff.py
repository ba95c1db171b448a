"""`diff` between the library and MindSpore's YAML."""

import os
from pathlib import Path

import opdialect
from tests.peers.reference.test_library_signatures import TRUE_VIEWS, TRUE_WRITES

YAML = Path(os.environ["OPDIALECT_REFERENCE"], "mindspore", "ops-2.5.0")


def test_the_library_differs_from_the_yaml_only_in_its_corrected_effects():
    # The library has operators of its own, and a stub for tuple_to_tensor, which bodies call.
    found = opdialect.diff("ms", YAML)
    changes = [c for c in found if c.kind != "removed" and c.operator != "tuple_to_tensor"]
    assert {change.kind for change in changes} == {"effect"}
    communicating = {"all_gather_matmul", "matmul_reduce_scatter", "matmul_allreduce_add_rmsnorm"}
    corrected = {*TRUE_VIEWS, *TRUE_WRITES, *communicating}
    assert {change.operator for change in changes} == corrected


def test_the_yaml_is_compatible_with_itself():
    assert opdialect.diff(YAML, YAML) == []
