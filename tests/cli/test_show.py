import re
from pathlib import Path

import pytest

import opdialect
from opdialect.cli.main import main

BINDINGS = str(Path(__file__).parents[1] / "filecheck" / "backends" / "mxnet" / "bindings.mlir")


@pytest.fixture
def show(capsys):
    return lambda *arguments: (main(["show", *arguments]), *capsys.readouterr())


def test_lists_every_operator_on_a_line_of_its_own(show):
    status, listing, _ = show("ms")
    assert status == 0
    assert sorted(line.split()[0] for line in listing.splitlines()) == sorted(opdialect.load("ms"))
    assert max(map(len, listing.splitlines())) <= 100


def test_describes_one(show):
    status, text, _ = show("ms", "inplace_add_ext")
    assert status == 0
    assert "alpha: number = 1" in text
    assert "Effects: writes input in place" in text
    assert re.search(r"Shape rule:\n.*require\(.*\n    return input\n$", text, re.DOTALL)


@pytest.mark.parametrize("name", ["Join", "join_v2", "awkward.join"])
def test_finds_an_operator_by_any_of_its_names(show, name):
    assert show(BINDINGS, name)[1].startswith("Join(data: list<tensor>")


@pytest.mark.parametrize(("name", "near"), [("matmul_exd", "matmul_ext"), ("RELU", "relu")])
def test_suggests_near_names(show, name, near):
    status, text, error = show("ms", name)
    assert (status, text) == (1, "")
    assert f"has no operator '{name}'; did you mean '{near}'" in error


def test_a_source_cannot_steer_the_terminal(show, tmp_path):
    (source := tmp_path / "ops.mlir").write_text(
        "irdl.dialect @my { irdl.operation @f {} }\n"
        'opdef.operator @my::@f() attributes {doc = "\\1B[2J"}'
    )
    assert show(str(source))[1] == "f  ?[2J\n"


def test_a_source_without_operators_is_an_error(show, tmp_path):
    (source := tmp_path / "empty.mlir").touch()
    status, _, error = show(str(source))
    assert status == 1
    assert "defines no operators" in error
