"""`--differentiate` adds up half precision in float32, and keeps the values of numbers."""

from typing import Annotated

import numpy as np
import pytest

import opdialect

ops = opdialect.load("ms").stubs()


def reverse(function, *specs):
    module = opdialect.trace(function, *specs, name="main")
    opdialect.run_passes(module, "differentiate{positions=0},dce", verify_each=True)
    return opdialect.Program(module)["main_grad"]


@pytest.mark.parametrize("shape", [(1,), (None,)])
def test_a_broadcast_gradient_does_not_overflow_on_the_way(shape):
    x, y = np.ones(1, "float16"), np.ones((4, 3), "float16")
    dout = np.tile(np.float16([30000, -30000, 1]), (4, 1))
    assert reverse(ops.add, opdialect.TensorSpec(shape, "float16"), y)(x, y, dout).tolist() == [4]


def test_many_contributions_are_added_in_float32():
    x = np.ones(1, "float16")
    douts = np.float16([1, 1, 1, 1, 2048, 1, 1, 1, 1])[:, None]
    found = reverse(lambda x: [ops.neg(x) for _ in douts], x)(x, *douts)
    assert found.dtype == "float16" and found.tolist() == [-2056]


@pytest.mark.parametrize(
    ("operator", "dout", "expected"), [(ops.div, 2.0**15, 2.0**-2), (ops.mul, 2.0**-10, 2.0**7)]
)
def test_a_number_keeps_its_value(operator, dout, expected):
    x, number, dout = np.ones(1, "float16"), 2.0**17, np.float16([dout])
    assert reverse(lambda x: operator(x, number), x)(x, dout) == expected
    assert reverse(operator, x, float)(x, number, dout) == expected


def test_a_number_that_a_rule_needs_as_a_tensor_must_fit():
    my, ms = opdialect.Dialect("fitting"), opdialect.load("ms").operators
    Operand = Annotated[opdialect.Tensor, opdialect.Constraint(casts=("number",))]

    @my.operator(dtype_groups=[("x", "y")])
    def scale(x: opdialect.Tensor, y: Operand) -> opdialect.Tensor:
        return x

    @scale.gradient
    def _(y, dout):
        return dout * ms.sqrt(y), None

    x = np.ones(1, "float16")
    function = reverse(scale, x, float)
    assert function(x, 4.0, x) == 2
    with pytest.raises(opdialect.OperatorError, match="as float16, which cannot hold it"):
        function(x, 1e6, x)
