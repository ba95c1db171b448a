import os

import numpy as np

import opdialect
from opdialect import Tensor, TensorSpec

ms = opdialect.load("ms")


def test_a_module_shows_its_text_without_weights():
    weights = np.arange(5000, dtype=np.float32)
    module = opdialect.trace(lambda x: x + weights, TensorSpec((5000,), "float32"))
    text = module._repr_mimebundle_()["text/plain"]
    assert '"ms.add"' in text and len(text) < 500


def test_a_short_program_is_drawn_by_graphviz(tmp_path, monkeypatch):
    (tmp_path / "dot").write_text("#!/bin/sh\necho $1\ncat\n")
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    module = opdialect.trace(ms["relu"], TensorSpec(("n",), "float32"))
    assert module._repr_mimebundle_()["image/svg+xml"].startswith("-Tsvg\ndigraph {")


def test_an_operator_and_a_library_show_their_reference():
    my = opdialect.Dialect("my")

    @my.operator
    def same(x: Tensor) -> Tensor:
        """Keeps <b>x</b>."""
        return x

    assert "same(x: tensor)" in same._repr_mimebundle_()["text/markdown"]
    overview = my._repr_mimebundle_()["text/markdown"]
    assert "- `same` Keeps" in overview and "<b>" not in overview
