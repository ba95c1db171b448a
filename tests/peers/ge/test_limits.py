"""The shipped dtypes beside GE's schemas."""

import re
from pathlib import Path

from opdialect.dialects.ge.types import DATA_TYPES
from opdialect.model.dtypes import DTYPES
from opdialect.operators.ge_limits import port_dtypes
from opdialect.transforms import lower_ge

NAMES = {dtype.ge_name: name for name, dtype in DATA_TYPES.items()}


def test_every_operator_that_lowering_names_has_the_dtypes_of_its_schema(rows):
    files = ("ge/ge-schemas.jsonl", "ge/ge-schemas-mindspore.jsonl")
    schemas = {row["name"]: row for file in files for row in rows(file)}
    folder = Path(lower_ge.__file__).parent
    sources = [*folder.rglob("*.py"), *folder.glob("*.mlir")]
    words = {word for path in sources for word in re.findall(r'"(\w+)"', path.read_text())}
    # Data takes every dtype.
    assert (words & schemas.keys()) - {"Data"} == port_dtypes().keys()
    for ge_type, ports in port_dtypes().items():
        stated = {
            port["name"]: {NAMES[each] for each in port["types"]} & {*DTYPES}
            for port in schemas[ge_type]["inputs"] + schemas[ge_type]["outputs"]
        }
        assert {name: {*dtypes} for name, dtypes in ports.items()} == stated, ge_type
