"""What a user's kernel must take and give, and which kernel a program runs."""

import functools

import numpy as np
import pytest

import opdialect
from opdialect import Dialect, FloatTensor, Program, Tensor, TensorOrNumber, data_dependent, trace
from opdialect.diagnostics import Report
from opdialect.runtime import register_kernel
from opdialect.runtime.dispatch import KernelResultError, KernelSignatureError

ops = opdialect.load("ms").stubs()
X = np.ones(2, "float32")


def affine(x: Tensor, gain: float, from_: float) -> Tensor:
    return x


def written(library):
    namespace = {}
    exec(opdialect.emit(library.module(), "python"), namespace)
    return namespace


def passes_on(function):
    return functools.wraps(function)(lambda *values, **keywords: function(*values, **keywords))


class Affine:
    def __call__(self, from_, x, gain):
        return x * gain + from_


@pytest.mark.parametrize(
    "kernel",
    [
        lambda a, b, c: a * b + c,
        lambda from_, gain, x, /: x * gain + from_,
        lambda a, from_, gain: a * gain + from_,
        lambda x, _from, gain_: x * gain_ + _from,
        lambda *, from_, x, gain: x * gain + from_,
        lambda x, from_, gain, extra=0: x * gain + from_ + extra,
        lambda x, extra=0, from_=None, gain=None: x * gain + from_ + extra,
        lambda x, *rest: x * rest[0] + rest[1],
        lambda gain, **rest: rest["x"] * gain + rest["from_"],
        functools.partial(lambda zero, from_, gain, x: x * gain + from_ + zero, 0),
        passes_on(lambda gain, x, from_: x * gain + from_),
        Affine(),
    ],
)
def test_the_operators_own_names_bind_by_name(kernel):
    operator = Dialect("binding").operator(affine)
    operator.kernel(kernel)
    assert operator(X, 2, 10).tolist() == [12, 12]
    assert written(operator.library)["affine"](X, 2, 10).tolist() == [12, 12]


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (lambda x, gain: x, "no parameter for 'from_'"),
        (lambda x, gain, from_, more: x, "'more' gets nothing"),
        (lambda x, gain, from_, *, mode: x, "'mode' gets nothing"),
        (lambda gain, a, b: a, "no parameter for 'x', and 'gain' stands at its position"),
        (np.add, "the ufunc 'add' takes 2 inputs"),
    ],
)
def test_a_kernel_that_cannot_take_the_arguments_is_refused_at_once(kernel, cause):
    library = Dialect("refusing")
    operator = library.operator(affine)
    for attach in (
        operator.kernel,
        functools.partial(library.stubs().set_kernel, "affine"),
        functools.partial(register_kernel, "refusing.affine"),
    ):
        with pytest.raises(KernelSignatureError, match=cause):
            attach(kernel)


def test_a_kernel_that_is_registered_early_is_checked_at_the_call():
    register_kernel("early.affine", lambda x: x)
    module = written(Dialect("early").operator(affine).library)
    with pytest.raises(
        KernelSignatureError, match="affine: the kernel has no parameter for 'gain'"
    ):
        module["affine"](X, 1, 1)
    with pytest.raises(KernelSignatureError):
        register_kernel("early.affine", lambda x, y: x)


def same(x: Tensor) -> Tensor:
    return x


def pieces(x: Tensor) -> tuple[list[Tensor], Tensor]:
    return [x for _ in range(x.size)], Tensor([data_dependent(), 1], "int64")


def unruled(x: Tensor) -> FloatTensor: ...


COLUMN = np.zeros((5, 1), "int64")


@pytest.mark.parametrize(
    ("function", "options", "kernel", "message"),
    [
        (
            same,
            {},
            lambda x: x[:1],
            r"gives float32\[1\] for 'output', but the rule gives float32\[2\]",
        ),
        (same, {}, lambda x: x.astype("float64"), r"gives float64\[2\]"),
        (same, {}, lambda x: (x, x), "must return an array, got tuple"),
        (same, {}, lambda x: np.ma.masked_array(x), "masked array"),
        (same, {"inplace": "x"}, lambda x: x[:1] * 3, r"overwrites is float32\[2\]"),
        (same, {"inplace": "x"}, lambda x: np.full(2, 3.0), r"gives float64\[2\]"),
        (pieces, {}, lambda x: ([x, x],), "a tuple of 2 results"),
        (pieces, {}, lambda x: ([x], COLUMN), r"gives \[float32\[2\]\] for 'output0'"),
        (pieces, {}, lambda x: ([x, x], COLUMN.T), r"the rule gives int64\[\?, 1\]"),
        (unruled, {}, lambda x: COLUMN, "allows only the dtype float16 or"),
    ],
)
def test_a_result_that_contradicts_the_definition_is_an_error(function, options, kernel, message):
    operator, x = Dialect("results").operator(function, **options), X.copy()
    operator.kernel(kernel)
    program = Program(trace(operator, x, name="f"))["f"]
    for call in (operator, written(operator.library)[operator.name], program):
        with pytest.raises(KernelResultError, match=message):
            call(x)
    assert x.tolist() == [1, 1]


def test_a_size_that_depends_on_the_data_is_free():
    operator = Dialect("results").operator(pieces)
    operator.kernel(lambda x: ([x] * x.size, COLUMN))
    assert [len(operator(np.ones(size))[0]) for size in (1, 2, 1)] == [1, 2, 1]


def test_a_replaced_built_in_kernel_is_checked_too():
    program = Program(trace(lambda x: ops.neg(x), X, name="f"))["f"]
    ops.set_kernel("neg", lambda input: input[:1])
    try:
        for call in (ops.neg, program):
            with pytest.raises(KernelResultError):
                call(X)
    finally:
        ops.set_kernel("neg", None)
    assert program(X).tolist() == [-1, -1]


def scaling(factor, dialect="owned", name="same"):
    operator = Dialect(dialect).operator(same, name=name)
    if factor:
        operator.kernel(lambda x: x * factor)
    return operator


@pytest.mark.parametrize("pipeline", [None, "cse,lower-pyboost"])
def test_a_program_keeps_the_kernels_of_its_library(pipeline):
    double = scaling(2)
    module = trace(double, X, name="f").clone()
    if pipeline:
        opdialect.run_passes(module, pipeline)
    scaling(50)
    program = Program(module)["f"]
    scaling(100)
    assert program(X)[0] == 2
    double.kernel(lambda x: x * 3)
    assert program(X)[0] == 3
    register_kernel("owned.same", lambda x: x * 4)
    try:
        assert program(X)[0] == 4
    finally:
        register_kernel("owned.same", None)
    with pytest.raises(opdialect.OperatorError, match="no kernel"):
        Program(trace(scaling(None), X, name="f"))["f"](X)


def test_code_that_found_a_kernel_by_name_keeps_to_its_library():
    double = scaling(2)
    program = Program(opdialect.parse(str(trace(double, X, name="f"))))["f"]
    stub = written(double.library)["same"]
    assert program(X)[0] == stub(X)[0] == 2
    scaling(100)
    assert program(X)[0] == stub(X)[0] == 2
    double.kernel(lambda x: x * 3)
    assert program(X)[0] == stub(X)[0] == 3


def test_a_result_that_has_passed_does_not_cover_another():
    operator, results = Dialect("results").operator(same), [X, X, X[:1], X.astype("int32")]
    operator.kernel(lambda x: results.pop(0))
    operator(X), operator(X)
    for _ in range(2):
        with pytest.raises(KernelResultError):
            operator(X)


def test_a_float_is_not_rounded_to_float32_beside_float64_tensors():
    my, x = Dialect("numbers"), np.float64([1700000001])

    @my.operator
    def shift(x: Tensor, by: TensorOrNumber) -> Tensor:
        return x

    @my.operator
    def shifted_pair(x: Tensor, by: TensorOrNumber) -> tuple[Tensor, Tensor]:
        return x, by

    shift.kernel(lambda x, by: x - by)
    shifted_pair.kernel(lambda x, by: (x - by, by))
    for call in (shift, written(my)["shift"]):
        assert call(x, 1700000001.0).tolist() == [0]
        assert call(X, 0.1).dtype == "float32"
    with pytest.raises(opdialect.OperatorError, match="float32 would round 'by'"):
        shifted_pair(x, 1700000001.0)


def test_a_program_keeps_the_kernels_of_its_source(tmp_path):
    source, text = tmp_path / "ops.py", tmp_path / "f.mlir"
    text.write_text("""func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = "read.same"(%x) : (tensor<2xf32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }""")
    definition = "from opdialect import *\nmy = Dialect('read')\n@my.operator\n"
    definition += "def same(x: Tensor) -> Tensor:\n    return x\n"
    programs = []
    for attachment in ("same.kernel(lambda x: x * 2)", "same.kernel(lambda x: x * 3)", ""):
        source.write_text(definition + attachment)
        programs.append(Program(opdialect.read(source, text))["f"])
    opdialect.load(source)["same"].kernel(lambda x: x * 4)
    assert [program(X)[0] for program in programs] == [2, 3, 4]


def test_a_library_of_ones_own_named_ms_leaves_the_built_in_one_alone():
    module = trace(lambda x: ops.neg(x), X, name="f")
    namespace = {}
    exec(opdialect.emit(module, "python"), namespace)
    own = scaling(5, "ms", "neg")
    for built_in in (ops.neg, Program(module)["f"], namespace["f"]):
        assert built_in(X)[0] == -1
    assert own(X)[0] == Program(trace(own, X, name="f"))["f"](X)[0] == 5


def test_a_gradient_never_takes_ones_own_ms_operator_for_the_built_in_one():
    own = scaling(5, "ms", "mul")

    @own.gradient
    def _(dout):
        return dout * 5

    def total(x):
        return ops.sum_ext(own(x))

    assert opdialect.grad(total)(X)[0].tolist() == [5, 5]
    program = Program(trace(total, X))["total"]
    assert program(X) == 10
    with pytest.raises(opdialect.OperatorError, match="has no gradient rule"):
        opdialect.grad(program)(X)
    report = Report()
    own.library.declarations(report)
    assert "calls the 'ms.mul' of another library" in report.diagnostics[0].message
