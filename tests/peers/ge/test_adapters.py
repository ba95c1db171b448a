"""The shipped adapters beside MindSpore's table and GE's schemas."""

import pytest

import opdialect
from opdialect.dialects.ge.adapter import Reference, walk
from opdialect.transforms.lower_ge.routes import shipped_adapters


@pytest.fixture(scope="module")
def ms():
    return opdialect.load("ms")


def arguments_by_port(feeds):
    return {
        port: {part.name for part in walk(expression) if isinstance(part, Reference)}
        for port, expression in feeds
    }


def test_every_sound_row_of_the_library_has_the_same_adapter(rows, ms):
    sound = [row for row in rows("ge/ge-adapters.jsonl") if not row["issues"] and row["op"] in ms]
    assert len(sound) >= 131
    # These are decomposed, since GE's own take only targets of 0 and 1.
    sound = [row for row in sound if not row["ge_op"].startswith("BinaryCrossEntropy")]
    # So is this one, since GE's own takes one tensor and not a list.
    sound = [row for row in sound if row["op"] != "all_finite"]
    # This one writes in place, and lowering removes writes before it looks for adapters.
    sound = [row for row in sound if row["op"] != "kv_cache_scatter_update"]
    assert [row["op"] for row in sound if f"ms.{row['op']}" not in shipped_adapters()] == []
    for row in sound:
        adapter = shipped_adapters()[f"ms.{row['op']}"]
        assert adapter.ge_type == row["ge_op"]
        assert [*adapter.outputs] == [output["name"] for output in row["outputs"].values()]
        for feeds, part in ((adapter.inputs, "inputs"), (adapter.attributes, "input_attrs")):
            fed = arguments_by_port(feeds)
            for entry in row[part].values():
                assert entry["arg"] in fed[entry["name"]], row["op"]


def test_every_adapter_fits_its_operator_and_its_schema(rows, ms):
    files = ("ge/ge-schemas.jsonl", "ge/ge-schemas-mindspore.jsonl")
    schemas = {row["name"]: row for file in files for row in rows(file)}
    for name, adapter in shipped_adapters().items():
        definition, schema = ms[name.removeprefix("ms.")].definition, schemas[adapter.ge_type]
        assert [*adapter.mistakes(), *adapter.mismatches(definition)] == [], name
        inputs = [port for port, _ in adapter.inputs]
        assert inputs == [port["name"] for port in schema["inputs"][: len(inputs)]], name
        assert [*adapter.outputs] == [port["name"] for port in schema["outputs"]], name
        required = {each["name"] for each in schema["attrs"] if each["required"]}
        assert required <= dict(adapter.attributes).keys() <= {a["name"] for a in schema["attrs"]}
