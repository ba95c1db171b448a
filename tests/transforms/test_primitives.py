"""A sample of the composites of `ms`. `tests/peers/reference` has them all."""

from random import Random

import pytest

from tests.transforms.primitives import COMPOSITES, check_decomposition


@pytest.mark.parametrize("name", Random(0).sample(COMPOSITES, 12))
def test_primitives_give_the_values_of_the_stub(name):
    assert check_decomposition(name, calls=2)
