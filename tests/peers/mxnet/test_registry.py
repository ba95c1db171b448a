"""The imported definitions, against a separate recording of the registry."""

import json
import os
from pathlib import Path

import pytest
import yaml._yaml

import opdialect


@pytest.fixture(scope="module")
def rows():
    path = Path(os.environ["OPDIALECT_REFERENCE"], "mxnet", "mxnet-ops.jsonl")
    return {row["name"]: row for row in map(json.loads, path.read_text().splitlines())}


@pytest.fixture(scope="module")
def definitions(library):
    loaded = opdialect.load(library, operators="all")
    return {name: operator.definition for name, operator in loaded.items()}


def test_every_name_imports_with_its_arguments(rows, definitions):
    assert len(definitions) == 1167
    assert definitions.keys() == rows.keys()
    for name, row in rows.items():
        definition, types = definitions[name], dict(row["args"])
        assert {argument.name for argument in definition.arguments} == types.keys()
        assert (definition.mxnet.count or "") == row["key_var_num_args"]
        assert dict(definition.labels).get("alias_of", name) == row["canonical"]
        assert row["canonical"] in (name, *definition.aliases)
        for argument in definition.arguments:
            text = types[argument.name]
            assert argument.is_operand == text.startswith(("NDArray", "Symbol"))
            assert argument.is_operand or argument.required == ("default=" not in text)


def test_names_stay_distinct(definitions):
    for field in ("symbol", "class_name"):
        assert len({getattr(each, field) for each in definitions.values()}) == len(definitions)
    assert definitions["softmax"].symbol == "softmax"
    assert "SoftmaxOutput" in definitions["Softmax"].aliases


def test_selections(library, rows, definitions):
    public = opdialect.load(library)
    assert {*public} == {name for name in rows if not name.startswith("_")}
    assert all(public[name].definition.same_as(definitions[name]) for name in public)
    assert len(opdialect.load(library, operators="contrib")) == 269 + 71


def test_text_round_trips(emit, definitions):
    text, context = emit("all", "mlir"), opdialect.new_context()
    module = opdialect.parse(text, context)
    assert opdialect.emit(module, "mlir", context) == text
    assert opdialect.emit(module, "scala", context) == emit("all", "scala")


def test_probing_finds_what_the_registry_leaves_out(definitions):
    def having(name, field):
        return [each.name for each in definitions[name].operands if getattr(each, field)]

    assert having("FullyConnected", "optional") == ["bias"]
    assert having("RNN", "optional") == ["state_cell", "sequence_length"]
    assert having("dot", "optional") == having("adam_update", "optional") == []
    assert having("adam_update", "written") == ["mean", "var"]
    assert having("BatchNorm", "written") == ["moving_mean", "moving_var"]
    depths = [definitions[name].results[0].depth for name in ("relu", "add_n", "topk", "split")]
    assert depths == [0, 0, 1, 1]


def test_hidden_operators_compile(emit):
    compile(emit("all", "python"), "bindings.py", "exec")


@pytest.mark.parametrize("path", [yaml._yaml.__file__, __file__, "no.so"])
def test_other_files_are_refused(path):
    with pytest.raises(opdialect.DiagnosticError, match="is no MXNet library"):
        opdialect.load(path, frontend="mxnet")


def test_an_unfinished_download_is_refused(library, tmp_path):
    with library.open("rb") as whole:
        (part := tmp_path / "libmxnet.so").write_bytes(whole.read(10**6))
    with pytest.raises(opdialect.DiagnosticError, match="is cut short"):
        opdialect.load(part)
