"""MindSpore 2.5's operator YAML and docs to lowered stubs, beside MindSpore's own generator."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tools.benchmarks.harness import Row, compare_commands, program, run_command

_REPEATED = "batch_norm_grad_with_add_and_activation_op.yaml"
"""Defines an operator a second time, which MindSpore's generator refuses."""
_COPIES = 11
_FIND_PACKAGE = "import importlib.util as u; print(u.find_spec('mindspore').origin)"


def flat_definitions(scratch: Path) -> Path:
    reference = Path(os.environ["OPDIALECT_REFERENCE"]) / "mindspore" / "ops-2.5.0"
    # MindSpore's generator does not look into subfolders, so both get one flat folder.
    flat = scratch / "ops"
    shutil.copytree(reference / "doc", flat / "doc")
    for file in [*reference.glob("*.yaml"), *reference.glob("infer/*.yaml")]:
        if file.name != _REPEATED:
            shutil.copy(file, flat)
    return flat


def measure(scratch: Path) -> Iterator[Row]:
    flat = flat_definitions(scratch)
    name = "675 definitions, YAML to stubs as JSON"
    generator = generator_command(flat, scratch)
    yield compare_commands(name, _lower(flat), generator, "gen_custom_ops", speedup=2, repeats=5)
    usage = run_command(_lower(flat), repeats=1)
    yield Row("675 definitions, peak memory", usage.peak_bytes / 1e6, unit="MB", limit=150)

    text = scratch / "ops.mlir"
    run_command([program("opdialect-opt"), flat, "-o", text], repeats=1)
    yield Row("675 definitions, IR text to stubs as JSON", run_command(_lower(text)).seconds)

    many = _renamed_copies(flat, scratch / "many")
    usage = run_command(_lower(many), repeats=2)
    name = f"{675 * _COPIES:,} definitions"
    yield Row(f"{name}, YAML to stubs as JSON", usage.seconds)
    yield Row(f"{name}, peak memory", usage.peak_bytes / 1e6, unit="MB")


def _lower(source: Path) -> list[str | Path]:
    return [program("opdialect-opt"), source, "--lower-pyboost", "-t", "json"]


def generator_command(folder: Path, scratch: Path) -> list[str | Path]:
    python = os.environ["MINDSPORE_PYTHON"]
    package = Path(subprocess.check_output([python, "-c", _FIND_PACKAGE], text=True).strip()).parent
    (output := scratch / "generated").mkdir()
    script = package / "ops_generate" / "gen_custom_ops.py"
    return [python, script, "-m", "ops", "-i", folder, "-d", folder / "doc", "-o", output]


def _renamed_copies(source: Path, target: Path) -> Path:
    """The definitions several times over, under other names."""
    target.mkdir()
    for file in source.glob("*.yaml"):
        text = file.read_text(encoding="utf-8")
        for copy in range(_COPIES):
            renamed = re.sub(r"(?m)^( *name: *|(?=\w+ *:))", rf"\g<1>c{copy}_", text)
            (target / f"{copy}_{file.name}").write_text(renamed, encoding="utf-8")
    return target
