"""What follows an early jump is compiled once, and means what it does in Python."""

import itertools

import pytest

import opdialect
from opdialect import OperatorError, Tensor, TensorSpec, require


def nested(x: Tensor, a: bool, b: bool, c: bool) -> Tensor:
    if a:
        require(x.ndim > 0, "needs a dimension")
        if b:
            return Tensor((1,), x.dtype)
        if c:
            return Tensor(x.shape[:1], x.dtype)
        require(x.shape[0] > 1, "needs rows")
    elif b:
        require(x.ndim < 4, "needs fewer dimensions")
        if c:
            return Tensor((), x.dtype)
    require(x.ndim == 2, "what follows")
    return Tensor(x.shape[::-1], x.dtype)


def in_a_loop(x: Tensor, a: bool, b: bool, c: bool) -> Tensor:
    kept = []
    for size in x.shape:
        if a:
            if size == 1:
                continue
            if b and size > 3:
                break
        require(c or size > 0, "what follows")
        kept.append(size)
    return Tensor(kept, x.dtype)


def outcome(call):
    try:
        return tuple(call().shape)
    except OperatorError as error:
        return str(error).rpartition(": ")[2]


@pytest.mark.parametrize("rule", [nested, in_a_loop])
def test_once_and_right(rule):
    my = opdialect.Dialect("my")
    operator = my.operator(rule)
    assert str(my.module()).count("what follows") == 1
    for shape in [(), (0,), (1, 3), (2, 3), (2, 5, 1, 3)]:
        for flags in itertools.product([False, True], repeat=3):
            spec = TensorSpec(shape, "int8")
            expected = outcome(lambda: rule(Tensor(shape, "int8"), *flags))  # noqa: B023
            assert outcome(lambda: operator.infer(spec, *flags)[0]) == expected  # noqa: B023
