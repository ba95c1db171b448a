"""Every `ms` operator on torch tensors, against its NumPy kernel and its shape rule."""

import numpy as np
import pytest
import torch

from opdialect import OperatorError
from opdialect.checking.calls import is_filled, map_tensors, replaced, shapes_in, tensors_in
from opdialect.checking.contents import are_close, arrays_in, map_arrays, tolerance_of
from opdialect.model.nests import flatten
from opdialect.runtime.torch.arrays import array_of
from opdialect.runtime.torch.description import with_tensors
from opdialect.runtime.torch.registry import owner_of
from tests.peers.torch.host.drawn import calls_of, ms, runs_of, tensors_of

ops = ms.torch()

RUNNING = [name for name in ms if not ms[name].schema.why_no_kernel]

WITHOUT_TWIN = [
    "bincount_ext",
    "histc_ext",
    "inplace_random",
    "multinomial_ext",
    "randint",
    "randn",
    "randperm_ext",
    "repeat_interleave_grad",
    "uniform_ext",
    "unique_consecutive",
    "unique_dim",
]
"""In a body these run their NumPy kernels."""

COUNT_THEIR_RESULTS = {"chunk", "split_tensor", "unstack_ext"}
"""The length of their result follows from a size, so that size cannot stay free."""


def description_of(name):
    assert ops[name]
    return owner_of(f"ms::{name}").description


def assert_agrees(found, run):
    expected = flatten(run.results)
    tolerance = tolerance_of(arrays_in((run.values, tuple(expected))))
    for tensor, array in zip(flatten(found), expected, strict=True):
        assert are_close(np.asarray(array), array_of(tensor), tolerance), run.values


def test_few_lack_a_twin():
    assert sorted(name for name in RUNNING if description_of(name).body is None) == WITHOUT_TWIN


@pytest.mark.parametrize("name", sorted({*RUNNING} - {"random_seed", "generator"}))
def test_values(name):
    """As an operator of its own, and as PyTorch's operators compute it in a body."""
    body = description_of(name).body
    for run in runs_of(name)[:1]:
        with np.errstate(all="ignore"):
            assert_agrees(ops[name](*tensors_of(run.values)), run)
    for run in runs_of(name) if body else ():
        if name == "searchsorted" and (run.values[2] is not None or run.values[0].dtype != "f"):
            continue
        assert_agrees(body(torch.device("cpu"), *tensors_of(run.values)), run)


def has_data_dependent_size(name, call):
    return any(None in spec.shape for spec in flatten(ms[name].infer(*call)))


@pytest.mark.parametrize("name", sorted({*RUNNING} - {*WITHOUT_TWIN}))
def test_nothing_assumes_the_cpu(name):
    """Tensors on the device `meta` have no data, and cannot meet those on another."""
    for run in runs_of(name)[:1]:
        # The body of this one finds the elements of its mask.
        if name != "masked_select_grad" and not has_data_dependent_size(name, run.values):
            given = map_arrays(run.values, lambda array: tensors_of(array).to("meta"))
            found = description_of(name).body(torch.device("meta"), *given)
            shapes = [(each.device.type, each.shape) for each in flatten(found)]
            assert shapes == [("meta", each.shape) for each in flatten(run.results)]


class Calling(torch.nn.Module):
    def __init__(self, name, arguments):
        super().__init__()
        self.call = lambda tensors: ops[name](*with_tensors(arguments, tensors))

    def forward(self, tensors):
        return flatten(self.call(tensors))


def exported(name, call):
    """The sizes of the inputs and of the results, and the guards, all in SymPy."""
    arguments = map_tensors(call, lambda x: torch.empty(x.shape, dtype=getattr(torch, x.dtype)))
    tensors = [each for each in flatten(arguments) if isinstance(each, torch.Tensor)]
    dynamic = [[torch.export.Dim.AUTO] * each.ndim for each in tensors]
    graph = torch.export.export(
        Calling(name, arguments), (tensors,), dynamic_shapes=(dynamic,)
    ).graph
    assert f"ms.{name}.default" in str(graph)
    inputs = [node.meta["val"] for node in graph.find_nodes(op="placeholder")]
    results = [node.meta["val"] for node in graph.output_node().args[0]]
    environment = inputs[0].fake_mode.shape_env
    guards = [environment.replace(each.expr) for each in environment.guards]
    guards += [
        environment.replace(each.expr)
        for each in environment.deferred_runtime_asserts.get(None, ())
    ]

    def sizes(values):
        return [n if type(n) is int else n.node.expr for each in values for n in each.shape]

    return sizes(inputs), sizes(results), guards


def at(expression, values):
    return expression if type(expression) is int else expression.subs(values)


@pytest.mark.parametrize("name", [name for name in RUNNING if any(map(tensors_in, calls_of(name)))])
def test_rule_as_fake_kernel(name):
    """The exported sizes hold for larger inputs too, and no guard refuses what the rule takes."""

    def free_sizes(call):
        return {size for shape in shapes_in(call) for size in shape if size > 1}

    call = max(calls_of(name), key=lambda each: (is_filled(each), min(len(free_sizes(each)), 2)))
    inputs, results, guards = exported(name, call)
    example = [size for spec in flatten(ms[name].infer(*call)) for size in spec.shape]
    larger = [
        map_tensors(call, lambda spec, size=size, by=by: replaced(spec, size, size * by))
        for size in free_sizes(call)
        for by in (2, 7)
    ]
    for other in (call, *larger):
        try:
            ruled = [size for spec in flatten(ms[name].infer(*other)) for size in spec.shape]
        except OperatorError:
            continue
        given = [size for shape in shapes_in(other) for size in shape]
        pairs = [*zip(inputs, given, strict=True)]
        values = {size: n for size, n in pairs if getattr(size, "is_Symbol", False)}
        is_taken = all(at(size, values) == n for size, n in pairs)
        if not (is_taken and all(at(guard, values) for guard in guards)):
            # PyTorch itself fixes every size that is 0 or 1, also in a result.
            was_small = any(
                min(old, new) <= 1 and old != new for old, new in zip(example, ruled, strict=False)
            )
            assert was_small or name in COUNT_THEIR_RESULTS, (call, other, inputs, guards)
            continue
        for size, expected in zip(results, ruled, strict=True):
            assert expected is None or at(size, values) == expected
