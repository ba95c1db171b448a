"""IR text with drawn size formulas, and with damaged resources and files of weights."""

import json
import re

import numpy as np

import opdialect
from tests.fuzzing.damage import EDGES, NAMES, damage_json, damaged_bytes, places_in

SIZED = """
!a = tensor<?x?xf32, #shapecalc.sizes<"n", "m"{bounds}>>
!b = tensor<?xf32, #shapecalc.sizes<{first}>>
!c = tensor<?xf32, #shapecalc.sizes<{second}>>
!d = tensor<?xf32, #shapecalc.sizes<{unused}>>
func.func @main(%a: !a, %b: !b, %c: !c, %d: !d) -> (tensor<*xf32>, tensor<*xf32>) {{
  %0 = "ms.concat"(%b, %c) {{axis = 0}} : (!b, !c) -> tensor<*xf32>
  %1 = "ms.slice_ext"(%0) {{dim = 0, start = 1, end = -1, step = 2}}
    : (tensor<*xf32>) -> tensor<*xf32>
  %2 = "ms.add"(%a, %b) : (!a, !b) -> tensor<*xf32>
  func.return %1, %2 : tensor<*xf32>, tensor<*xf32>
}}
"""
_TOKEN = re.compile(r'"[^"\n]*"|\d+|[a-z_]+\d*|\S')
_STRAY_TOKENS = [*map(str, EDGES), *map(json.dumps, NAMES), "", "?", "i1", "i7", "f80", "index"]


def formula(draw, depth=4):
    way = draw.random() if depth else draw.uniform(0.75, 1)
    if way < 0.75:
        left, right = formula(draw, depth - 1), formula(draw, draw.randrange(depth))
        symbol = draw.choice(["+", "-", "*", "//", "%", "min", "max"])
        return f"{symbol}({left},{right})" if symbol.isalpha() else f"({left}{symbol}{right})"
    if way < 0.9:
        return draw.choice("nnmmk")
    return str(draw.choice(EDGES if way > 0.97 else range(-2, 9)))


def drawn_sizes(draw, template, folder):
    def size():
        text = formula(draw, draw.randrange(5))
        if draw.random() < 0.1:
            at = draw.randrange(len(text))
            text = text[:at] + draw.choice([*NAMES, "ﬁ", "True", "#", "_", "."]) + text[at + 1 :]
        return json.dumps(text, ensure_ascii=False)

    low, high = sorted(draw.choices(EDGES[4:], k=2))
    bounds = draw.choice(["", f' where "n" in [{low}, {high}]', f' where "m" in [{low}, ?]'])
    path = folder / "sizes.mlir"
    path.write_text(template.format(bounds=bounds, first=size(), second=size(), unused=size()))
    return path


def weighted_samples():
    table, mask = np.arange(512, dtype="float32").reshape(256, 2), np.arange(1024) % 3 == 0
    spec = opdialect.TensorSpec((2,), "float32")
    return [opdialect.trace(lambda x: (x * table, x[:1] * mask), spec, name="main")]


def damaged_resources(draw, module, folder):
    opdialect.write(module, path := folder / "net.mlir", external_weights=draw.random() < 0.5)
    text = path.read_text()
    section = text.index("{-#")
    spans = [each.span() for each in re.finditer("dense_resource.*", text)]
    start, end = draw.choice([*spans, (section, len(text))])
    token = draw.choice([*_TOKEN.finditer(text, start, end)])
    if len(token[0]) > 100:
        stray = damaged_bytes(draw, token[0][:12].encode()).decode("latin-1") + token[0][12:]
    else:
        stray = draw.choice([*_STRAY_TOKENS, *_TOKEN.findall(text[:section])])
    # The constant's type is repeated where it is used, and only a change of all gets far.
    line = text[start:end]
    changed = text[start : token.start()] + stray + text[token.end() : end]
    if start < section:
        line, changed = (each.partition(" : ")[2] or each for each in (line, changed))
    path.write_text(text.replace(line, changed))
    return path


def damaged_weights(draw, module, folder):
    opdialect.write(module, path := folder / "net.mlir", external_weights=True)
    data = (weights := folder / "net.safetensors").read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    if draw.random() < 0.3:
        weights.write_bytes(damaged_bytes(draw, data[:end]) + data[end:])
    else:
        holder = [json.loads(data[8:end])]
        damage_json(draw, [*places_in(holder)])
        header = json.dumps(holder[0] if holder else None).encode()
        weights.write_bytes(len(header).to_bytes(8, "little") + header + data[end:])
    return path
