"""MindSpore's `api_def`, read beside its operators."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

import opdialect
from opdialect.dialects.pyboost import ChoiceOp
from opdialect.operators.overloads import declared_overloads

FOLDER = Path(os.environ["OPDIALECT_REFERENCE"], "mindspore")


@pytest.fixture(scope="module")
def module():
    report = opdialect.diagnostics.Report()
    read = opdialect.read(FOLDER / "ops-2.5.0", FOLDER / "api-2.5.0", report=report)
    assert not [each for each in report.diagnostics if "api-2.5.0" in each.location.file]
    return read


def facts(sets):
    def without_dialect(overload):
        operator, keyword_only = overload.operator.partition(".")[2], {*overload.keyword_only}
        return replace(overload, operator=operator, keyword_only=keyword_only)

    return {
        each.name: (
            {*each.aliases},
            [without_dialect(o) for o in each.overloads],
        )
        for each in sets
    }


def test_ms_has_the_same_public_names(module):
    ms = opdialect.load("ms")
    ours, theirs = facts(ms.public_names.declared), facts(declared_overloads(module))
    for name in theirs.keys() - ours.keys():
        _, overloads = theirs.pop(name)
        assert not any(overload.operator in ms for overload in overloads), name
    assert ours == theirs


def test_it_lowers_and_reads_back(module):
    lowered = module.clone()
    opdialect.run_passes(lowered, "lower-pyboost")
    text = opdialect.emit(lowered, "mlir")
    choices = [op for op in lowered.ops if isinstance(op, ChoiceOp)]
    assert len(choices) >= 130
    opdialect.run_passes(lowered, "lower-pyboost")
    assert opdialect.emit(lowered, "mlir") == text
    assert opdialect.emit(opdialect.parse(text), "mlir") == text
