"""`generator` against the wheel's CPU kernel, in its results and in what it writes."""

import mindspore
import numpy as np
import pytest
from mindspore.ops.auto_generate import gen_ops_prim

import opdialect

ops = opdialect.load("ms").stubs()

STATE = np.array([-(2**63), 2**63 - 2], "<i8").view("uint8")


@pytest.mark.parametrize(
    ("cmd", "third"), [(0, [np.array(12)]), (2, []), (3, [STATE]), (4, [np.array(-3)]), (5, [])]
)
def test_commands(cmd, third):
    ours = (np.array(-123456789012), np.array(2**40 + 300), *third)
    theirs = tuple(mindspore.Tensor(each.copy()) for each in ours)
    found = (*ops.generator(cmd, ours), *ours)
    expected = (*gen_ops_prim.Generator()(cmd, theirs), *theirs)
    for array, tensor in zip(found, expected, strict=True):
        np.testing.assert_array_equal(array, tensor.asnumpy(), strict=True)
