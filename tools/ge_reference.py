"""Compares imported GraphEngine headers with a file of reference rows.

    python tools/ge_reference.py HEADERS ROWS.jsonl

The headers are not ours to ship. GraphEngine's are in `910/third_party/fwkacllib/inc/ops` of
github.com/mindspore-ai/graphengine, at tag v2.4.0.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from opdialect.diagnostics import Report
from opdialect.dialects.ge.types import DATA_TYPES, attribute_type
from opdialect.frontends import Source
from opdialect.frontends.ge import read_definitions
from opdialect.model.definition import Argument, Definition, Port
from opdialect.model.kinds import Kind
from opdialect.operators.type_variables import TYPE_VARIABLE_LABEL

Row = dict[str, Any]


def read_rows(path: Path) -> dict[str, Row]:
    rows = map(json.loads, path.read_text().splitlines())
    return {row["name"]: row for row in rows}


def differences(definitions: Iterable[Definition], rows: dict[str, Row]) -> dict[str, list[str]]:
    """For each operator that both sides have, the parts that differ."""
    found = {}
    for definition in definitions:
        if row := rows.get(definition.name):
            ours = _row(definition)
            found[definition.name] = [part for part in ours if ours[part] != _kept(row[part])]
    return found


def _kept(entries: list[Row]) -> list[Row]:
    """Leaves out how the header spelled a port's dtypes."""
    return [{k: v for k, v in entry.items() if k not in ("sets", "odd")} for entry in entries]


def _row(definition: Definition) -> Row:
    return {
        "inputs": [*map(_port, definition.operands)],
        "outputs": [*map(_port, definition.results)],
        "attrs": [*map(_attribute, definition.attributes)],
        "graphs": [{"name": graph.name, "kind": _form(graph)} for graph in definition.regions],
    }


def _form(port: Port) -> str:
    return "dynamic" if port.depth else port.variadicity


def _port(port: Port) -> Row:
    row = {"name": port.name, "kind": _form(port), "types": _ge_names(port.dtypes)}
    variable = dict(port.labels).get(TYPE_VARIABLE_LABEL)
    return row | {"type_var": variable} if variable else row


def _attribute(argument: Argument) -> Row:
    name = argument.spelling or argument.name
    row = {"name": name, "type": attribute_type(argument), "required": argument.required}
    if argument.required:
        return row
    default = _ge_names(argument.default) if argument.kind is Kind.DTYPE else argument.default
    return row | {"default": json.loads(json.dumps(default))}


def _ge_names(dtypes: Any) -> Any:
    return DATA_TYPES[dtypes].ge_name if isinstance(dtypes, str) else [*map(_ge_names, dtypes)]


def main(headers: str, reference: str) -> int:
    report = Report()
    definitions = read_definitions(Source(headers), report)
    report.raise_errors()
    rows = read_rows(Path(reference))
    compared = differences(definitions, rows)
    for name in rows:
        if parts := compared.get(name, ["not imported"]):
            print(f"{name}: {', '.join(parts)}")
    equal = sum(not parts for parts in compared.values())
    print(f"{equal}/{len(rows)} equal, {len(definitions) - len(compared)} without a row")
    return int(equal != len(rows))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
