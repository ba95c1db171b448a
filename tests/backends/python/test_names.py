import inspect

import numpy as np
import pytest

from opdialect import Dialect, OperatorError, Tensor, require

my = Dialect("my")


@my.operator
def square(x: Tensor) -> Tensor:
    rank = len(x.shape)
    require(rank == 2, f"'x' has rank {rank}")
    # Generated code needs both of these names for itself.
    checked = x.shape[0]
    type = x.shape[1]
    require(checked == type, f"'x' is {checked} by {type}")
    return x


square.kernel(np.copy)


def test_values_of_a_rule_are_named_after_its_variables():
    assert "%rank = shapecalc.length" in str(my.module())
    assert "rank = len(" in inspect.getsource(my.stubs().square)


def test_a_variable_hides_nothing_that_the_stub_needs():
    assert square(np.ones((2, 2))).shape == (2, 2)
    with pytest.raises(OperatorError, match="'x' is 2 by 3"):
        square(np.ones((2, 3)))
