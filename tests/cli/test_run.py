from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from opdialect.cli.main import main

PROGRAM = """\
func.func @main(%x: tensor<?xbf16>, %y: tensor<?xbf16>, %k: f32) -> (tensor<*xbf16>, f32) {
  %0 = "ms.add"(%x, %y) : (tensor<?xbf16>, tensor<?xbf16>) -> tensor<*xbf16>
  %1 = "ms.mul"(%0, %k) : (tensor<*xbf16>, f32) -> tensor<*xbf16>
  return %1, %k : tensor<*xbf16>, f32
}
func.func @endless() {
  func.call @endless() : () -> ()
  return
}
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.mlir").write_text(PROGRAM)
    two = np.ones(2, ml_dtypes.bfloat16)
    np.save("two.npy", two)
    np.save("three.npy", np.ones(3, ml_dtypes.bfloat16))
    np.savez("named.npz", y=two, k=3)


@pytest.mark.parametrize(
    "inputs",
    ["--input two.npy two.npy 3", "-i k=3 -i two.npy -i y=two.npy", "--input named.npz two.npy"],
)
def test_inputs_go_by_position_or_by_name(inputs):
    assert main(f"run p.mlir {inputs} -o out.npz".split()) == 0
    with np.load("out.npz") as results:
        assert results["out0"].view(ml_dtypes.bfloat16).tolist() == [6, 6]
        assert results["out1"] == 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("-i two.npy three.npy 1", 1, "p.mlir:2:3: error: add: shapes (2,) and (3,) do not"),
        ("-i two.npy 1 1", 1, "main: 'y' must be a tensor"),
        ("-i two.npy p.mlir 1", 1, "'p.mlir' is no .npy or .npz file"),
        ("-i two.npy absent.npy 1", 1, "'absent.npy': No such file"),
        ("-i two.npy", 2, "takes 3 inputs, got 1; 'y' is missing"),
        ("-i z=1", 2, "no argument 'z'"),
        ("-i named.npz k=1", 2, "'k' is given twice"),
        ("--function mian", 2, "did you mean 'main'"),
        ("--function endless", 1, "p.mlir:7:3: error: the program's calls nest too deeply"),
    ],
)
def test_a_failed_run_says_why_and_keeps_the_output(arguments, status, message, capsys):
    Path("out.npz").write_text("earlier")
    assert main(f"run p.mlir -o out.npz {arguments}".split()) == status
    assert message in capsys.readouterr().err
    assert Path("out.npz").read_text() == "earlier"


def test_a_kernels_own_failure_is_located(capsys):
    Path("broken.py").write_text(
        "from opdialect import Dialect, Tensor\n"
        "broken = Dialect('broken')\n"
        "@broken.operator\n"
        "def same(x: Tensor) -> Tensor: return Tensor(x.shape, x.dtype)\n"
        "same.kernel(lambda x: {}['key'])\n"
    )
    Path("use.mlir").write_text(
        "func.func @f(%x: tensor<2xbf16>) {\n"
        '  %0 = "broken.same"(%x) : (tensor<2xbf16>) -> tensor<2xbf16>\n'
        "  return\n}"
    )
    assert main(["run", "broken.py", "use.mlir", "-i", "two.npy"]) == 1
    assert "use.mlir:2:3: error: a kernel raised KeyError at broken.py:5" in capsys.readouterr().err
