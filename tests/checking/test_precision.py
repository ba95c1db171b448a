import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

import opdialect
from opdialect import Checker, Constraint, Tensor

IMPRECISE = Path(__file__).with_name("imprecise.py")
PRECISE = Path(__file__).with_name("precise.py")
imprecise, precise = opdialect.load(IMPRECISE), opdialect.load(PRECISE)

CAUSES = {
    "variance": "a large offset",
    "half_accumulator": "an axis of",
    "half_count": "an axis of 66560 elements",
    "softmax": "large values",
    "hypot": "large values",
    "log_of_one_plus": "tiny values",
    "sequential_sum": "an axis of",
    "late_shortcut": "an axis of 1052672 elements",
    "size_switch": "among the first 200 alone",
    "softplus_gradient": "the gradient of 'x' is nan",
    "quotient_gradient": "the gradient of 'y'",
    "logaddexp_gradient": "the gradient of|a zero cotangent",
    "repeated_index": "an axis of",
    "half_factor": "a number outside the dtype's range",
    "wrapped_limit": "a number outside the range of u?int8",
    "hypot_of_float32_only": "large values",
    "gradient_of_float16_only": "the gradient of 'x' is nan",
}


@cache
def findings():
    return {outcome.operator: outcome.findings for outcome in Checker(IMPRECISE, calls=60)}


@pytest.mark.parametrize("name", list(imprecise))
def test_a_planted_fault_is_found_with_its_cause(name):
    (finding,) = findings()[name]
    assert finding.kind == "precision" and re.search(CAUSES[name], finding.message)
    assert len(finding.call) < 1000


@pytest.mark.parametrize("name", list(imprecise))
def test_the_printed_call_gives_the_reported_number(name):
    (finding,) = findings()[name]
    with np.errstate(all="ignore"):
        result = eval(finding.call, {"np": np, "opdialect": opdialect})
    arrays = result[0] if type(result) is tuple else [result]
    numbers = np.concatenate([array.astype(float).ravel() for array in arrays])
    reported = re.search(r"(?:is|gradient of) ([-+.\de]+|nan|-?inf|True|False)\b", finding.message)[
        1
    ]
    number = {"True": 1, "False": 0}.get(reported, reported)
    assert np.isclose(numbers, float(number), rtol=1e-5, atol=0, equal_nan=True).any()


def test_a_call_with_bfloat16_runs_in_a_new_process():
    (finding,) = findings()["repeated_index"]
    assert "bfloat16" in finding.call
    script = f"import numpy as np, opdialect; print({finding.call}.dtype)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "bfloat16\n"


def dialect_with(kernel, dtypes, **options):
    my = opdialect.Dialect("my")

    @my.operator(differentiable=False, **options)
    def magnitude(x: Annotated[Tensor, Constraint(dtypes=dtypes)]) -> Tensor:
        return x

    magnitude.kernel(kernel)
    return my


def test_a_label_turns_off_just_the_parts_that_it_names():
    def checked(*parts):
        labels = {"precision_exceptions": parts}
        my = dialect_with(lambda x: np.sqrt(x * x), ("float32", "float64"), labels=labels)
        return next(iter(Checker(my, calls=20))).findings

    assert "with tiny values" in str(*checked("large"))
    assert not checked("large", "tiny")


@pytest.mark.parametrize(
    "kernel",
    [
        lambda x: x.ravel().view("uint32").view("float32").reshape(x.shape).copy(),
        lambda x: np.frombuffer(x.tobytes(), "float32", x.size).reshape(x.shape).copy(),
    ],
)
def test_a_kernel_that_reads_only_float32_gets_a_warning(kernel):
    (outcome,) = opdialect.check(dialect_with(kernel, ("float32",)), calls=20)
    assert "does not work in float64" in str(*outcome.findings)


def test_a_kernel_of_quadratic_size_gets_no_long_axis():
    def ranks(x):
        assert x.size < 10_000
        return (x.ravel() < x.reshape(-1, 1)).sum(1).reshape(x.shape).astype(x.dtype)

    (outcome,) = opdialect.check(dialect_with(ranks, ("float32", "float64")), calls=10)
    assert outcome.precise > 10


def test_sound_operators_pass():
    for outcome in opdialect.check(precise, calls=40):
        assert outcome.precise > 10 or outcome.operator in ("noise", "seeded"), outcome
