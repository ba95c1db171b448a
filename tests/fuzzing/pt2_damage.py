"""Damaged `.pt2` files."""

import json
import zipfile

from tests.fuzzing.damage import EDGES, NAMES, damage_json, damaged_bytes, places_in
from tests.pt2_files import branching_model, language_model, symbol, write

MODEL = "models/model.json"
_FUNCTIONS = ["Add", "Mul", "FloorDiv", "Mod", "PythonMod", "Max", "Min", "Pow", "CeilToInt"]
_OPERATORS = ["+", "-", "*", "//", "%", "/", "**", "<<", ">>", "&", "==", "<", "and", "or"]
_UNREAD = {"metadata", "requires_grad", "device", "strides", "storage_offset", "hint"}


def samples():
    return [language_model(), branching_model()]


def entries_of(path):
    """As `write` takes them."""
    with zipfile.ZipFile(path) as archive:
        contents = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    return {
        name: json.loads(data) if name.endswith(".json") else data
        for name, data in contents.items()
    }


def damaged_zip(draw, entries, folder):
    compression = draw.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
    path = write(folder / "net.pt2", entries, compression)
    data = path.read_bytes()
    # No checksum covers the directory.
    start = draw.choice([0, data.index(b"PK\1\2")])
    path.write_bytes(damaged_bytes(draw, data, start))
    return path


def damaged_records(draw, entries, folder):
    records = {name: each for name, each in entries.items() if isinstance(each, dict)}
    records = json.loads(json.dumps(records))
    program = records[MODEL]
    graph, way = program["graph_module"]["graph"], draw.random()
    if way < 0.1:
        names = program["graph_module"]["module_call_graph"][0]["signature"]["forward_arg_names"]
        program["guards_code"] = [guard(draw, names, 3)]
    elif way < 0.25 and (sizes := [each for each, key in places_in(graph) if key == "expr_str"]):
        draw.choice(sizes)["expr_str"] = expression(draw, [*program["range_constraints"]], 3)
    elif way < 0.3:
        strings = [at[key] for at, key in places_in(records) if isinstance(at[key], str)]
        old, new = (json.dumps(draw.choice(each)) for each in (strings, NAMES))
        records = json.loads(json.dumps(records).replace(old, new))
    else:
        part = graph["nodes"] if way < 0.65 else [*records.values()]
        damage_json(draw, [(at, key) for at, key in places_in(part) if key not in _UNREAD])
    return write(folder / "net.pt2", entries | records)


def expression(draw, names, depth):
    """A size, as SymPy prints it."""
    if depth and draw.random() < 0.7:
        operands = (expression(draw, names, depth - 1) for _ in range(draw.choice([1, 2, 2, 2, 3])))
        return f"{draw.choice(_FUNCTIONS)}({', '.join(operands)})"
    if draw.random() < 0.6:
        return symbol(draw.choice([*names, *names, "u9"]))
    return f"Integer({draw.choice([*EDGES, True, 2**70, hex(16**4000)])})"


def guard(draw, inputs, depth):
    def operand():
        return guard(draw, inputs, depth - 1)

    way = draw.random() if depth else draw.uniform(0.7, 1)
    if way < 0.55:
        return f"({operand()} {draw.choice(_OPERATORS)} {operand()})"
    if way < 0.7:
        return f"{draw.choice(['-', 'not ', 'math.floor', 'math.sqrt', 'round'])}({operand()})"
    if way < 0.85:
        size = draw.choice([".size()[0]", ".size()[0]", f".size()[{draw.choice(EDGES)}]", ""])
        return f"L[{draw.choice(inputs)!r}]{size}"
    return str(draw.choice([*EDGES, 0.5, "1e999", 2**70, hex(16**4000)]))
