"""A region that applies operators, specialised to one use and put in its place."""

import numpy as np
import pytest
from xdsl.parser import Parser
from xdsl.pattern_rewriter import PatternRewriter

import opdialect
from opdialect import OperatorError, TensorSpec
from opdialect.rules.residual import CannotSpecialize
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.expanding import Expander

ops = opdialect.load("ms").stubs()

ALIASES = {
    "!t": "!shapecalc.tensor",
    "!ints": "!shapecalc.list<i64>",
    "!many": "!shapecalc.list<!shapecalc.tensor>",
}
SUBTRACTION = """
^bb0(%x: !t, %y: !t):
  %negated = opdef.apply(%y) [operator = "ms.neg"] : !t
  %sum = opdef.apply(%x, %negated) [operator = "ms.add"] : !t
  shapecalc.yield(%sum)
"""
EXPAND_AS = """
^bb0(%x: !t, %other: !t):
  %shape = shapecalc.shape(%other) : !ints
  %wide = opdef.apply(%x, %shape) [operator = "ms.broadcast_to"] : !t
  shapecalc.yield(%wide)
"""
ONCE_FOR_EACH_ROW = """
^bb0(%x: !t):
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %shape = shapecalc.shape(%x) : !ints
  %rows = shapecalc.get(%shape, %zero) : i64
  %last = scf.for %i = %zero to %rows step %one iter_args(%y = %x) -> (!t) : i64 {
    %next = opdef.apply(%y) [operator = "ms.sin"] : !t
    scf.yield %next : !t
  }
  shapecalc.yield(%last)
"""


def expanded(function, name, body, *specs):
    """The traced function with `body` for each use of `name`, and the added operations."""
    module, context = opdialect.trace(function, *specs, name="main"), opdialect.new_context()
    for alias, type in ALIASES.items():
        body = body.replace(f" {alias}", f" {type}").replace(f"({alias}", f"({type}")
    region = Parser(context, f"{{{body}}}").parse_region()
    expander, added = Expander(Program(context, module)), []
    for op in [op for op in module.walk() if op.name == name]:
        rewriter = PatternRewriter(op)
        rewriter.operation_insertion_handler.append(added.append)
        rewriter.replace(op, [], expander.expand(op, region, rewriter))
    opdialect.verify(module)
    return opdialect.Program(module)["main"], added


def names(operations):
    return [op.name for op in operations]


def test_each_use_gets_its_own_operands_and_keeps_its_location():
    x, y = np.array([1.0, 2.0]), np.array([5.0, 9.0])

    def twice(x, y):
        difference = ops.sub(x, y)
        return ops.sub(y, difference)

    main, added = expanded(twice, "ms.sub", SUBTRACTION, x, y)
    assert names(added) == ["ms.neg", "ms.add"] * 2
    assert added[0].location == added[1].location != added[2].location
    assert main(x, y).tolist() == [9, 16]


def test_the_region_sees_promoted_arguments():
    x, y = np.array([1.0], "float32"), np.array([200], "uint8")
    main, added = expanded(ops.sub, "ms.sub", SUBTRACTION, x, y)
    assert names(added) == ["ms.cast", "ms.neg", "ms.add"]
    assert main(x, y).tolist() == [-199]


def test_a_number_stands_for_a_tensor():
    x = np.array([1.0], "float16")
    main, _ = expanded(lambda x: ops.sub(x, 0.25), "ms.sub", SUBTRACTION, x)
    assert main(x).dtype == "float16" and main(x).tolist() == [0.75]


def test_static_sizes_become_attributes():
    _, added = expanded(ops.expand_as, "ms.expand_as", EXPAND_AS, np.ones(3), np.ones((2, 3)))
    assert names(added) == ["ms.broadcast_to"]
    assert added[0].attributes["shape"].get_values() == (2, 3)


def test_named_sizes_are_calculated_in_each_run():
    specs = np.ones(3), TensorSpec(("n", 3), "float64")
    main, added = expanded(ops.expand_as, "ms.expand_as", EXPAND_AS, *specs)
    assert names(added) == ["shapecalc.calc", "ms.broadcast_to"]
    assert [main(np.ones(3), np.ones((n, 3))).shape for n in (1, 5)] == [(1, 3), (5, 3)]


def test_a_list_of_results_is_handed_out():
    body = """
    ^bb0(%x: !t, %dim: i64):
      %pieces = opdef.apply(%x, %dim) [operator = "ms.unstack_ext"] : !many
      shapecalc.yield(%pieces)
    """
    x = np.eye(2)
    main, _ = expanded(lambda x: ops.unstack_ext(x, 1), "ms.unstack_ext", body, x)
    assert [column.tolist() for column in main(x)] == [[1, 0], [0, 1]]


def test_a_loop_is_unrolled_or_refused():
    _, added = expanded(ops.cos, "ms.cos", ONCE_FOR_EACH_ROW, np.ones(3))
    assert names(added) == ["ms.sin"] * 3
    with pytest.raises(CannotSpecialize, match="a loop whose length only a run tells"):
        expanded(ops.cos, "ms.cos", ONCE_FOR_EACH_ROW, TensorSpec(("n",), "float64"))


def test_a_callee_refuses_what_its_rule_refuses():
    with pytest.raises(OperatorError, match="broadcast_to"):
        expanded(ops.add, "ms.add", EXPAND_AS, np.ones((2, 3)), np.ones(3))


constants = opdialect.Dialect("constants")


@constants.composite(differentiable=False)
def doubled(x: opdialect.Tensor) -> opdialect.Tensor:
    return x + x


@constants.composite(differentiable=False, view="x")
def detached(x: opdialect.Tensor) -> opdialect.Tensor:
    return x[:]


@constants.composite(differentiable=False, inplace="x")
def double(x: opdialect.Tensor) -> opdialect.Tensor:
    return x + x


@pytest.mark.parametrize("passes", ["dce", "decompose", "functionalize"])
@pytest.mark.parametrize(("operator", "slope"), [(doubled, 6), (detached, 3), (double, 6)])
def test_a_body_passes_no_gradient_if_its_operator_has_none(operator, slope, passes):
    x = np.array([3.0])
    module = opdialect.trace(lambda x: (operator(x + 0) * x).sum(), x, name="f")
    opdialect.run_passes(module, f"{passes},differentiate")
    assert opdialect.Program(module)["f_grad"](x, np.ones(())).tolist() == [slope]
