"""The folder that a build writes, and what it refuses to run on."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "docs/examples/mindspore"


@pytest.fixture
def build(command, tmp_path):
    def run(source=EXAMPLE / "rules.py", status=0):
        options = ["--kernels", EXAMPLE / "kernels.cc", "--backend", "numpy"]
        return command("build", source, *options, "-o", tmp_path / "gates", status=status)

    return run


@pytest.mark.parametrize(
    ("backend", "before", "message"),
    [
        (
            "numpy",
            "import opdialect; opdialect.__version__ = '9'",
            "by another version of opdialect",
        ),
        ("numpy", "import numpy; numpy.__version__ = '9.0.1'", "for numpy 2.*, not 9.0.1"),
        ("torch", "import torch; torch.__version__ = '9.0.1'", "not 9.0.1"),
        ("numpy", "import sys; sys.implementation.cache_tag = 'cpython-399'", "not cpython-399"),
    ],
)
def test_another_version_says_to_build_again(built, packages, backend, before, message):
    script = f"{before}\nimport {built('kit', backend).__name__}"
    command = [sys.executable, "-B", "-c", script]
    errors = subprocess.run(command, cwd=packages, capture_output=True, text=True).stderr
    assert message in errors and errors.endswith("; build it again with `opdialect build`\n")


def test_a_build_replaces_only_what_a_build_wrote(build, tmp_path):
    package = shutil.copytree(EXAMPLE, tmp_path / "gates")
    # This source quotes the notice that marks a generated file.
    text = (EXAMPLE / "rules.py").read_text() + "# Written by opdialect; edit the source instead.\n"
    (source := package / "_python.py").write_text(text)
    assert "_python.py' is there already" in build(source, status=1)
    assert source.read_text() == text and not (package / "__init__.py").exists()

    source.rename(package / "functional.py")
    (package / "pyproject.toml").write_text("# Mine.\n")
    build(package / "functional.py")
    assert (package / "functional.py").read_text() == text
    assert (package / "pyproject.toml").read_text() == "# Mine.\n"


def test_a_type_checker_reads_the_annotations(built, packages, tmp_path):
    built("kit", "numpy")
    (tmp_path / "use.py").write_text("import kit_numpy\nkit_numpy.leaky('x', slope=0.5)\n")
    (tmp_path / "pyrightconfig.json").write_text(f'{{"extraPaths": ["{packages}"]}}')
    command = [sys.executable, "-m", "pyright", "--pythonpath", sys.executable, "use.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert 'parameter "x" of type "ndarray' in output and "1 error" in output
