"""Symbolic arithmetic and learnt facts never disagree with integers."""

import random
from string import ascii_lowercase

import pytest

from opdialect import OperatorError, Size, TensorSpec, trace
from opdialect.model.size_bounds import Bound
from opdialect.model.sizes import bounds, parse_size, text_of
from opdialect.rules.facts import Facts, compare
from tests.fuzzing.caps import capped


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
        ("n + (4 - n % 4) % 4", "4*((n+3)//4)"),
        ("n - n % 4", "4*(n//4)"),
        ("n // 2 + (n + 1) // 2", "n"),
        ("n - n // 2", "(n+1)//2"),
        ("max(n, 0)", "n"),
        ("min(n + 1, 9223372036854775807)", "n+1"),
        ("n - min(n, 1)", "max(1,n)-1"),
        ("größe", "größe"),
    ],
)
def test_simplification(text, simplified):
    assert text_of(parse_size(text)) == simplified


NO_FORMULAS = ["", "batch size", "n/2", "f(n)", "n+" * 200 + "n", "n#m", "0x10*n", "n+True"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[(text, "write a name, or up to 200 characters") for text in NO_FORMULAS],
        ("n//0", "division by zero"),
        (f"{2**62}*2", "it is past int64"),
        ("\N{LATIN SMALL LIGATURE FI}+1", "spell it 'fi"),
        ("*".join(f"(a{at}+b{at})" for at in range(9)), "it multiplies out to more than 2,000"),
    ],
)
def test_bad_sizes_are_refused(text, cause):
    with pytest.raises(OperatorError, match=f"is no size: {cause}"):
        parse_size(text)


def test_a_size_takes_a_string_and_whole_powers():
    with pytest.raises(OperatorError, match="'formula' must be a string"):
        Size(3)
    with pytest.raises(OperatorError, match=r"to the power 0\.5 is no integer"):
        Size("n") ** 0.5


def test_nested_halves_do_not_take_exponential_time():
    text = "a"
    for name in ascii_lowercase[1:]:
        text = f"({text}+{name})//2"
    with capped(seconds=2):
        assert parse_size(text).evaluate(**dict.fromkeys(ascii_lowercase, 6)) == 6


def test_a_type_holds_no_formula_that_cannot_be_read_back():
    assert TensorSpec([Size("n") * 2**62, Size("n") * 2**63], "bool").shape == (f"{2**62}*n", None)


def test_a_function_before_a_space_is_no_name():
    with pytest.raises(OperatorError, match="has no size 'min'"):
        TensorSpec(["min (n, 3)"], "bool", {"min": (1, 2)})


def test_bounds_hold_and_simplify_soundly():
    named = Bound("a", 1, 6), Bound("b", 2, None)
    for _, text, values, expected in cases(3, 1000):
        if values["a"] >= 1 and values["b"] >= 2:
            size = parse_size(text, named)
            low, high = bounds(size)
            assert low <= expected <= high, text
            assert (size if isinstance(size, int) else size.evaluate(**values)) == expected, text


def test_a_product_of_positive_sizes_is_positive():
    assert bounds(parse_size("n * (2*n - 1)", (Bound("n", 1, None),)))[0] == 1


@pytest.mark.parametrize(
    ("values", "message"),
    [({}, "needs a value for 'n'"), ({"n": 9}, r"'n' must be in \[1, 8\], got 9")],
)
def test_evaluation_is_refused(values, message):
    (size,) = TensorSpec(("2*n",), "int8", bounds={"n": (1, 8)}).sizes
    with pytest.raises(OperatorError, match=message):
        size.evaluate(**values)


def test_a_spec_takes_sizes_with_their_bounds():
    n, width = TensorSpec(("n", 4), "int8", bounds={"n": (1, 8)}).sizes
    assert TensorSpec((n**2, width), "int8") == TensorSpec(("n*n", 4), "int8", {"n": (1, 8)})


def test_traced_arguments_share_their_bounds():
    bounded, plain = TensorSpec(("n",), "int8", {"n": (4, None)}), TensorSpec(("n",), "int8")
    function = trace(lambda x, y: y[:3], bounded, plain).function
    assert TensorSpec.of(*function.function_type.outputs).shape == (3,)
