"""Imported headers beside the reference rows, and beside mlir-opt."""

import os
import subprocess
from pathlib import Path

import opdialect
from opdialect.diagnostics import Report
from opdialect.frontends import Source
from opdialect.frontends.ge import read_definitions
from tools.ge_reference import differences

FIND_PACKAGE = "import importlib.util as u; print(u.find_spec('mindspore').origin)"


def imported(*paths):
    report = Report()
    definitions = [each for path in paths for each in read_definitions(Source(str(path)), report)]
    report.raise_errors()
    return definitions


def test_the_headers_in_mindspores_wheel(rows):
    origin = subprocess.check_output(
        [os.environ["MINDSPORE_PYTHON"], "-c", FIND_PACKAGE], text=True
    )
    (folder,) = (Path(origin.strip()).parent / "include").rglob("custom_op_proto")
    expected = {row["name"]: row for row in rows("ge/ge-schemas-mindspore.jsonl")}
    compared = differences(imported(folder), expected)
    # The rows are of 2.5. By 2.10, two operators are gone and three also take bfloat16.
    assert expected.keys() - compared.keys() == {"DecoderKvCache", "PromptKvCache"}
    changed = {name for name, parts in compared.items() if parts}
    assert changed == {"CustEnvironCreate", "CustEnvironGet", "CustEnvironSet"}


def test_all_of_ges_schemas(rows, headers):
    expected = {row["name"]: row for row in rows("ge/ge-schemas.jsonl")}
    assert differences(imported(*headers), expected) == {name: [] for name in expected}


def test_they_survive_text_and_mlir_opt_loads_their_irdl(headers, tmp_path):
    context = opdialect.new_context()
    module = opdialect.read(*headers, context=context)
    text = opdialect.emit(module, "mlir", context)
    again = opdialect.new_context()
    assert opdialect.emit(opdialect.parse(text, again), "mlir", again) == text
    (irdl := tmp_path / "ge.mlir").write_text(opdialect.emit(module, "irdl", context))
    use = '%0 = "ge.const"() : () -> tensor<2xf32>\n%1 = "ge.relu"({}) : ({}) -> tensor<2xf32>'
    command = [os.environ["MLIR_OPT"], f"--irdl-file={irdl}"]
    good, bad = (
        subprocess.run(command, input=use.format(*operand), text=True, capture_output=True)
        for operand in (("%0", "tensor<2xf32>"), ("", ""))
    )
    assert good.returncode == 0, good.stderr
    assert "operand" in bad.stderr
