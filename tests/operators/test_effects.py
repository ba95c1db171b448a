"""What CSE asks of an operator's use is bounded, and past the bounds it merges nothing."""

import pytest

import opdialect
from opdialect.model.limits import FOLLOWED_VIEWS, SEARCHED_FOR_CALLS

UNARY = '%{} = "ms.{}"(%{}) {} : (tensor<4xf32>) -> tensor<4xf32>\n'
CLONES = UNARY.format("a", "clone", "x", "") + UNARY.format("v0", "clone", "x", "")


def clones_left(text):
    module = opdialect.parse(text)
    opdialect.run_passes(module, "cse")
    return sum(op.name == "ms.clone" for op in module.walk())


def function(name, body, last):
    types = "tensor<4xf32>, tensor<4xf32>"
    head = f"func.func @{name}(%x: tensor<4xf32>) -> ({types})"
    return f"{head} {{\n{body} return %a, %{last} : {types} }}\n"


@pytest.mark.parametrize(("views", "left"), [(2, 1), (FOLLOWED_VIEWS + 1, 2)])
def test_a_long_chain_of_views_counts_as_written(views, left):
    chain = [
        UNARY.format(f"v{at + 1}", "reshape", f"v{at}", "{shape = [4]}") for at in range(views)
    ]
    assert clones_left(function("f", CLONES + "".join(chain), f"v{views}")) == left


@pytest.mark.parametrize(("functions", "left"), [(2, 1), (SEARCHED_FOR_CALLS // 3, 2)])
def test_a_function_of_a_large_module_counts_as_called(functions, left):
    text = "".join(function(f"f{at}", CLONES, "v0") for at in range(functions))
    assert clones_left(text) == left * functions
