"""Each element that inference gives is the one that the kernel computes."""

import os
from itertools import count

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError, Size
from opdialect.checking.calls import map_tensors, retyped, tensors_in
from opdialect.checking.harness import Harness
from opdialect.model.nests import flatten, map_leaves
from opdialect.model.size_bounds import Bound
from opdialect.model.sizes import parse_size
from opdialect.operators.contents import Contents, is_small
from opdialect.operators.element_rules import ELEMENT_RULES

CALLS = int(os.environ.get("FUZZ_ROUNDS", "12"))
ms = opdialect.load("ms")


def hidden(array, names, random):
    """Some elements of an int64 array become formulas. `names` gets the values of their names."""

    def element(number):
        if array.dtype != "int64" or random.random() < 0.6:
            return number
        name, value = f"n{len(names)}", random.randint(1, 5)
        names[name] = value
        return parse_size(name, (Bound(name, 1, 5),)) + (number - value)

    return Contents(array.shape, array.dtype.name, [*map(element, array.ravel().tolist())])


def compare(harness, call):
    """Returns how many elements inference knew."""
    names, random, known = {}, harness.random, 0

    def filled(spec):
        halves = harness.generator.integers(random.choice((-7, 0)), 8, spec.shape)
        return (
            np.asarray(halves / 2)
            .astype("int8" if "int" in spec.dtype else spec.dtype)
            .astype(spec.dtype)
        )

    arrays = map_tensors(call, filled)
    try:
        with np.errstate(all="ignore"):
            expected = flatten(harness.stub(*arrays))
    except OperatorError:
        return 0
    given = map_leaves(lambda x: hidden(x, names, random) if type(x) is np.ndarray else x, arrays)
    found = flatten(harness.operator.schema.follower.results(given))
    for tensor, array in zip(found, expected, strict=True):
        elements = tensor.elements if isinstance(tensor, Contents) else ()
        for element, number in zip(elements, array.ravel().tolist(), strict=False):
            if isinstance(element, Size) and element.name:
                element = element.evaluate(**names)
            if isinstance(element, int | float):
                assert element == number or element != element != number, (arrays, elements)
                known += 1
    return known


@pytest.mark.parametrize("name", [name.removeprefix("ms.") for name in ELEMENT_RULES])
def test_elements_agree_with_the_kernel(name):
    harness, known = Harness(ms[name], "ms", seed=0), 0
    for tries in count(1):
        for drawn in harness.search.sample(CALLS).valid:
            for call in drawn, retyped(drawn, {each.dtype for each in tensors_in(drawn)}, "int64"):
                are_small = all(is_small(*each.key) for each in tensors_in(call))
                known += compare(harness, call) if are_small and harness.is_valid(call) else 0
        if known or tries == 5:
            break
    assert known
