"""Runs each folder of lit tests, so that `pytest` runs everything."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent / "filecheck"
AREAS = sorted(path.name for path in ROOT.iterdir() if path.is_dir() and path.name != "Inputs")


@pytest.mark.parametrize("area", AREAS)
def test_lit(area):
    lit = [sys.executable, "-c", "from lit.main import main; main()"]
    command = [*lit, "--succinct", "--verbose", ROOT / area]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
