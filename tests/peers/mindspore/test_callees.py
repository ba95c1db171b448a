"""Operators of `ms` that gradient rules call, as the wheel has them."""

import re

import mindspore
import numpy as np
import pytest
from mindspore.ops.auto_generate import gen_ops_prim

import opdialect
from opdialect.runtime.mindspore import callees


def signature_of(name):
    arguments = opdialect.load("ms")[name].definition.arguments
    return tuple((each.name, each.kind.value) for each in arguments)


def test_the_build_warns_of_a_callee_without_a_cpu_kernel(custom):
    warnings = re.findall(r"custom\.py:\d+:1: warning: (.*)", custom.build_messages)
    calls = "its gradient rule calls 'ms.index_add_ext'"
    assert warnings == [f"'take': {calls}, which has no CPU kernel in MindSpore 2.10.0"]


def test_a_renamed_argument(custom, tensor, mode):
    def loss(x, weights):
        return (custom.flipped(x) * weights).sum()

    weights = np.arange(6).reshape(3, 2)
    gradient = mode(mindspore.grad(loss))(tensor(np.ones((2, 3))), tensor(weights))
    assert gradient.tolist() == weights.T.tolist()


def test_an_added_argument_gets_its_default(custom, tensor, mode):
    copy = custom._extension.callee("ms.inplace_copy", "InplaceCopy", signature_of("inplace_copy"))
    assert mode(copy)(tensor([0, 0]), tensor([1, 2])).tolist() == [1, 2]


def test_arguments_match_by_name_and_then_by_kind():
    wheel = callees.parameters_of(gen_ops_prim.IndexAddExt)
    ours, tensors = signature_of("index_add_ext"), ("input", "index", "source")
    order = callees.match(ours, wheel, tensors)
    assert [ours[at][0] for at in order] == ["input", "axis", "index", "source", "alpha"]
    with pytest.raises(opdialect.OperatorError, match="also needs the argument 'dim'"):
        callees.match(ours[:3], wheel, tensors)
    with pytest.raises(opdialect.OperatorError, match="has no argument like 'mask'"):
        callees.match((*ours[:3], ("mask", "tensor")), wheel, tensors)
