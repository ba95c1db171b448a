import json
import os
from pathlib import Path

import pytest

REFERENCE = Path(os.environ["OPDIALECT_REFERENCE"])
_PORT_STEPS = {"single": "", "optional": "OPTIONAL_", "dynamic": "DYNAMIC_"}


def read_rows(name):
    return [json.loads(line) for line in (REFERENCE / name).read_text().splitlines()]


@pytest.fixture(scope="session")
def rows():
    """Reads a file of reference rows, given its path in the reference folder."""
    return read_rows


@pytest.fixture(scope="session")
def reference():
    return REFERENCE


@pytest.fixture(scope="session")
def headers(tmp_path_factory):
    """GE's and MindSpore's real headers where GE_HEADERS lists them, or else their reference rows
    written back as a header."""
    if folders := os.environ.get("GE_HEADERS"):
        return folders.split(os.pathsep)
    schemas = read_rows("ge/ge-schemas.jsonl") + read_rows("ge/ge-schemas-mindspore.jsonl")
    path = tmp_path_factory.mktemp("ge") / "ops.h"
    path.write_text("\n".join(line for schema in schemas for line in _registration(schema)))
    return [str(path)]


def _registration(schema):
    yield f"REG_OP({schema['name']})"
    for role in ("input", "output"):
        for port in schema[f"{role}s"]:
            types = f'"{port["type_var"]}"' if "type_var" in port else _types(port)
            yield f".{_PORT_STEPS[port['kind']]}{role.upper()}({port['name']}, {types})"
    for name, variable in schema["type_vars"].items():
        yield f".DATATYPE({name}, {_types(variable)})"
    for attribute in schema["attrs"]:
        head = f"{attribute['name']}, {attribute['type']}"
        if attribute["required"]:
            yield f".REQUIRED_ATTR({head})"
        else:
            yield f".ATTR({head}, {_literal(attribute['default'], attribute['type'])})"
    for graph in schema["graphs"]:
        yield f".{_PORT_STEPS[graph['kind']]}GRAPH({graph['name']})"
    yield f".OP_END_FACTORY_REG({schema['name']})"


def _types(entry):
    return f"TensorType({{{', '.join(entry['types'])}}})"


def _literal(value, type_name):
    if isinstance(value, list):
        return f"{{{', '.join(_literal(element, type_name) for element in value)}}}"
    if value is None:
        return "Tensor()"
    return value if type_name.endswith("Type") else json.dumps(value)
