"""Files that users have stored keep opening, and keep their results.

Everything in `a91445b/` was written by that release: the `.mlir` and `.air` files, and in
`calls.json` what each program returned. Never write them again with a later version.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import opdialect
from opdialect.backends import mlir
from opdialect.backends.air.messages import ModelDef, OpDef
from opdialect.runtime import register_kernel

STORED = Path(__file__).parent / "a91445b"
CALLS = json.loads((STORED / "calls.json").read_text())
GRAPHS = sorted(path.stem for path in STORED.glob("*.air"))


@pytest.fixture(autouse=True)
def kernels():
    register_kernel("stored.weigh", lambda x, gamma, factor, mode: x * gamma * np.float32(factor))
    register_kernel("stored.below", lambda x, y: np.less(x, y))


def read(name):
    context = opdialect.new_context()
    return opdialect.read(STORED / f"{name}.mlir", context=context), context


def arrays(stored):
    return [np.array(elements, dtype) for dtype, elements in stored]


def assert_stored_results(name, module, context):
    call = CALLS[name]
    function = opdialect.Program(module, context)[call["function"]]
    for _ in range(2):  # The first call must leave nothing behind, such as a written constant.
        returned = function(*arrays(call["inputs"]))
        results = returned if isinstance(returned, tuple) else (returned,)
        for result, expected in zip(results, arrays(call["results"]), strict=True):
            np.testing.assert_array_equal(result, expected, strict=True)


def test_every_file_has_stored_results():
    assert {path.stem for path in STORED.glob("*.mlir")} == {*CALLS, *GRAPHS}


@pytest.mark.parametrize("name", CALLS)
def test_a_program_gives_its_results(name):
    assert_stored_results(name, *read(name))


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("name", [*CALLS, *GRAPHS])
def test_a_file_prints_and_reads_back(name, generic):
    module, context = read(name)
    printed = mlir.emit(context, module, generic)
    context = opdialect.new_context()
    module = opdialect.parse(printed, context)
    assert mlir.emit(context, module, generic) == printed
    if name in CALLS:
        assert_stored_results(name, module, context)


@pytest.mark.parametrize("name", CALLS)
def test_passes_keep_the_results(name):
    module, context = read(name)
    passes = "cse,canonicalize,infer-shapes,lower-pyboost,cse,dce"
    opdialect.run_passes(module, passes, context, verify_each=True)
    assert_stored_results(name, module, context)


def in_field_order(air):
    """Protobuf allows a message's fields in any order."""
    model = ModelDef.FromString(air)
    for graph in model.graph:
        graph.op[:] = [OpDef.FromString(node).SerializeToString() for node in graph.op]
    return model.SerializeToString()


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_gives_the_same_model(name):
    module, context = read(name)
    written, stored = opdialect.emit(module, "air", context), (STORED / f"{name}.air").read_bytes()
    assert in_field_order(written) == in_field_order(stored)


@pytest.mark.parametrize("name", ["definitions", "generic", "stubs"])
def test_definitions_keep_their_rules_and_gradients(name):
    library = opdialect.load(STORED / f"{name}.mlir")
    weigh, total = library["weigh"], opdialect.load("ms").stubs().sum_ext
    x, gamma = np.array([[1, 2], [3, 4]], "float32"), np.array([5, 6], "float32")

    to_x, to_gamma = opdialect.grad(lambda x, gamma: total(weigh(x, gamma)), (0, 1))(x, gamma)
    assert to_x.tolist() == [[10, 12], [10, 12]] and to_gamma.tolist() == [8, 12]
    with pytest.raises(opdialect.OperatorError, match="gamma must match"):
        weigh(x, gamma[:1])
    below, x = library["below"], np.array([200], "uint8")
    assert below(x, 255).tolist() == [True]
    with pytest.raises(opdialect.OperatorError, match="which uint8 cannot hold"):
        below(x, 256)


@pytest.mark.parametrize("name", ["built_in_stubs", "generic_stubs"])
def test_a_stored_stub_compares_with_a_number_exactly(name):
    module, context = read(name)
    namespace = {"__name__": "stored"}
    exec(opdialect.emit(module, "python", context), namespace)
    assert namespace["less"](np.array([200], "uint8"), 256).tolist() == [True]
