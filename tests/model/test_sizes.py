"""Symbolic arithmetic and learnt facts never disagree with integers."""

import random

import pytest

from opdialect import OperatorError
from opdialect.model.sizes import parse_size, text_of
from opdialect.rules.facts import Facts, compare


def expression(draw, depth):
    if depth == 0:
        return draw.choice(("a", "b", "a", str(draw.randrange(-3, 7))))
    left, right = expression(draw, depth - 1), expression(draw, draw.randrange(depth))
    symbol = draw.choice(("+", "-", "*", "//", "%", "min", "max"))
    return f"{symbol}({left},{right})" if symbol.isalpha() else f"({left}){symbol}({right})"


def cases(seed, count):
    draw = random.Random(seed)
    for _ in range(count):
        text, values = expression(draw, draw.randrange(1, 4)), {n: draw.randrange(7) for n in "ab"}
        try:
            yield draw, text, values, eval(text, {}, values)
        except ZeroDivisionError:
            continue


def test_simplified_text_has_the_same_value():
    for _, text, values, expected in cases(1, 1500):
        assert eval(text_of(parse_size(text)), {}, values) == expected, text


def test_true_facts_never_prove_a_false_one():
    draw = random.Random(2)
    for _ in range(250):
        facts, values = Facts(), {name: draw.randrange(5) for name in "ab"}
        for _ in range(5):
            sides = [expression(draw, draw.randrange(3)) for _ in range(2)]
            symbol = draw.choice(("==", "!=", "<", ">="))
            try:
                holds = eval(f"({sides[0]}) {symbol} ({sides[1]})", {}, values)
            except ZeroDivisionError:
                continue
            condition = compare(parse_size(sides[0]), symbol, parse_size(sides[1]))
            assert facts.decide(condition) is not (not holds), (sides, symbol, values, facts)
            assert not holds or facts.assume(condition), (sides, symbol, values, facts)


@pytest.mark.parametrize(
    ("text", "simplified"),
    [
        ("3 + n", "n+3"),
        ("24*b // 24", "b"),
        ("(h - 1) // 2 + 1", "(h+1)//2"),
        ("(h // 2) // 2", "h//4"),
        ("(n + 3) * b // (n + 3)", "b"),
        ("(4*n + 1) % 2", "1"),
        ("max(n, 0)", "n"),
        ("größe", "größe"),
    ],
)
def test_simplification(text, simplified):
    assert text_of(parse_size(text)) == simplified


@pytest.mark.parametrize("text", ["", "batch size", "n/2", "f(n)", "n//0", "n+" * 200 + "n"])
def test_bad_sizes_are_refused(text):
    with pytest.raises(OperatorError):
        parse_size(text)
