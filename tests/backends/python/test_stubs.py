import inspect
import itertools
import random
from typing import Annotated, Literal

import ml_dtypes
import numpy as np
import pytest

import opdialect
from opdialect import Constraint, Dialect, Number, OperatorError, Tensor, require
from opdialect.runtime import register_kernel

ms = opdialect.load("ms")
ops = ms.stubs()


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (ones(2, dtype="int8"), ones(2, dtype="uint8"), "int16"),
        (ones(2, dtype="int64"), ones(2, dtype="float16"), "float16"),
        (ones(2, dtype="float16"), ones(2, dtype=ml_dtypes.bfloat16), "float32"),
        (ones(2, dtype="float16"), ones(dtype="float64"), "float64"),
        (ones(2, dtype=ml_dtypes.bfloat16), 1.0, "bfloat16"),
        (ones(2, dtype="float16"), np.float64(1), "float16"),
        (ones(2, dtype="int32"), 1.0, "float32"),
        (ones(2, dtype="int8"), np.int64(1), "int8"),
        (ones(2, dtype="bool"), 1, "int64"),
        (ones(2, dtype=">f4"), ones(2, dtype=">f4"), "float32"),
        (1, 1.0, "float32"),
    ],
)
def test_promotion(left, right, expected):
    for pair in ((left, right), (right, left)) * 2:
        total = ops.add(*pair)
        assert type(total) is np.ndarray and total.dtype == np.dtype(expected)
        assert (total == 2).all()


def test_an_int_that_does_not_fit_wraps_round():
    assert ops.add(np.array([5], "uint8"), -1).tolist() == [4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.add(ones(2), ones(3)), r"add: shapes .* \(from 'input', 'other'\)"),
        (lambda: ops.add(ones(2), [1, 2]), "add: 'other' must be a tensor or a number"),
        (lambda: ops.muls(ones(2), 2**70), "muls: 'other' must be between"),
        (lambda: ops.add(ones(2, dtype="O"), ones(2, dtype="O")), "'input' has the unsupported"),
        (lambda: ops.add(ones(2, dtype="uint32"), ones(2)), "'input' and 'other' cannot meet"),
        (lambda: ops.sum_ext(ones(2), dtype="flaot32"), "did you mean 'float32'"),
        (lambda: ops.neg(np.ma.array([1], mask=[1])), "'input' is a masked array"),
        (lambda: ops.concat(ones(2, 2)), "concat: 'tensors' must be a list of tensors"),
        (lambda: ops.inplace_relu(np.broadcast_to(ones(), 3)), "'input' .* is read-only"),
        (lambda: ops.inplace_relu(np.float32(1)), "'input' must be an array"),
    ],
)
def test_refusals_name_the_operator_and_the_argument(call, message):
    with pytest.raises(OperatorError, match=message):
        call()


def test_a_remembered_call_does_not_cover_its_look_alikes():
    x = ones(2, 2, dtype="int32")
    ops.sum_ext(x, (1,)), ops.concat((x, x), 1), ops.add_ext(x, x, 1)
    for call in (
        lambda: ops.sum_ext(x, (True,)),
        lambda: ops.sum_ext(x, (1.0,)),
        lambda: ops.sum_ext(x, (1,), 0),
        lambda: ops.concat((x, x), True),
        lambda: ops.concat((x, x.tolist()), 1),
        lambda: ops.add_ext(x, x, 1.0),
    ):
        with pytest.raises(OperatorError):
            call()


@pytest.mark.parametrize(
    "name", ["add_ext", "inplace_add_ext", "matmul_ext", "sum_ext", "reshape", "concat", "split"]
)
def test_stubs_refuse_and_return_what_inference_does(name):
    draw, operator, verdicts = random.Random(name), ms[name], set()
    shapes = [(), (2,), (1, 2), (2, 2), (0, 2)]
    dtypes = ["float32", "float32", "int32", "bool"]
    arrays = [np.ones(*each) for each in itertools.product(shapes, dtypes)]
    numbers = [0, 1, 2, -1, -3, 1.0, True, np.int64(1)]

    def value(argument):
        if argument.kind == "dtype":
            return draw.choice([None, "int64", np.float32, "x"])
        if argument.kind == "bool":
            return draw.choice([True, False, False, 1])
        choices = arrays if argument.is_operand else numbers
        many = draw.choice([tuple, list])(draw.choices(choices, k=draw.randrange(3)))
        return many if draw.random() < (0.9 if argument.depth else 0.02) else draw.choice(choices)

    def outcome(function, arguments):
        try:
            results = function(*arguments)
        except OperatorError:
            return None
        return [(each.shape, str(each.dtype)) for each in opdialect.flatten(results)]

    for _ in range(400):
        arguments = [*map(value, operator.arguments)]
        expected = outcome(operator.infer, arguments)
        assert outcome(ops[name], arguments) == outcome(ops[name], arguments) == expected, arguments
        verdicts.add(expected is None)
    assert verdicts == {True, False}


def test_writes_reach_the_callers_array():
    base = np.zeros((2, 4), "float32")
    strided = base[:, ::-2]
    assert ops.inplace_add_ext(strided, ones(2)) is strided
    assert base.tolist() == [[0, 1, 0, 1]] * 2


def test_wrappers_have_their_own_namespace():
    assert ops.functional.add(ones(1), ones(1), alpha=2).tolist() == [3]
    assert ops.functional.add is not ops.add
    with pytest.raises(AttributeError, match="did you mean 'concat'"):
        _ = ops.conact


def doubling():
    my = Dialect("twins")

    @my.operator
    def double(x: Tensor) -> Tensor:
        return Tensor(x.shape, x.dtype)

    return double


def test_kernels_belong_to_their_library_and_can_be_replaced():
    first, second = doubling(), doubling()
    stub = first.library.stubs().double
    first.kernel(lambda x: x * np.float32(2))
    assert type(stub(ones())) is np.ndarray and stub(ones()) == 2
    with pytest.raises(OperatorError, match=r"double: no kernel .*'twins\.double'"):
        second(ones())
    first.kernel(lambda x: x * np.float32(3))
    assert stub(ones()) == 3
    first.kernel(lambda x: None)
    with pytest.raises(OperatorError, match="double: the kernel must return an array"):
        stub(ones())


def test_kernels_are_by_device():
    double = doubling()
    double.kernel(lambda x: x * np.float32(5), device="Simulator")
    assert double.library.stubs().on_device("Simulator").double(ones()) == 5
    with pytest.raises(OperatorError, match="no kernel for device 'CPU'"):
        double(ones())


def test_a_built_in_kernel_can_be_replaced_and_brought_back():
    assert ops.neg(ones()) == -1
    register_kernel("ms.neg", lambda x: x * np.float32(7))
    try:
        assert ops.neg(ones()) == 7
    finally:
        register_kernel("ms.neg", None)
    assert ops.neg(ones()) == -1


def test_a_rule_attached_later_is_applied():
    double = doubling()
    double.kernel(lambda x: x * 2)
    assert double.library.stubs().double(ones(2)).shape == (2,)

    @double.rule
    def _(x):
        require(x.ndim == 0, "'x' must be a scalar")
        return Tensor((), x.dtype)

    with pytest.raises(OperatorError, match="must be a scalar"):
        double.library.stubs().double(ones(2))


def test_every_step_reaches_the_kernel():
    my = Dialect("steps")

    @my.operator(dtype_groups=[("x", "extras", "scale")], inplace="total")
    def gather(
        total: Tensor,
        x: Annotated[Tensor, Constraint(ranks=(1,))],
        extras: tuple[Tensor, ...],
        scale: Number = 1,
        window: Annotated[tuple[int, ...], Constraint(handler="to_pair", minimum=1)] = 1,
        mode: Literal["sum", "mean"] = "sum",
    ) -> Tensor:
        return Tensor(total.shape, total.dtype)

    seen = []
    gather.kernel(lambda total, *others: seen.extend(others) or total + 1)
    total, x = ones(2), ones(2, dtype="int8")
    assert gather(total, x, [ones(dtype="int32")], 0.5, 3) is total and total.tolist() == [2, 2]
    assert [seen[0].dtype, seen[1][0].dtype, *seen[2:]] == ["f4", "f4", 0.5, (3, 3), "sum"]
    for keywords, message in [
        ({"window": 0}, "'window' must be at least 1"),
        ({"mode": "max"}, "'mode' must be one of"),
        ({"x": ones(1, 1)}, "'x' must have rank 1"),
    ]:
        with pytest.raises(OperatorError, match=message):
            gather(**{"total": total, "x": x, "extras": ()} | keywords)
    assert "def gather(" in inspect.getsource(my.stubs().gather)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("zeros", [(2**40, 2**40)]),
        ("zeros", [(2**20, 2**20, 2**18)]),
        ("ones", [(1,) * 70]),
        ("reshape", [ones(6), (1,) * 70 + (6,)]),
        ("broadcast_to", [ones(3), (2**31, 2**31, 3)]),
        ("arange", [0, 2**60, 1]),
        ("arange", [0, 2**63 - 1, 1]),
        ("lin_space_ext", [0, 1, 2**63 - 1]),
        ("adaptive_avg_pool1d", [ones(1, 3), 2**63 - 1]),
    ],
)
def test_a_result_that_numpy_cannot_hold_is_refused(name, arguments):
    with pytest.raises(OperatorError, match=f"^{name}: the call is too large"):
        ops[name](*arguments)


def test_a_mistake_in_a_kernel_reaches_the_caller_as_it_is():
    @Dialect("faulty").operator
    def same(x: Tensor) -> Tensor: ...

    same.kernel(lambda x: x[9])
    with pytest.raises(IndexError):
        same(ones(2))


def test_a_read_only_array_is_refused_only_by_a_call_that_would_write_it():
    table, rows, mean = np.broadcast_to(ones(), (2, 3)), np.array([1]), np.zeros(3, "float32")
    frozen = table[0]
    assert ops.embedding(rows, table).tolist() == [[1, 1, 1]]
    normal, *_ = ops.batch_norm_ext(table, frozen, frozen, frozen, frozen, False, 0.1, 1e-5)
    assert (normal == 1).all()
    with pytest.raises(OperatorError, match=r"embedding: 'weight' .* read-only"):
        ops.embedding(rows, table, max_norm=1.0)
    with pytest.raises(OperatorError, match=r"'runnning_var' .* read-only"):
        ops.batch_norm_ext(table, frozen, frozen, mean, frozen, True, 0.1, 1e-5)
    assert not mean.any()
    with pytest.raises(OperatorError, match="native byte order"):
        ops.embedding(rows, ones(2, 3, dtype=">f4"), max_norm=1.0)


def test_a_kernel_may_repeat_the_star_of_its_definition():
    @Dialect("starred").operator
    def shift(x: Tensor, by: int = 1, *, times: int) -> Tensor: ...

    shift.kernel(lambda x, *, times, by: x * times + by)
    assert shift(ones(1), times=3).tolist() == [4]
