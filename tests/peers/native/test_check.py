"""`check --kernels` on faults that are planted in C++."""

import re
from pathlib import Path

import numpy as np
import pytest

import opdialect

PLANTED = Path(__file__).with_name("sources") / "planted"

# The kind of the finding, its words, and the fewest elements that show the fault.
FAULTS = {
    "skips_last": ("unwritten", "does not write 'output' at [0]", 1),
    "adds_to_output": ("unwritten", "reads before it writes it", 1),
    "reads_workspace": ("unwritten", "reads before it writes it", 1),
    "writes_past_end": ("bounds", "writes just past the end of 'output'", 3),
    "writes_before_start": ("bounds", "writes 8 bytes before the start of 'output'", 1),
    "reads_past_end": ("bounds", "'output' at [0] depends on a read out of bounds", 1),
    "overruns_workspace": ("bounds", "writes just past the end of a workspace", 2),
    "ignores_strides": ("bounds", "depends on a read out of bounds", 2),
    "writes_the_gaps": ("bounds", "writes between the elements of 'x'", 2),
    "changes_input": ("write", "changes 'x', which is not declared as written", 1),
    "writes_far_off": ("crash", "Segmentation fault", 2),
    "crashes": ("crash", "Segmentation fault", 5),
    "aborts": ("crash", "Aborted", 2),
    "hangs": ("hang", "does not return within 3 seconds", 5),
    "throws": ("exception", "the kernel throws: planted", 2),
    "wrong_when_negative": ("values", "'output' at [1] is 0.0, but the NumPy kernel gives -", 2),
    "wrong_in_bfloat16": ("values", "but the NumPy kernel gives", 1),
    "wrong_when_long": ("values", "'output' at [512]", 513),
    "shares_between_parts": ("values", "but the NumPy kernel gives", 2),
    "differs_from_body": ("body", "but the body gives", 3),
}


@pytest.fixture(scope="module")
def outcomes():
    checker = opdialect.Checker(f"{PLANTED}.py", kernels=f"{PLANTED}.cc", calls=50, timeout=3)
    return {outcome.operator: outcome for outcome in checker}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_with_its_smallest_call(outcomes, name):
    kind, words, elements = FAULTS[name]
    (finding,) = outcomes[name].errors
    assert (finding.operator, finding.kind) == (name, kind) and words in finding.message
    argument = re.search(rf"\.{name}\((.*)\)$", finding.call)[1]
    assert eval(argument, {"np": np}).size == elements


def test_sound_kernels_pass(outcomes):
    assert not outcomes["sound"].findings and outcomes["sound"].valid == 50
    (warning,) = outcomes["has_no_reference"].findings
    assert not warning.is_error and "its values are not compared" in warning.message


def test_the_call_of_a_finding_shows_it_again(outcomes):
    (finding,) = outcomes["writes_past_end"].errors
    with pytest.raises(opdialect.OperatorError, match=finding.message):
        eval(finding.call, {"np": np, "opdialect": opdialect})


def test_the_library_keeps_its_own_kernels():
    library = opdialect.load(f"{PLANTED}.py")
    with pytest.raises(opdialect.CheckError, match="does not write"):
        opdialect.check(library["skips_last"], kernels=[f"{PLANTED}.cc"], calls=10, jobs=0)
    assert library["skips_last"](np.ones(1)).tolist() == [2]


def test_the_command(command, tmp_path):
    options = [f"{PLANTED}.py", "--calls", "10", "--only", "sound,skips_last", "--kernels"]
    output = command("check", *options, f"{PLANTED}.cc", status=1)
    assert "1 of 2 operators passed" in output and "failed: skips_last" in output
    (broken := tmp_path / "broken.cc").write_text("not C++")
    assert "error: the kernels do not compile" in command("check", *options, broken, status=1)
    assert "No such file" in command("check", *options, tmp_path / "absent.cc", status=1)
