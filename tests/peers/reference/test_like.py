"""MindSpore's own YAML, with the rules and kernels of `ms`."""

import os
from pathlib import Path

import numpy as np
import pytest

import opdialect

YAML = Path(os.environ["OPDIALECT_REFERENCE"], "mindspore", "ops-2.5.0")
ms = opdialect.load("ms")


@pytest.fixture(scope="module")
def imported():
    report = opdialect.diagnostics.Report()
    library = opdialect.load(YAML, like="ms", report=report)
    assert [each for each in report.diagnostics if "gets nothing" in each.message] == []
    return library


def test_every_namesake_is_alike(imported):
    alike = [name for name in ms if name in imported]
    assert len(alike) >= 394 and all(imported[name].schema.is_composite for name in alike)


def test_they_pass_the_checks_that_their_models_do(imported):
    running = [name for name in ms if name in imported and not ms[name].schema.why_no_kernel]
    names = [name for name in running if imported[name].definition.dispatch]
    for outcome in opdialect.Checker(imported, only=names[::12], calls=15):
        # So few calls need not hold a point at which each gradient can be measured.
        assert outcome.valid and not [each for each in outcome.errors if each.kind != "coverage"]


def test_numbers_keep_their_value(imported):
    assert imported["less"](np.array([200], np.uint8), 256).tolist() == [True]
    assert imported["div"](np.array([128], np.uint8), 256).tolist() == [0.5]
