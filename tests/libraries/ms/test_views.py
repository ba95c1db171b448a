"""What views share with their input, and what inference knows of named sizes."""

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError, TensorSpec

ms = opdialect.load("ms")
ops = ms.stubs()


def test_a_write_to_a_view_of_rank_zero_reaches_its_base():
    base = np.zeros(3)
    ops.inplace_fill_scalar(ops.select_ext(base, 0, -1), 7)
    ops.inplace_fill_scalar(ops.unstack_ext(base)[0], 5)
    assert base.tolist() == [5, 0, 7]


def test_a_broadcast_cannot_be_written():
    with pytest.raises(OperatorError, match="read-only"):
        ops.inplace_zero(ops.broadcast_to(np.ones(3), (2, 3)))


def test_as_strided_numbers_the_elements_whatever_the_layout():
    transposed = np.arange(6).reshape(2, 3).T
    assert ops.as_strided(transposed, (2, 2), (1, 2), 1).tolist() == [[3, 4], [1, 2]]
    with pytest.raises(OperatorError, match="reach element 6"):
        ops.as_strided(transposed, (2, 2), (3, 2), 1)


@pytest.mark.parametrize(
    ("name", "arguments", "shape"),
    [
        ("reshape", [(-1, 2, 3)], ("n", 2, 3)),
        ("flatten_ext", [], ("6*n",)),
        ("tile", [(2, 1, 1)], (2, "n", 6)),
        ("transpose", [(1, 0)], (6, "n")),
        ("broadcast_to", [(4, -1, 6)], (4, "n", 6)),
        ("slice_ext", [1, 1, -1, 3], ("n", 2)),
        ("slice_ext", [0, 0, 2**63 - 1, 1], ("n", 6)),
        ("squeeze", [1], ("n", 6)),
        ("sum_ext", [1, True], ("n", 1)),
    ],
)
def test_named_sizes_survive(name, arguments, shape):
    (result,) = ms[name].infer(TensorSpec(("n", 6), "float32"), *arguments)
    assert result.shape == shape
