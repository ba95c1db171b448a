"""Plug-ins of installed packages, progress on a terminal, and Python's prompt."""

import io
import os
import subprocess
import sys
import time

import pytest

from opdialect.cli import progress

PLUGIN = """
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl.passes import ModulePass
from xdsl.universe import Universe

@irdl_op_definition
class MarkOp(IRDLOperation):
    name = "lab.mark"

class Visit(ModulePass):
    name = "visit"
    def apply(self, ctx, op):
        op.attributes["lab.visited"] = UnitAttr()

UNIVERSE = Universe(
    all_dialects={"lab": lambda: Dialect("lab", [MarkOp])}, all_passes={"visit": lambda: Visit}
)
"""
TYPED = """
import opdialect
my = opdialect.Dialect("my")
@my.operator
def twice(x: opdialect.Tensor) -> opdialect.Tensor:
    return opdialect.Tensor((2, *x.shape), x.dtype)

print(twice.infer(opdialect.TensorSpec((3,), "int8"))[0].shape)
"""


def python(*arguments, input, **options):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, input=input, capture_output=True, text=True, **options)
    return done.stdout + done.stderr


def test_entry_points(tmp_path):
    (tmp_path / "lab.py").write_text(PLUGIN)
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[xdsl.universe]\nlab = lab:UNIVERSE\n")
    output = python(
        *("-c", "from opdialect.cli.opt import main; main()", "--visit"),
        input='"lab.mark"() : () -> ()',
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert "attributes {lab.visited}" in output and '"lab.mark"' in output


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_on_a_terminal(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_PATIENCE", 0.001)
    with progress.showing_progress("fuse"):
        time.sleep(0.01)
        while is_terminal and not stream.getvalue():
            time.sleep(0.01)
    shown = stream.getvalue()
    assert "fuse... " in shown and shown.endswith("\r\x1b[K") if is_terminal else not shown


def test_pythons_prompt():
    expected = "(2, 3)" if sys.version_info >= (3, 13) else "define it in a file, in a notebook"
    assert expected in python("-qi", input=TYPED)
