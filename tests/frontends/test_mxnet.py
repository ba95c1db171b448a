import random

import pytest

from opdialect.frontends.mxnet.type_strings import TypeStringError, parse_type
from opdialect.model.definition import ABSENT, Definition
from opdialect.model.validation import mistakes

GOOD = {
    "NDArray-or-Symbol": ("tensor", ABSENT),
    "Symbol or Symbol[]": ("list<tensor>", ABSENT),
    "real_t": ("float", ABSENT),
    "int (non-negative), required": ("unsigned", ABSENT),
    "int or None, required": ("int?", ABSENT),
    "int or None, optional, default='-1'": ("int?", -1),
    "long, optional, default=100": ("int", 100),
    "boolean, optional, default=1": ("bool", True),
    "float, optional, default=0.00100000005": ("float", 0.001),
    "float, optional, default=-1": ("float", -1.0),
    "double, optional, default=0.0010000000474974513": ("float", 0.0010000000474974513),
    "string, optional, default='a, b'": ("string", "a, b"),
    "string, optional, default=''": ("string", ""),
    "Shape(tuple), optional, default=[]": ("list<int>", ()),
    "Shape(tuple), optional, default=None": ("list<int>?", None),
    "tuple of <float>, optional, default=[0.5,1,2]": ("list<float>", (0.5, 1.0, 2.0)),
    "tuple of <Shape(tuple)>, optional, default=[[1,2],[]]": ("list<list<int>>", ((1, 2), ())),
    "{'avg', 'max'},optional, default='max'": ("enum", "max"),
    "{'a, b'}, required": ("enum", ABSENT),
    "{None, 'NCHW'},optional, default='None'": ("enum?", None),
    "{'None', 'int32', 'int64'},optional, default='None'": ("dtype?", None),
    ", optional, default=L": ("any", "L"),
    "ptr, required": ("any", ABSENT),
}
BAD = [
    "integer",
    "int, optional",
    "int, required, default=1",
    "int, optional, default=1.5",
    "int, optional, default=1_0",
    "long, optional, default=9223372036854775808",
    "int (non-negative), optional, default=-1",
    "boolean, optional, default=2",
    "Shape(tuple), optional, default=[1,,2]",
    "Shape(tuple), optional, default=[1)",
    "NDArray, optional, default=1",
    "tuple of <NDArray>",
    "{}",
    "{None}",
    "{'a'},optional, default='b'",
    "tuple of <" * 500 + "int" + ">" * 500,
    "Shape(tuple), optional, default=[" + "1," * 10**6 + "]",
]


@pytest.mark.parametrize("text", GOOD)
def test_good(text):
    argument = parse_type("x", text)
    assert repr((argument.type_name, argument.default)) == repr(GOOD[text])


@pytest.mark.parametrize("text", BAD, ids=lambda text: text[:50])
def test_bad(text):
    with pytest.raises(TypeStringError):
        parse_type("x", text)


def test_whatever_is_accepted_is_a_valid_argument():
    draw, seeds = random.Random(0), [*GOOD, *BAD[:-2]]
    pieces = [*"{}[]()<>,' -.e09\n\0é٣", "None", " or None", "nan", "1e999", "4e38", "9" * 30]
    accepted = 0
    for _ in range(20_000):
        text, other = draw.choices(seeds, k=2)
        for _ in range(draw.randint(1, 2)):
            at = draw.randint(0, len(text))
            text = draw.choice(
                [
                    text[:at] + draw.choice(pieces) + text[at + draw.randint(0, 2) :],
                    text[:at] + other[draw.randint(0, len(other)) :],
                    text.partition(", optional")[0] + "".join(other.partition(", optional")[1:]),
                ]
            )
        try:
            argument = parse_type("x", text)
        except TypeStringError:
            continue
        accepted += 1
        assert not [*mistakes(Definition("mxnet", "f", (argument,)))], text
        assert argument.required or "default=" in text
    assert 1_000 < accepted < 19_000
