"""`diff` between the library and MindSpore's YAML."""

import os
from pathlib import Path

import opdialect

YAML = Path(os.environ["OPDIALECT_REFERENCE"], "mindspore", "ops-2.5.0")


def test_the_library_differs_from_the_yaml_only_in_its_corrected_effects():
    # The library has operators of its own, and a stub for tuple_to_tensor, which bodies call.
    found = opdialect.diff("ms", YAML)
    changes = [c for c in found if c.kind != "removed" and c.operator != "tuple_to_tensor"]
    assert {change.kind for change in changes} == {"effect"}
    corrected = {"adamw", "batch_norm_elemt", "batch_norm_ext", "copy", "index_add_ext", "view_as"}
    assert {change.operator for change in changes} == corrected


def test_the_yaml_is_compatible_with_itself():
    assert opdialect.diff(YAML, YAML) == []
