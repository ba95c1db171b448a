from random import Random

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError, TensorSpec
from opdialect.api.programs import Program
from tests.transforms.lowering import REFUSED, blurring, lowered_rule, whole_rule

ms = opdialect.load("ms")

CALLS = {
    "add": lambda tensor, ints: {"input": tensor(), "other": tensor()},
    "matmul_ext": lambda tensor, ints: {"input": tensor(), "other": tensor()},
    "concat": lambda tensor, ints: {"tensors": [tensor(2), tensor(2)], "axis": ints(1)[0]},
    "reshape": lambda tensor, ints: {"input": tensor(), "shape": (-1, *map(abs, ints(1)))},
    "broadcast_to": lambda tensor, ints: {"input": tensor(), "shape": (2, *ints(2))},
    "avg_pool2d": lambda tensor, ints: {"input": tensor(3), "kernel_size": 2, "stride": 2},
}


@pytest.mark.parametrize("name", CALLS)
def test_what_is_left_refuses_and_computes_as_the_whole_rule(name):
    random, verdicts = Random(0), set()

    def tensor(rank=None):
        return TensorSpec(
            random.choices((0, 1, 2, 2, 3), k=rank or random.randint(1, 3)), "float32"
        )

    for _ in range(25):
        keywords = CALLS[name](tensor, lambda count: random.choices((-1, 1, 2), k=count))
        expected = whole_rule(ms[name], keywords)
        assert lowered_rule(ms[name], keywords, blurring(random)) == expected, keywords
        verdicts.add(expected is REFUSED)
    assert verdicts == {True, False}


def test_a_kept_check_runs_even_when_its_operator_is_dropped():
    context = opdialect.new_context()
    text = """
    func.func @f(%a: tensor<2x?xf32>, %b: tensor<5x3xf32>) {
      %0 = "ms.matmul_ext"(%a, %b) : (tensor<2x?xf32>, tensor<5x3xf32>) -> tensor<*xf32>
      return
    }"""
    module = opdialect.parse(text, context)
    opdialect.run_passes(module, "lower-shape-calc,canonicalize,cse,dce", context)
    assert "ms.matmul_ext" not in str(module)
    function, b = Program(module, context)["f"], np.ones((5, 3), "float32")
    function(np.ones((2, 5), "float32"), b)
    with pytest.raises(OperatorError, match=r"matmul_ext: shape \(2, 4\) cannot be multiplied"):
        function(np.ones((2, 4), "float32"), b)
