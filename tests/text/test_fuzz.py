"""Damaged definitions and stubs are refused with a message, or go through and read back."""

import os
import random
import re
from pathlib import Path

import opdialect
from opdialect import DiagnosticError

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))
TESTS = Path(__file__).parent.parent / "filecheck"
TOKEN = re.compile(r'"[^"\n]*"|[%@!#]?[\w.]+|\S')


def lowered(text):
    context = opdialect.new_context()
    module = opdialect.parse(text, context)
    opdialect.run_passes(module, "cse,infer-shapes,lower-pyboost", context)
    for target in ("json", "irdl"):
        opdialect.emit(module, target, context)
    compile(opdialect.emit(module, "python", context), "stubs", "exec")
    return opdialect.emit(module, "mlir", context)


def samples():
    plain = (TESTS / "operators/irdl/constraints.mlir").read_text().partition("func.func @bad")[0]
    stubs = (
        (TESTS / "transforms/lower-pyboost/lower.mlir")
        .read_text()
        .replace('"my.graph_only"() : () -> ()', "")
    )
    rule = (TESTS.parent.parent / "docs/examples/flatten.mlir").read_text()
    return [re.sub("//.*", "", text) for text in (plain, stubs, rule, lowered(stubs))]


def damaged(draw, text):
    if draw.random() < 0.2:
        lines = text.splitlines()
        moved = lines.pop(draw.randrange(len(lines)))
        for _ in range(draw.randrange(3)):
            lines.insert(draw.randrange(len(lines)), moved)
        return "\n".join(lines)
    tokens = [*TOKEN.finditer(text)]
    victim = draw.choice(tokens)
    alike = [token[0] for token in tokens if token[0][0].isalnum() == victim[0][0].isalnum()]
    alike = [token for token in alike if token[0] == victim[0][0] or token[0].isalnum()] or alike
    return (
        text[: victim.start()]
        + draw.choice(["", "-1", *alike[:: len(alike) // 40 + 1]])
        + text[victim.end() :]
    )


def test_damaged_definitions():
    draw, texts, accepted = random.Random(0), samples(), 0
    for _ in range(ROUNDS):
        text = damaged(draw, draw.choice(texts))
        try:
            printed = lowered(text)
        except DiagnosticError:
            continue
        accepted += 1
        opdialect.parse(printed)
    assert 0 < accepted < ROUNDS
