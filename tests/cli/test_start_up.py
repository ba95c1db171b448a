"""What the command reads and loads before its real work."""

import subprocess
import sys

import pytest

from opdialect.diagnostics.files import read_text

DEFINITION = "twice:\n  args: {x: {dtype: tensor}}\n  returns: {y: {dtype: tensor}}\n"


def test_definitions_without_rules_load_neither_arith_nor_the_printer(tmp_path):
    (source := tmp_path / "ops.yaml").write_text(DEFINITION)
    script = (
        "import sys; from opdialect.cli.opt import run; assert run(sys.argv[1:]) == 0\n"
        "assert not {'xdsl.dialects.arith', 'opdialect.text.printer'} & {*sys.modules}"
    )
    command = [sys.executable, "-c", script, source, "--lower-pyboost", "-t", "json"]
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize("text", ["", "a\r\nb\rc\n\r\r\n", "\ufeff\ufeffé\r", "a\x0b\u2028b"])
def test_a_file_reads_as_in_text_mode(tmp_path, text):
    (path := tmp_path / "input").write_bytes(text.encode())
    assert read_text(str(path)) == path.read_text(encoding="utf-8-sig")
