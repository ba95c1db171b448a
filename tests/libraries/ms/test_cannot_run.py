"""The operators that have a shape rule, but neither a kernel nor a body."""

import numpy as np
import pytest

import opdialect
from opdialect import DiagnosticError, OperatorError, Tensor, TensorSpec
from opdialect.cli.main import main
from opdialect.model.built_in import built_in_kernel

ms = opdialect.load("ms")
ops = ms.stubs()
op = ms.operators

X = np.ones((2, 3), "float32")
REASON = "it is a collective, which needs several processes"


def gather(x):
    gathered, _ = ops.inner_comm_all_gather(x, 4, "world")
    return gathered


def test_just_those_without_a_kernel_or_a_body_give_a_reason():
    for name, operator in ms.items():
        runs = operator.schema.is_composite or built_in_kernel(f"ms.{name}") is not None
        assert runs == (operator.schema.why_no_kernel is None), name


def test_a_call_says_why_unless_it_is_invalid():
    with pytest.raises(OperatorError, match=f"inner_comm_all_gather: {REASON}, so it has no NumPy"):
        gather(X)
    with pytest.raises(OperatorError, match="silent_check_v2: MindSpore leaves its formula"):
        ops.silent_check_v2(X[0, :1], X.copy(), X[0].copy(), np.zeros(1, "int64"))
    with pytest.raises(OperatorError, match="4 processes cannot share 2 rows"):
        ops.inner_comm_reduce_scatter(X, 4, "sum", "world")


def test_a_program_has_its_shapes_and_says_why_it_does_not_run():
    module = opdialect.trace(gather, TensorSpec(("n", 3), "float32"))
    assert TensorSpec.of(module.function.function_type.outputs.data[0]).shape == ("4*n", 3)
    with pytest.raises(OperatorError, match=REASON):
        opdialect.Program(module)["gather"](X)
    with pytest.raises(DiagnosticError, match=REASON):
        opdialect.run_passes(module, "lower-linalg")
    with pytest.raises(DiagnosticError, match="it has no gradient rule"):
        opdialect.run_passes(module, "differentiate")


def test_calls_stay_though_nothing_uses_their_results():
    def exchange(x):
        for _ in range(2):
            ops.dist_comm_barrier("world")
            ops.functional.all_gather_matmul(x, x, "world", 2, trans_x2=True)
        return x

    module = opdialect.trace(exchange, X)
    opdialect.run_passes(module, "cse,dce")
    used = [each.name for each in module.function.walk() if each.name.startswith("ms.")]
    assert used == ["ms.dist_comm_barrier", "ms.all_gather_matmul"] * 2


def test_check_says_that_it_had_only_the_rule(capsys):
    only = ["--only", "inner_comm_all_gather,neg", "--calls", "10", "--jobs", "0"]
    assert main(["check", "ms", *only]) == 0
    summary, findings = capsys.readouterr()
    assert "2 of 2 operators passed, 1 of them by the shape rule alone" in summary
    assert f"warning: inner_comm_all_gather: {REASON}, so only its shape rule" in findings


def test_check_still_fails_an_operator_of_ones_own_that_never_ran():
    my = opdialect.Dialect("my")

    @my.operator(collective=True)
    def inner_comm_all_reduce(x: Tensor) -> Tensor:
        return x

    @my.composite
    def total(x: Tensor) -> Tensor:
        return op.inner_comm_all_reduce(x, "sum", "world")

    for outcome in opdialect.Checker(my, calls=5, jobs=0):
        assert [finding.kind for finding in outcome.errors] == ["coverage"]

    inner_comm_all_reduce.kernel(lambda x: (x.copy(), None))
    (outcome,) = opdialect.check(inner_comm_all_reduce, calls=5, jobs=0)
    assert outcome.valid == 5
