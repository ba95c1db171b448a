import numpy as np
import pytest

from opdialect import OperatorError
from opdialect.model.broadcasting import UndecidedAxes, broadcast_axes


@pytest.mark.parametrize("shape", [(), (1,), (3,), (0, 1), (1, 1, 3), (2, 0, 3)])
def test_summing_the_axes_undoes_broadcasting(shape):
    axes = broadcast_axes((2, 0, 3), shape)
    summed = np.ones((2, 0, 3)).sum(axes, keepdims=True)
    assert summed.shape == (1,) * (3 - len(shape)) + shape


@pytest.mark.parametrize("shape", [(2,), (1, 1, 3)])
def test_a_shape_that_does_not_broadcast_is_refused(shape):
    with pytest.raises(OperatorError, match=r"gives the shape \(4, 3\) for an argument of shape"):
        broadcast_axes((4, 3), shape)


def test_a_symbolic_size_may_leave_it_to_the_run():
    def are_equal(first, second):
        return first == second or (None if str in (type(first), type(second)) else False)

    assert broadcast_axes(("n", "m", "k"), ("n", 1, 4), are_equal=are_equal) == (1,)
    with pytest.raises(UndecidedAxes):
        broadcast_axes(("n",), ("m",), are_equal=are_equal)
