"""The recorded calls, valid and invalid, through rules that were lowered with sizes hidden."""

import json
import os
from collections import defaultdict
from pathlib import Path
from random import Random

import pytest

import opdialect
from opdialect import TensorSpec
from opdialect.dialects.shapecalc.values import DataDependentOp
from tests.transforms.lowering import REFUSED, UNCOUNTED, blurring, lowered_rule, whole_rule

ms = opdialect.load("ms")


def decoded(value):
    if isinstance(value, list):
        return [*map(decoded, value)]
    if isinstance(value, dict):
        return value["type"] if "type" in value else TensorSpec(value["shape"], value["dtype"])
    return value


@pytest.fixture(scope="module")
def calls():
    by_operator = defaultdict(list)
    with Path(os.environ["OPDIALECT_REFERENCE"], "mindspore", "cases.jsonl").open() as lines:
        for case in map(json.loads, lines):
            text = json.dumps(case["args"])
            if '"shape": null' not in text and not has_unknown_size(case["args"]):
                by_operator[case["op"]].append({k: decoded(v) for k, v in case["args"].items()})
    return by_operator


def has_unknown_size(value):
    if isinstance(value, dict) and "dtype" in value and isinstance(value["dtype"], str):
        return -1 in value["shape"]
    members = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    return any(map(has_unknown_size, members))


@pytest.mark.parametrize("name", ms)
def test_lowered_rule_agrees(name, calls):
    depends_on_data = any(isinstance(op, DataDependentOp) for op in ms[name].schema.rule.walk())
    for seed, keywords in enumerate(calls[name][::2]):
        expected = whole_rule(ms[name], keywords)
        found = lowered_rule(ms[name], keywords, blurring(Random(seed)))
        if expected is not REFUSED and depends_on_data:
            assert found is not REFUSED, keywords
        elif found is not UNCOUNTED:
            assert found == expected, keywords
