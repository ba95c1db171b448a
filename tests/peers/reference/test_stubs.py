"""MindSpore 2.5's YAML, through text twice, beside the stubs of MindSpore's own generator."""

import json
import os
import subprocess
import sys
from pathlib import Path

REFERENCE = Path(os.environ["OPDIALECT_REFERENCE"])


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_stubs_equal_mindspores(tmp_path):
    opt = Path(sys.executable).with_name("opdialect-opt")
    text, lowered, manifest = (tmp_path / name for name in ("ops.mlir", "stubs.mlir", "stubs.json"))
    imported = run(opt, REFERENCE / "mindspore" / "ops-2.5.0", "-o", text)
    warnings = [line for line in imported.stderr.splitlines() if ": warning: " in line]
    kinds = ("is defined again", "is repeated", "names no operator")
    assert [sum(kind in line for line in warnings) for kind in kinds] == [1, 1, 6]
    assert len(warnings) == 8

    run(opt, text, "--lower-pyboost", "-o", lowered)
    run(opt, lowered, "-t", "json", "-o", manifest)
    assert len(json.loads(manifest.read_text())["operators"]) == 675
    verdict = run(sys.executable, REFERENCE / "conformance.py", "stubs", manifest)
    assert "450/450 equal, 0 unexpected" in verdict.stdout
