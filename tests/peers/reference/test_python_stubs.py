"""The Python written for MindSpore's whole YAML set, beside the facts of MindSpore's own stubs."""

import ast
import inspect
import json
import os
from pathlib import Path

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError
from opdialect.runtime import register_kernel

DATA = Path(os.environ["OPDIALECT_REFERENCE"]) / "mindspore"


@pytest.fixture(scope="module")
def written():
    context, namespace = opdialect.new_context(), {}
    module = opdialect.read(DATA / "ops-2.5.0", context=context, dialect_name="written")
    exec(opdialect.emit(module, "python", context), namespace)
    return namespace


def test_every_stub_and_wrapper_has_mindspores_signature(written):
    facts = [*map(json.loads, (DATA / "stubs-2.5.0.jsonl").read_text().splitlines())]
    for fact in facts:
        parameters = inspect.signature(written[fact["op"]]).parameters
        assert [*parameters] == [argument["name"] for argument in fact["args"]]
    wrappers = [ast.parse(f"def {f['python']}: ...").body[0] for f in facts if f.get("python")]
    assert {wrapper.name for wrapper in wrappers} == {*vars(written["functional"])}
    for wrapper in wrappers:
        ours = inspect.signature(getattr(written["functional"], wrapper.name)).parameters
        assert [*ours] == [argument.arg for argument in wrapper.args.args]


def test_a_wrapper_applies_its_handlers(written):
    x, seen = np.ones((1, 1, 4, 4), "float32"), []
    with pytest.raises(OperatorError, match="im2col_ext: no kernel"):
        written["functional"].unfold(x, 2)
    register_kernel("written.im2col_ext", lambda x, *options: seen.extend(options) or x)
    written["functional"].unfold(x, 2, stride=[1, 3])
    assert seen == [(2, 2), (1, 1), (0, 0), (1, 3)]
