"""What the command loads before its real work."""

import subprocess
import sys

DEFINITION = "twice:\n  args: {x: {dtype: tensor}}\n  returns: {y: {dtype: tensor}}\n"


def test_definitions_without_rules_load_neither_arith_nor_the_printer(tmp_path):
    (source := tmp_path / "ops.yaml").write_text(DEFINITION)
    script = (
        "import sys; from opdialect.cli.opt import run; assert run(sys.argv[1:]) == 0\n"
        "assert not {'xdsl.dialects.arith', 'opdialect.text.printer'} & {*sys.modules}"
    )
    command = [sys.executable, "-c", script, source, "--lower-pyboost", "-t", "json"]
    subprocess.run(command, check=True, capture_output=True)
