"""The build command, and the tutorial as a reader follows it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.peers.native.tutorial import follow

DOCS = Path(__file__).parents[3] / "docs"
EXAMPLE = DOCS / "examples" / "mindspore"


def test_tutorial(tmp_path):
    page = (DOCS / "tutorial-mindspore.md").read_text()
    blocks = re.findall(r"^```(yaml|cpp|py|sh)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
    files = {file.read_text() for file in EXAMPLE.rglob("*.*") if file.suffix != ".pyc"}
    steps = [(language, code) for language, code in blocks if code not in files]
    assert len(blocks) - len(steps) == 3 and {language for language, _ in steps} == {"sh", "py"}
    shutil.copytree(EXAMPLE, tmp_path / "docs/examples/mindspore")
    (tmp_path / "use.py").write_text("\n".join(code for kind, code in steps if kind == "py"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "".join(code for kind, code in steps if kind == "sh") + "python use.py\n"
    done = subprocess.run(
        ["bash", "-ec", script],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr


def test_the_tutorial_for_three_hosts(tmp_path):
    follow("MindSpore", tmp_path)


def test_builds_repeat_only_what_changed_and_fail_whole(command, tmp_path):
    source = shutil.copytree(EXAMPLE, tmp_path / "a folder: $x")
    kernels, package = source / "kernels.cc", source / "gates"

    def build(status=0):
        return command(source / "rules.py", "--kernels", kernels, "-o", package, status=status)

    def edit(file, old, new):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def state():
        return {file: file.stat().st_mtime_ns for file in package.rglob("*.*")}

    assert "Importing gates" in build()
    first = state()
    assert build() == f"Built {package} with 1 operator.\n"
    assert state() == first

    edit(kernels, "double slope", "float slope")
    assert "error: the kernels do not compile" in build(status=1)
    edit(
        kernels,
        "float slope, Output output) {",
        "double slope, Output output) { void lost(); lost();",
    )
    errors = build(status=1)
    assert "undefined symbol" in errors and "the package 'gates' does not build" in errors
    assert state() == first

    edit(kernels, "void lost(); lost();", "")
    edit(source / "rules.py", "must have the shape", "needs the shape")
    steps = re.findall(r"\] (\w+ ?[\w.]*)", build())
    assert steps == ["Compiling kernels.cc", "Compiling rules0", "Linking", "Importing gates"]


def test_an_operator_that_cannot_be_built(command, reference, tmp_path):
    definition = reference / "ops-2.5.0" / "inplace_copy_op.yaml"
    errors = command(definition, "--only", "inplace_copy", "-o", "ops", status=1)
    assert re.search(r"yaml:\d+:1: error: 'inplace_copy' cannot be built: it takes 3 arg", errors)
    errors = command(EXAMPLE / "rules.py", "-o", "ops", status=1)
    assert "'leaky_gate' is skipped: it has no kernel" in errors
    errors = command(EXAMPLE / "yaml", "--kernels", EXAMPLE / "kernels.cc", "-o", "ops", status=1)
    assert "'leaky_gate' cannot be built: a kernel needs a shape rule" in errors
    assert not (tmp_path / "ops").exists()


def test_a_kernel_file_in_the_package_is_not_replaced(command, tmp_path):
    (tmp_path / "gates").mkdir()
    kernels = Path(shutil.copy(EXAMPLE / "kernels.cc", tmp_path / "gates/registration.cc"))
    errors = command(EXAMPLE / "rules.py", "--kernels", kernels, "-o", "gates", status=1)
    assert "registration.cc' is there already" in errors
    assert kernels.read_text() == (EXAMPLE / "kernels.cc").read_text()
