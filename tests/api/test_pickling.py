"""Copies of operators, libraries, stubs, programs and modules, here and in another process."""

import copy
import importlib
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

import opdialect
from opdialect import DiagnosticError, Dialect, OperatorError, Program, Tensor, TensorSpec, trace
from opdialect.text.printer import print_module

ms = opdialect.load("ms")
ops = ms.stubs()
X = np.array([-1.0, 2.0])


def pickled(value):
    return pickle.loads(pickle.dumps(value))


both_ways = pytest.mark.parametrize("clone", [pickled, copy.deepcopy])


def local_library(factor=3):
    my = Dialect("local")

    @my.operator
    def scale(x: Tensor) -> Tensor:
        return x

    @scale.kernel
    def _(x):
        return np.multiply(x, factor)

    @scale.gradient
    def _(dout):
        return scale(dout)

    @my.operator
    def scale_twice(x: Tensor) -> Tensor:
        return scale(x)

    stub = my.stubs().scale
    scale_twice.kernel(lambda x: ops.abs(stub(scale(x))))
    return my


@both_ways
def test_what_is_built_in_stays_itself(clone):
    for value in (ms, ms["relu"], ops, ops.relu, ops.functional.add, ms.operators):
        assert clone(value) is value
    assert clone(ops.functional).add is ops.add_ext


@both_ways
def test_a_local_library_is_copied_with_its_rules_and_kernels(clone):
    my = local_library()
    my["scale"].kernel(lambda x: x * 5, device="Simulator")
    library, scale = clone((my, my["scale"]))
    assert library is not my and scale is library["scale"]
    assert scale.infer(TensorSpec(("n",), "int8")) == (TensorSpec(("n",), "int8"),)
    assert library["scale_twice"](X).tolist() == [9, 18]
    assert opdialect.grad(lambda x: ops.sum_ext(scale(x)))(X)[0].tolist() == [3, 3]
    assert clone(my.stubs().on_device("Simulator").scale)(X).tolist() == [-5, 10]
    scale.kernel(lambda x: x * 0)
    assert my["scale"](X).tolist() == [-3, 6]


def test_a_library_goes_by_reference_while_its_module_gives_it(tmp_path, monkeypatch):
    (tmp_path / "importable_ops.py").write_text(
        "from opdialect import *\nmy = Dialect('importable')\n@my.operator\n"
        "def scale(x: Tensor) -> Tensor:\n    return x\nscale.kernel(lambda x: x * 2)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    scale = importlib.import_module("importable_ops").scale
    assert pickled(scale) is scale and copy.deepcopy(scale) is not scale
    assert scale.op_class in map(type, pickled(trace(scale, X)).walk())
    scale.kernel(lambda x: x * 4)
    assert pickled(scale) is not scale and pickled(scale)(X).tolist() == [-4, 8]


def test_a_kernel_that_cannot_be_pickled_is_named():
    my, lock = local_library(), threading.Lock()
    my["scale"].kernel(lambda x: x * lock.locked())
    for value in (my["scale_twice"], Program(trace(my["scale"], X))):
        with pytest.raises(pickle.PicklingError, match=r"the CPU kernel of 'local\.scale' cannot"):
            pickle.dumps(value)
    assert copy.deepcopy(my)["scale"](X).tolist() == [0, 0]


@pytest.mark.parametrize("clone", [pickled, copy.deepcopy, copy.copy])
@pytest.mark.parametrize("pipeline", [None, "differentiate", "lower-pyboost"])
def test_a_module_keeps_its_text_and_its_kernels(clone, pipeline):
    scale = local_library()["scale"]
    module = trace(lambda x: ops.relu(scale(x)) + np.ones(2), X, name="f")
    if pipeline:
        opdialect.run_passes(module, pipeline)
    local_library(100)
    same = clone(module)
    assert type(same) is type(module) and same is not module and str(same) == str(module)
    opdialect.verify(same)
    assert Program(same)["f"](X).tolist() == [1, 7]


@both_ways
def test_a_parsed_module_keeps_what_was_made_for_it(clone):
    text = """
    irdl.dialect @made {
      irdl.type @box { %0 = irdl.any
        irdl.parameters(element: %0) }
      irdl.operation @open { %0 = irdl.base @made::@box
        irdl.operands(x: %0) }
    }
    func.func @f(%box: !made.box<i32>, %c: i1) {
      "made.open"(%box) : (!made.box<i32>) -> ()
      %0 = "other.op"() {a = #other.attr<1>} : () -> !other.type
      "cf.br"() [^next] : () -> ()
    ^next:
      return
    }"""
    module = opdialect.parse(text, opdialect.new_context(allow_unregistered=True))
    same = clone(module)
    assert print_module(same) == print_module(module)
    assert [op.location for op in same.walk()] == [op.location for op in module.walk()]
    same.verify()


@both_ways
def test_a_long_module_needs_no_deep_stack(clone):
    lines = (f'%{n + 1} = "ms.neg"(%{n}) : (tensor<2xf64>) -> tensor<2xf64>' for n in range(3000))
    module = opdialect.parse("func.func @f(%0: tensor<2xf64>) {\n" + "\n".join(lines) + "\nreturn}")
    same = clone(module)
    assert type(same) is type(module) and print_module(same) == print_module(module)


@both_ways
def test_values_and_errors(clone):
    @opdialect.functor
    def padded(shape: opdialect.Shape, *, by: int = 1):
        return [size + by for size in shape]

    assert clone(padded.with_parameters(by=2))((1, 2)) == (3, 4)
    assert clone(ms.functors["inverse_permutation"])((1, 2, 0)) == (2, 0, 1)
    assert clone(TensorSpec(("n", 2), "int8")) == TensorSpec(("n", 2), "int8")
    failing = (lambda: ops.gelu(1), lambda: ms["nothing"], lambda: opdialect.parse("?"))
    for call in (*failing, lambda: ms.functors["nothing"]):
        with pytest.raises((OperatorError, KeyError, DiagnosticError)) as raised:
            call()
        same = clone(raised.value)
        assert type(same) is raised.type and str(same) == str(raised.value)


def test_a_program_still_locates_its_errors():
    program = pickled(
        Program(trace(lambda x: ops.reshape(x, (3,)), TensorSpec((None,), "float64")))
    )
    with pytest.raises(OperatorError) as raised:
        program["main"](X)
    assert program.locate(raised.value).file == __file__


def test_a_process_that_has_not_loaded_the_built_in_library_finds_all_of_it():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).name)"
    found = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(ms["relu"]))
    assert found.split() == [b"relu"]


SCRIPT = """
import multiprocessing
import numpy as np
import opdialect

if __name__ == "__main__":
    my, ops, FACTOR = opdialect.Dialect("my"), opdialect.load("ms").stubs(), 2

    @my.operator
    def scale(x: opdialect.Tensor) -> opdialect.Tensor:
        return x

    @scale.kernel
    def _(x):
        return np.multiply(x, FACTOR) + x.mean() * 0

    x = np.array([-1.0])
    traced = opdialect.trace(lambda x: ops.abs(scale(x)), x)
    programs = [opdialect.Program(each)["main"] for each in (traced, opdialect.parse(str(traced)))]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for function in (ops.neg, scale, my.stubs().scale, *programs):
            print(*pool.apply_async(function, [x]).get(60))
        print(*pool.apply_async(opdialect.Program, [traced]).get(60)["main"](x))
"""


def test_another_process_runs_them(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    output = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    assert output.split() == ["1.0", "-2.0", "-2.0", "2.0", "2.0", "2.0"]


def test_a_built_in_stub_carries_the_kernel_attached_to_it():
    plain = ops.relu
    ms["relu"].kernel(lambda input: ops.abs(input) * 7)
    try:
        stored = pickle.dumps((ops.relu, ops))
        assert copy.deepcopy(ops) is ops
        with pytest.raises(pickle.PicklingError):
            pickle.dumps(plain)
    finally:
        ops.set_kernel("relu", None)
    relu, stubs = pickle.loads(stored)
    for function in (relu, stubs.relu, pickled(relu)):
        assert function(X).tolist() == [7, 14]
    assert ops.relu(X).tolist() == [0, 2] and pickled(plain) is plain is ops.relu


@both_ways
def test_a_gradient_function(clone):
    scale = local_library()["scale"]
    assert clone(opdialect.grad(ops.sum_ext))(X)[0].tolist() == [1, 1]
    function = opdialect.value_and_grad(lambda _, x: scale(x).sum(), 1)
    value, (gradient,) = clone(function)(None, X)
    assert value == 3 and gradient.tolist() == [3, 3]
    assert type("Model", (), {"step": function})().step(X)[0] == 3
