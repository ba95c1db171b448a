"""A specialised program gives the results and the errors of one that calls every stub."""

import pickle
from contextlib import contextmanager
from random import Random

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError, TensorSpec
from opdialect.api.pipeline import merge
from opdialect.runtime import register_kernel
from opdialect.runtime.dispatch import KernelResultError

ops = opdialect.load("ms").stubs()

STEPS = [
    lambda x, y: ops.add(x, y),
    lambda x, y: ops.div(x, y),
    lambda x, y: ops.mul(x, 0.1),
    lambda x, y: ops.add(-0.0, x),
    lambda x, y: ops.add(x, 300),
    lambda x, y: ops.exp(x),
    lambda x, y: ops.concat((x, y), -1),
    lambda x, y: ops.split(x, 0, 2)[1],
    lambda x, y: ops.reshape(x, (-1, 2)),
    lambda x, y: ops.reshape(x, (y.shape[0], -1)),
    lambda x, y: ops.sum_ext(x, 0),
    lambda x, y: ops.inplace_add_ext(y, y),
]


def both(module):
    """The program with its stubs specialised, and without."""
    plain = module.clone()
    opdialect.run_passes(plain, "lower-pyboost{callees=true},prune-stubs,memoize-stubs")
    programs = opdialect.Program(module), opdialect.Program(plain)
    assert ["is_usual" in program.source for program in programs] == [True, False]
    return programs


def described(array):
    return type(array), array.dtype.str, array.shape, array.tobytes()


def outcome(program, name, *arrays):
    """All that a caller sees: the result or the error with its place, and what was written."""
    arrays = [array.copy() for array in arrays]
    try:
        with np.errstate(all="ignore"):
            result = program[name](*arrays)
        found = described(result), [np.shares_memory(result, array) for array in arrays]
    except OperatorError as error:
        found = str(error), program.locate(error)
    return found, [*map(described, arrays)]


def random_function(random, name, specs):
    def function(*values):
        values = [*values]
        for step in random.choices(STEPS, k=5):
            try:
                values.append(step(values[-1], random.choice(values)))
            except (OperatorError, IndexError):
                continue
        return values[-1]

    function.__name__ = name
    return opdialect.trace(function, *specs)


def test_random_programs_agree():
    random, rng = Random(0), np.random.default_rng(0)
    shapes = [[(2, 4), (4,)], [("n", 4), ("n", 1)], [("n", "m"), ("k",)], [(None, 2), ("n", "2*n")]]
    signatures = {}
    for number in range(48):
        dtypes = random.choices(["float32", "float32", "float64", "uint8"], k=2)
        dtypes[1] = random.choice(dtypes)
        signatures[f"f{number}"] = [*map(TensorSpec, random.choice(shapes), dtypes)]
    module = merge([random_function(random, *each) for each in signatures.items()])
    specialized, plain = both(opdialect.parse(str(module)))
    errors = []
    for name, specs in signatures.items():
        for _ in range(8):
            sizes = {size: random.randrange(5) for size in ("n", "m", "k", None)}
            sizes["2*n"] = random.choice([2 * sizes["n"]] * 3 + [3])
            shapes = [[sizes.get(size, size) for size in spec.shape] for spec in specs]
            arrays = [
                rng.uniform(0, 9, a).astype(b.dtype) for a, b in zip(shapes, specs, strict=True)
            ]
            expected = outcome(plain, name, *arrays)
            assert outcome(specialized, name, *arrays) == expected, name
            errors.append(isinstance(expected[0][0], str))
    assert 0.1 < np.mean(errors) < 0.6


PROGRAM = """
!n = tensor<?xf32, #shapecalc.sizes<"n">>
!i = tensor<2xi32>
func.func @f(%x: !n) -> tensor<f32> {
  %two = arith.constant 2 : i64
  %0 = "ms.neg"(%x) : (!n) -> !n
  %1 = "ms.mul"(%0, %two) : (!n, i64) -> !n
  %2 = "ms.sum_ext"(%1) : (!n) -> tensor<f32>
  return %2 : tensor<f32>
}
func.func @copy(%x: !n) -> !n {
  %0 = "ms.neg"(%x) : (!n) -> !n
  %1 = "ms.clone"(%0) : (!n) -> !n
  return %1 : !n
}
func.func @quotient(%x: !i) -> !i {
  %0 = "ms.divmod"(%x, %x) {rounding_mode = "floor"} : (!i, !i) -> !i
  %1 = "ms.neg"(%0) : (!i) -> !i
  return %1 : !i
}
func.func @huge(%x: !n) -> !n {
  %0 = "ms.zeros"() {size = array<i64: 4611686018427387904>} : () -> tensor<4611686018427387904xf32>
  %1 = "ms.neg"(%x) : (!n) -> !n
  return %1 : !n
}
func.func @checked_late(%x: !n) -> tensor<2xf32> {
  %two = arith.constant dense<2.0> : tensor<2xf32>
  %0 = "tensor.cast"(%x) : (!n) -> tensor<2xf32>
  %1 = "ms.neg"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "ms.mul"(%1, %two) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  shapecalc.check(%0) [shape = [2], dtype = "float32"]
  return %2 : tensor<2xf32>
}
"""
X = np.float32([1, 2, 3])


@pytest.fixture(scope="module")
def programs():
    return both(opdialect.parse(PROGRAM))


@contextmanager
def registered(operator, kernel, device="CPU"):
    register_kernel(operator, kernel, device)
    try:
        yield
    finally:
        register_kernel(operator, None, device)


@pytest.mark.parametrize(
    ("name", "array", "words"),
    [("quotient", np.int32([1, 0]), "divmod: integer division"), ("huge", X, "zeros: the call is")],
)
def test_a_kernels_error_has_its_operator_and_its_place(programs, name, array, words):
    specialized, plain = (outcome(program, name, array) for program in programs)
    message, place = specialized[0]
    assert specialized == plain and message.startswith(words) and place is not None


def test_a_type_is_not_trusted_before_its_check(programs):
    specialized, plain = (outcome(program, "checked_late", X) for program in programs)
    assert specialized == plain and "do not broadcast" in specialized[0][0]


def test_a_kernel_that_comes_later_is_used_and_checked(programs):
    f = programs[0]["f"]
    assert f(X) == -12
    with registered("ms.mul", lambda input, other: input + other):
        assert f(X) == 0
    refused = pytest.raises(KernelResultError, match=r"the kernel gives float32\[2\]")
    with registered("ms.neg", lambda input: input[1:]), refused:
        f(X)
    assert f(X) == -12


def test_a_kernel_that_comes_during_a_run_is_used(programs):
    def neg(input):
        register_kernel("ms.mul", lambda input, other: input + other)
        return -input

    with registered("ms.mul", None), registered("ms.neg", np.negative):
        assert programs[0]["f"](X) == -12
        register_kernel("ms.neg", neg)
        assert programs[0]["f"](X) == 0


def test_a_kernel_may_give_another_byte_order(programs):
    with registered("ms.neg", lambda input: (-input).astype(">f4")):
        assert outcome(programs[0], "copy", X) == outcome(programs[1], "copy", X)


def test_gradients_and_pickles_work(programs):
    (gradient,) = opdialect.grad(programs[0]["f"])(X)
    assert gradient.tolist() == [-2, -2, -2]
    assert pickle.loads(pickle.dumps(programs[0]))["f"](X) == -12


def test_a_written_module_skips_its_stubs_on_the_cpu_only():
    module = {}
    exec(opdialect.emit(opdialect.parse(PROGRAM), "python"), module)
    assert module["f"](X) == -12 and not module["_sum_ext_entry"].passed
    module["dispatcher"].select("Simulator")
    with pytest.raises(OperatorError, match="neg: no kernel for device 'Simulator'"):
        module["f"](X)
    with registered("ms.neg", np.copy, "Simulator"), registered("ms.clone", np.copy, "Simulator"):
        assert module["copy"](X).tolist() == [1, 2, 3]


def test_an_edited_stub_keeps_its_calls():
    module = opdialect.parse(PROGRAM)
    opdialect.run_passes(module, "lower-pyboost")
    edited = opdialect.parse(str(module).replace("dtypes = [", "ranks = [2], dtypes = ["))
    with pytest.raises(OperatorError, match="neg: 'input' must have"):
        opdialect.Program(edited)["f"](X)
