"""`-o` never replaces an input with output of another kind."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from opdialect.cli import main, opt

PROGRAM = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"
DEFINITIONS = """\
import opdialect
from kept_helper import NAME

my = opdialect.Dialect(NAME)

@my.operator
def same(x: opdialect.Tensor) -> opdialect.Tensor:
    return opdialect.Tensor(x.shape, x.dtype)
"""
LOADS = """\
import opdialect

libraries = opdialect.load("yaml"), opdialect.load("ops.py")
program = opdialect.read("irdl.mlir")
first = libraries[0]
"""
YAML = "twice:\n  args:\n    x: {dtype: tensor}\n  returns:\n    y: {dtype: tensor}\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.mlir").write_text(PROGRAM)
    Path("irdl.mlir").write_text("irdl.dialect @my { irdl.operation @op }")
    Path("ops.py").write_text(DEFINITIONS)
    Path("kept_helper.py").write_text("NAME = 'kept'")
    Path("yaml/deep").mkdir(parents=True)
    Path("yaml/deep/twice.yaml").write_text(YAML)
    Path("loads.py").write_text(LOADS)
    Path("package").mkdir()
    os.link("ops.py", "package/kernels.h")
    os.link("p.mlir", "hard")
    os.symlink("p.mlir", "soft")
    os.symlink("yaml", "linked")
    os.symlink("loop", "loop")
    np.save("x.npy", np.ones(2, "float32"))
    np.savez("x.npz", x=np.ones(2, "float32"))
    os.symlink("x.npy", "link.npz")
    yield
    sys.modules.pop("kept_helper", None)


def run(line):
    command, *arguments = line.split()
    return opt.run(arguments) if command == "opt" else main.main([command, *arguments])


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*.*") if path.suffix != ".pyc"}


@pytest.mark.parametrize(
    "line",
    [
        "opt ops.py -o ops.py",
        "opt ops.py -t python -o ops.py",
        "opt ops.py -o kept_helper.py",
        "opt ops.py p.mlir -o ./yaml/../ops.py",
        "opt ops.py -t mindspore -o package",
        "opt irdl.mlir -t irdl -o irdl.mlir",
        "opt p.mlir -t python -o hard",
        "opt p.mlir -t python -o soft",
        "opt soft -t python -o p.mlir",
        "opt yaml -o linked/deep/twice.yaml",
        "opt linked -t json -o yaml/deep/twice.yaml",
        "opt loads.py -t json -o yaml/deep/twice.yaml",
        "opt loads.py -o ops.py",
        "opt loads.py -o irdl.mlir",
        "opt p.mlir -t json -o missing/../p.mlir",
        "opt ops.py -t mindspore -o missing/../package",
        "run loads.py p.mlir -i x.npy -o ops.py",
        "run p.mlir -i x.npy -o p.mlir",
        "run ops.py p.mlir -i x.npy -o ops.py",
        "run p.mlir -i x=x.npy -o link.npz",
    ],
)
def test_an_input_is_not_replaced(line, capsys):
    before = contents()
    assert run(line) == 2
    assert "would replace the input" in capsys.readouterr().err
    assert contents() == before


def test_nor_is_the_file_behind_standard_input():
    command = [sys.executable, "-c", "from opdialect.cli.opt import main; main()"]
    with open("p.mlir") as program:
        done = subprocess.run([*command, "-t", "python", "-o", "p.mlir"], stdin=program)
    assert done.returncode == 2 and Path("p.mlir").read_text() == PROGRAM


@pytest.mark.parametrize(
    "line",
    [
        "opt p.mlir --cse -o p.mlir",
        "opt ops.py p.mlir -o soft",
        "opt -f mindspore yaml p.mlir -o p.mlir",
        "opt yaml -t json -o yaml/ops.json",
        "run p.mlir -i x.npy -o x.npy",
    ],
)
def test_output_of_the_same_kind_or_beside_an_input_is_written(line):
    assert run(line) == run(line) == 0


@pytest.mark.parametrize(
    "line",
    [
        "opt loop",
        "opt -f python loop",
        "opt -f mindspore loop",
        "opt -f ge loop/ops.h",
        "opt p.mlir -o loop",
        "opt p.mlir -o loop/out.mlir",
        "opt ops.py -t mindspore -o loop",
        "run p.mlir -i loop",
        "run p.mlir -i x.npy -o loop",
        "show loop",
        "check loop/ops.py",
        "diff loop ops.py",
        "build ops.py --skeleton loop",
    ],
)
def test_a_loop_of_links_is_an_error(line, capsys):
    assert run(line) == 1
    assert "Too many levels of symbolic links" in capsys.readouterr().err
