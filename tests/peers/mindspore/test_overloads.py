"""`ms.stubs().functional` beside the wheel's overloaded functions, on calls of every form."""

from itertools import product

import mindspore
import numpy as np
import pytest
from mindspore.ops import functional_overload

import opdialect
from opdialect.model.nests import flatten
from opdialect.runtime.choices import NoOverloadError

ms = opdialect.load("ms")
X = np.array([[1.0, 5.0], [4.0, 2.0]], "float32")
VALUES = [X, X > 2, np.array([1, 2]), 1, 0.5, True, None, "floor", (1,)]
KEYWORDS = [{}, {"rounding_mode": "floor"}, {"keepdim": True}, {"max": 3}, {"output_size": 4}]

NAMES = ["clamp", "div", "fmod", "lerp", "max", "min", "remainder", "repeat_interleave", "where"]


def outcome(function, values, keywords, misfit):
    """The results, or None if an overload is chosen and refuses, or False if none fits."""
    try:
        with np.errstate(all="ignore"):
            results = flatten(function(*values, **keywords))
        return [each.asnumpy() if hasattr(each, "asnumpy") else each for each in results]
    except Exception as error:
        return False if misfit(error) else None


def on_mindspore(value):
    return mindspore.Tensor(value) if isinstance(value, np.ndarray) else value


def wheel_finds_none(error):
    return isinstance(error, TypeError) and "Failed calling" in str(error)


@pytest.mark.parametrize("name", NAMES)
def test_the_same_calls_fit_and_give_the_same(name, drain):
    ours, theirs = getattr(ms.stubs().functional, name), getattr(functional_overload, name)
    compared, differences = 0, []
    for count, keywords in product((1, 2, 3), KEYWORDS):
        for values in product(VALUES, repeat=count):
            found = outcome(ours, values, keywords, lambda e: isinstance(e, NoOverloadError))
            wheel = outcome(theirs, map(on_mindspore, values), keywords, wheel_finds_none)
            drain()
            if (found is False) != (wheel is False):
                differences.append((values, keywords, found, wheel))
            elif found and wheel and all(getattr(v, "dtype", "f") == "f" for v in values[:1]):
                compared += 1
                if not all(map(np.allclose, found, wheel)) or len(found) != len(wheel):
                    differences.append((values, keywords, found, wheel))
    assert compared and not differences, (len(differences), differences[:: len(differences) // 6 + 1])
