"""The rule for Python numbers, apart from any host."""

import math
import operator
import random

import ml_dtypes
import numpy as np
import pytest

from opdialect.model.errors import OperatorError
from opdialect.model.scalars import Operand, Use, operand, rounded, stored

FLOATS = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32}


def floats(count):
    """All are float32 values, or else ml_dtypes would round them twice."""
    bits = np.random.default_rng(0).integers(0, 2**32, count, dtype=np.uint32)
    return [value for value in bits.view(np.float32).tolist() if math.isfinite(value)]


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_is_numpys(dtype):
    numbers = [*floats(2000), 65519.0, 65520.0, 2.0**-25, 3 * 2.0**-25, 2049.0, 2051.0]
    with np.errstate(over="ignore"):
        expected = np.array(numbers).astype(FLOATS[dtype]).astype(float).tolist()
    assert [rounded(number, dtype) for number in numbers] == expected


def test_an_int_is_rounded_once():
    draw = random.Random(0)
    for number in (draw.getrandbits(draw.randrange(1, 200)) for _ in range(500)):
        assert rounded(-number, "float64") == -float(number)
    assert rounded(2**60 + 2**36 + 1, "float32") == 2**60 + 2**37
    assert rounded(10**400, "float64") == math.inf


@pytest.mark.parametrize(
    ("use", "compare"),
    [(Use.CEILING, operator.lt), (Use.FLOOR, operator.gt), (Use.EQUALITY, operator.eq)],
)
def test_a_stand_in_compares_as_the_number_does(use, compare):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(float)
    numbers = [2049, -2049, 2047.9, -2048.5, 0.1, 1e-9, -1e-9, 65505, -65505, 1e9, -1e9, math.nan]
    for dtype, values in (("float16", halves), ("int16", np.arange(-(2.0**15), 2**15))):
        for number in numbers:
            stand_in = operand(use, "n", number, dtype).value
            with np.errstate(invalid="ignore"):
                assert (compare(values, stand_in) == compare(values, number)).all(), number


@pytest.mark.parametrize(
    ("use", "number", "tensor", "expected"),
    [
        (Use.TERM, 257, "uint8", Operand(1, "uint8")),
        (Use.TERM, 0.5, "float16", Operand(0.5, "float16")),
        (Use.TERM, 0.1, "float32", Operand(0.1, "float64")),
        (Use.TERM, 0.5, "int32", Operand(0.5, "float64")),
        (Use.TERM, 2**53 + 1, "float64", Operand(2.0**53, "float64", 1.0)),
        (Use.FACTOR, 0.1, "float32", Operand(float(np.float32(0.1)), "float32")),
        (Use.FACTOR, 131072, "float16", Operand(131072, "float32")),
        (Use.FACTOR, 1e-50, "float32", Operand(1e-50, "float64")),
        (Use.QUOTIENT, 256, "uint8", Operand(256, "float64")),
        (Use.FORMULA, -1, "uint8", Operand(-1, "int64")),
        (Use.UPPER_BOUND, 2**63 - 1, "int32", Operand(2**31 - 1, "int32")),
        (Use.UNKNOWN, 0.1, "float16", Operand(float(np.float16(0.1)), "float16")),
    ],
)
def test_operands(use, number, tensor, expected):
    assert operand(use, "n", number, tensor) == expected


@pytest.mark.parametrize(
    ("use", "number", "tensor"),
    [
        (Use.UNKNOWN, 256, "uint8"),
        (Use.UNKNOWN, 1e5, "float16"),
        (Use.UNKNOWN, 1e-9, "float16"),
        (Use.UNKNOWN, 2049, "float16"),
        (Use.STORED, 300, "uint8"),
        (Use.STORED, math.nan, "int32"),
        (Use.LOWER_BOUND, 300, "uint8"),
        (Use.FORMULA, -1, "uint64"),
        (Use.FACTOR, 10**400, "float32"),
    ],
)
def test_refusals(use, number, tensor):
    with pytest.raises(OperatorError, match=r"'n' is .* cannot hold"):
        operand(use, "n", number, tensor)


def test_storing_rounds_floats_and_truncates_integers():
    assert stored("n", -1e9, "float16") == -math.inf
    assert stored("n", -128.9, "int8") == -128
