"""A seeded sample of the `ms` operators. `drawn_calls` runs them all from the command line."""

import random

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

import opdialect
from opdialect.transforms.lower_linalg.uses import LOWERINGS
from tests.peers.iree import drawn_calls
from tests.peers.iree.drawn_calls import NAMES, NOT_LOWERED, SAME, drawn_cases, run_cases
from tests.peers.iree.upstream import lowered_text, mlir_opt

POINTWISE = {name for name, lowering in LOWERINGS.items() if not lowering.parameters}
STRUCTURAL = [name for name in NAMES if f"ms.{name}" in LOWERINGS.keys() - POINTWISE]
SAMPLE = STRUCTURAL + random.Random(0).sample(sorted({*NAMES} - {*STRUCTURAL}), 40)


@pytest.fixture(scope="module")
def cases():
    with np.errstate(all="ignore"):
        return run_cases([case for name in SAMPLE for case in drawn_cases(name, 1, seed=0)])


def test_no_call_gives_another_value(cases):
    assert not [str(case) for case in cases if case.verdict not in (SAME, NOT_LOWERED)]


def test_most_operators_agree_with_both_kinds_of_size(cases):
    assert len(drawn_calls.agreeing_operators(cases)) >= 0.9 * len(SAMPLE)


def test_mlir_opt_and_our_parser_take_what_they_are_lowered_to(cases):
    agreeing = [case for case in cases if case.verdict == SAME and case.run.refusal is None]
    functions = [case.traced(f"f{at}").function.clone() for at, case in enumerate(agreeing)]
    text = lowered_text(ModuleOp(functions))
    mlir_opt(text)
    assert opdialect.emit(opdialect.parse(text), "mlir") == text


def test_centres_that_fall_on_an_element():
    """A fused multiply-add would put some just beside it. These calls upsample by 3."""
    with np.errstate(all="ignore"):
        names = ("upsample_linear1d", "upsample_bicubic2d")
        cases = run_cases([case for name in names for case in drawn_cases(name, 2, seed=0)])
    assert {case.name for case in cases if 3 in (case.run.values[2] or ())} == {*names}
    assert not [str(case) for case in cases if case.verdict != SAME]
