"""Every composite of `ms`, expanded to primitives, beside its stub."""

import pytest

from tests.transforms.primitives import COMPOSITES, check_decomposition


@pytest.mark.parametrize("name", COMPOSITES)
def test_primitives_give_the_values_of_the_stub(name):
    assert check_decomposition(name, calls=2)
