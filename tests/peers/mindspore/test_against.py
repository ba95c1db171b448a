"""`opdialect check --against mindspore`, in an interpreter that has MindSpore."""

import sys

import numpy as np

import opdialect
from opdialect import Checker, FloatTensor, Tensor, require
from opdialect.cli.main import main


def same(input: FloatTensor) -> Tensor:
    return input


def softmax(input: FloatTensor, axis: tuple[int, ...] = (-1,)) -> Tensor:
    require(len(axis) == 1 and -input.ndim <= axis[0] < input.ndim, "'axis' must be one axis")
    require(input.size > 0, "'input' must not be empty")
    return input


def test_library_operators_agree():
    names = ["relu", "mul", "transpose", "tile", "sigmoid"]
    for outcome in opdialect.check("ms", names, against="mindspore", calls=80):
        assert outcome.compared > 5, outcome


def test_what_agrees_with_its_own_definition_may_still_differ():
    my = opdialect.Dialect("my")
    my.operator(same, name="relu").kernel(np.abs)
    my.operator(same, name="isfinite").kernel(np.ones_like)
    my.operator(softmax).kernel(lambda x, axis: np.exp(x) / np.exp(x).sum(-1, keepdims=True))
    my.operator(same, name="unheard_of").kernel(np.copy)
    found = {
        outcome.operator: "".join(
            str(each) for each in outcome.findings if each.kind == "mindspore"
        )
        for outcome in Checker(my, against="mindspore")
    }
    assert "error: relu: gives [" in found["relu"] and "but MindSpore gives [0.]" in found["relu"]
    assert "but MindSpore gives bool[" in found["isfinite"]
    assert "error: softmax" in found["softmax"] and "axis=" in found["softmax"]
    assert "warning: unheard_of: MindSpore computes none of the calls" in found["unheard_of"]


CRASHING = """
import ctypes, sys, types
import numpy as np

class Tensor:
    def __init__(self, array, dtype): self.array, self.dtype = array, dtype
    def asnumpy(self): return self.array

class Neg:
    def __call__(self, x): ctypes.string_at(0)

class Abs:
    def __call__(self, x): return Tensor(np.asarray(abs(x.array)), x.dtype)

float32, float64, bfloat16 = "float32", "float64", "bfloat16"
_pynative_executor = types.SimpleNamespace(sync=lambda: None)
for name in ("ops.auto_generate.gen_ops_prim", "common.api"):
    sys.modules[f"mindspore.{name}"] = sys.modules[__name__]
"""


def test_the_check_goes_on_after_a_crash(tmp_path, monkeypatch):
    """A stand-in crashes for certain, where MindSpore's own crashes come and go with versions."""
    (tmp_path / "mindspore.py").write_text(CRASHING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    neg, absolute = Checker("ms", ["neg", "abs"], against="mindspore", python=sys.executable)
    assert "MindSpore crashes or hangs" in str(*neg.findings)
    assert absolute.compared > 0 and not absolute.findings


def test_an_interpreter_without_mindspore_is_a_wrong_call(tmp_path, monkeypatch, capsys):
    (tmp_path / "mindspore.py").write_text("raise ImportError('not here')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["check", "ms", "--only", "neg", "--against", "mindspore"]) == 2
    assert "cannot import MindSpore (ImportError: not here)" in capsys.readouterr().err
