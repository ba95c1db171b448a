"""Installed outside the checkout, from a wheel or from git, the commands do the main job."""

import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def wheel(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    return next(tmp_path.glob("*.whl"))


def git(tmp_path):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git])
def test_the_main_job(source, tmp_path):
    venv.create(tmp_path / "env", with_pip=False)
    python, programs = tmp_path / "env/bin/python", tmp_path / "env/bin"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        source(tmp_path),
        cwd=tmp_path,
    )
    # The dependencies are borrowed. A path file is not searched for others, so the checkout is not.
    packages = Path(
        run(python, "-c", "import site; print(site.getsitepackages()[0])", cwd=tmp_path).strip()
    )
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])

    home = Path(
        run(python, "-c", "import opdialect; print(opdialect.__file__)", cwd=tmp_path).strip()
    )
    assert home.is_relative_to(packages)
    tracked = run("git", "ls-files", "opdialect", cwd=ROOT).split()
    assert [name for name in tracked if not (packages / name).exists()] == []

    program = ROOT / "docs/examples/program.mlir"
    lowered = run(programs / "opdialect-opt", "--lower-pyboost", program, cwd=tmp_path)
    assert "pyboost.stub @Pyboost_MatMulExt" in lowered
    stock = "from xdsl.tools.xdsl_opt import main; main()"
    assert "pyboost.call" in run(python, "-c", stock, "-p", "lower-pyboost", program, cwd=tmp_path)
