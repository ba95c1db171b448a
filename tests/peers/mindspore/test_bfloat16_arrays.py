"""MindSpore gives NumPy a bfloat16 of its own, which has no cast to that of ml_dtypes."""

import mindspore
import numpy as np
import pytest

import opdialect

ops = opdialect.load("ms").stubs()


@pytest.fixture
def x():
    return mindspore.Tensor([1.0, 2.0, 3.0], mindspore.bfloat16).asnumpy()


def values(array):
    assert array.dtype.name == "bfloat16"
    return array.astype(np.float32).tolist()


def test_stubs_take_its_arrays(x):
    assert values(ops.add(x, x)) == [2, 4, 6]
    assert values(ops.mul(x, 0.5)) == [0.5, 1, 1.5]
    assert values(ops.concat([x[::2], ops.ones(1, "bfloat16")])) == [1, 3, 1]
    assert values(ops.sub(x, ops.cast(x, x.dtype))) == [0, 0, 0]


def test_a_write_reaches_its_array(x):
    assert ops.inplace_muls(x, 2) is x
    assert values(x) == [2, 4, 6]
