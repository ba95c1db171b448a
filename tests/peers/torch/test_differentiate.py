"""`--differentiate` on every operator, against the eager gradients that PyTorch vouches for."""

import numpy as np
import pytest
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

import opdialect
from opdialect import DiagnosticError, TensorSpec
from opdialect.api.programs import Program
from opdialect.operators.attributes import attribute_of
from opdialect.operators.tensor_types import type_of
from tests.peers.torch.comparison import arrays, assert_close, leaves, ms, ops
from tests.peers.torch.twins import Draw, all_twins, map_arrays

KNOWLEDGE = {
    "static": lambda shape: shape,
    "named": lambda shape: [size if size < 2 else f"n{size}" for size in shape],
    "unknown": lambda shape: [None] * len(shape),
    "unranked": lambda shape: None,
}


def one_use(name, arguments, results, blurred):
    """A function of the call's arrays that returns its results."""

    def type_like(array, knowledge=blurred):
        return type_of(TensorSpec(knowledge(array.shape), array.dtype))

    block = Block(arg_types=map(type_like, arrays(arguments)))
    parameters = iter(block.args)
    given = list(map_arrays(lambda _: next(parameters), arguments))
    for at, argument in enumerate(ms[name].arguments[: len(given)]):
        if argument.is_operand and isinstance(given[at], int | float):
            block.add_op(constant := arith.ConstantOp(attribute_of(given[at])))
            given[at] = constant.result
    types = map_arrays(lambda array: type_like(array, KNOWLEDGE["unranked"]), results)
    use = ms[name].build(*given, result_types=types if isinstance(types, tuple) else [types])
    block.add_ops([use, func.ReturnOp(*use.results)])
    return ModuleOp([func.FuncOp("f", (block.arg_types, use.result_types), Region(block))])


def eager_gradients(name, arguments, positions, weights):
    def loss(*variables):
        inputs = [array.copy() for array in arrays(arguments)]
        for at, variable in zip(positions, variables, strict=True):
            inputs[at] = ops.clone(variable)
        remaining = iter(inputs)
        results = leaves(ops[name](*map_arrays(lambda _: next(remaining), arguments)))
        floats = [result for result in results if result is not None and result.dtype.kind == "f"]
        terms = [ops.sum_ext(ops.mul(*pair)) for pair in zip(floats, weights, strict=True)]
        return ops.sum_ext(ops.stack_ext([ops.cast(term, "float64") for term in terms]))

    variables = [arrays(arguments)[at] for at in positions]
    return opdialect.grad(loss, tuple(range(len(variables))))(*variables)


@pytest.mark.parametrize("knowledge", KNOWLEDGE)
@pytest.mark.parametrize(
    "name", [name for name in all_twins() if ms[name].definition.differentiable]
)
def test_the_pass_agrees_with_the_tape(name, knowledge):
    twin = all_twins()[name]
    seed = [*KNOWLEDGE].index(knowledge)
    arguments, random = twin.call(Draw(seed)), np.random.default_rng(seed)
    inputs = arrays(arguments)
    constants = {id(array) for at in twin.constants for array in arrays(arguments[at : at + 1])}
    positions = [
        at for at, each in enumerate(inputs) if each.dtype.kind == "f" and id(each) not in constants
    ]
    results = ops[name](*map_arrays(np.ndarray.copy, arguments))
    floats = [result for result in arrays(results) if result.dtype.kind == "f"]
    if not positions or not floats:
        return
    weights = [np.asarray(random.standard_normal(each.shape), each.dtype) for each in floats]
    module, context = (
        one_use(name, arguments, results, KNOWLEDGE[knowledge]),
        opdialect.new_context(),
    )
    pipeline = (
        f"differentiate{{positions={','.join(map(str, positions))}}},lower-shape-calc,cse,dce"
    )
    try:
        opdialect.run_passes(module, pipeline, context, verify_each=True)
    except DiagnosticError as error:
        # Some rules apply an operator once for each dimension, which needs a rank.
        assert knowledge == "unranked" and "only a run tells" in str(error)
        return
    before = [array.copy() for array in inputs]
    found = leaves(Program(module, context)["f_grad"](*inputs, *weights))
    expected = eager_gradients(name, arguments, positions, weights)
    for at, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs, twin.tolerance, f"gradient {at} of call {seed}")
    for old, new in zip(before, inputs, strict=True):
        np.testing.assert_array_equal(old, new, "the gradient function wrote its argument")
