"""What `--fuse` finds and what it leaves. Either way the program must give the same bits."""

import math
from typing import Annotated, Literal

import numpy as np
import pytest

import opdialect
from opdialect import Constraint, DType, FloatTensor, Tensor, TensorOrNumber, TensorSpec, require
from opdialect.diagnostics import Report

ms = opdialect.load("ms").operators
ops = opdialect.load("ms").stubs()
my = opdialect.Dialect("fusing")
X, Y, Z = np.random.default_rng(0).normal(size=(3, 4, 6)).astype(np.float32)
NAMED, UNNAMED = TensorSpec(("n", "m"), "float32"), TensorSpec((None, None), "float32")


def fused(composites, function, *arguments, specs=None, before=""):
    """The operations that are left, without constants and shapes, and the remarks as one text."""
    context, report = opdialect.new_context(), Report()
    context.load_dialect(my.dialect)
    module = opdialect.trace(function, *(specs or arguments), name="f")
    if before:
        opdialect.run_passes(module, before, context)
    original = opdialect.Program(module, context)["f"]
    pipeline = f"fuse{{only={composites} explain=true}}"
    opdialect.run_passes(module, pipeline, context, verify_each=True, report=report)
    outcomes = []
    for run in original, opdialect.Program(module, context)["f"]:
        copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
        outcomes.append(opdialect.flatten([run(*copies), copies]))
    for expected, found in zip(*outcomes, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    left = [op for op in module.function.walk() if op.dialect_name() in ("ms", "fusing")]
    return left, "\n".join(each.message for each in report.diagnostics)


def only_call(composite, function, *arguments, **options):
    left, remarks = fused(composite, function, *arguments, **options)
    assert [op.name for op in left] == [f"fusing.{composite}"], remarks
    return left[0]


def names_left(composites, function, *arguments, **options):
    left, _ = fused(composites, function, *arguments, **options)
    return [op.name.partition(".")[2] for op in left]


def reason(composite, function, *arguments, **options):
    left, remarks = fused(composite, function, *arguments, **options)
    assert all(op.dialect_name() == "ms" for op in left)
    return remarks


@my.composite
def scaled_sum(x: FloatTensor, y: FloatTensor, scale: float = 1.0) -> Tensor:
    return ms.relu(x * scale + y)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: ops.relu(x * 0.5 + y),
        lambda x, y: ops.relu(y + 0.5 * x),
        lambda x, y: ops.relu(ops.add_ext(y, ops.muls(x, 0.5))),
        lambda x, y: ops.relu(x * np.array(0.5, np.float32) + y),
    ],
)
def test_orders_and_spellings(function):
    assert only_call("scaled_sum", function, X, Y).scale == 0.5


@my.composite
def by_product(x: Tensor) -> Tensor:
    return ms.tanh(x * x)


@my.composite
def by_power(x: Tensor) -> Tensor:
    return ms.tanh(x**2)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("composite", ["by_product", "by_power"])
def test_spellings_of_a_square(composite, dtype):
    x = np.random.default_rng(0).normal(size=1000).astype(dtype)
    for square in (lambda x: x * x), (lambda x: x**2), ops.square, lambda x: ops.pow(x, 2):
        only_call(composite, lambda x, square=square: np.tanh(square(x)), x)
    assert names_left(composite, lambda x: np.tanh(x**3), x) == ["pow", "tanh"]


def test_a_rounded_constant_is_bound_as_the_program_has_it():
    call = only_call("scaled_sum", lambda x, y: ops.relu(x * 0.1 + y), X, Y)
    assert call.scale == float(np.float32(0.1))


@pytest.mark.parametrize("multiply", [ops.mul, lambda x, scale: x * scale])
def test_a_computed_scalar_is_bound(multiply):
    def f(x, y, scale):
        return ops.relu(multiply(x, scale) + y)

    call = only_call("scaled_sum", f, X, Y, 0.3, specs=(X, Y, float))
    assert call.scale.name_hint == "scale"


def test_a_constant_that_promotes_is_no_number():
    wide = np.array(0.5, np.float64)
    remarks = reason("scaled_sum", lambda x, y: ops.relu(ops.mul(x, wide) + y), X, Y.astype(float))
    assert "is 0.5 as float64, where the body has 0.5" in remarks


def test_the_composites_own_constraints():
    ints = np.arange(6)
    assert "would refuse" in reason("scaled_sum", lambda x, y: ops.relu(x * 2 + y), ints, ints)


@my.composite
def twice_scaled(x: Tensor, scale: float) -> Tensor:
    return ms.tanh(x * scale) * scale


def test_an_argument_has_one_value():
    assert only_call("twice_scaled", lambda x: np.tanh(x * 2) * 2, X).scale == 2.0
    assert "where the body has" in reason("twice_scaled", lambda x: np.tanh(x * 2) * 3, X)
    assert "where the body has" in reason("twice_scaled", lambda x: np.tanh(x * 0.0) * -0.0, X)


def test_an_int_is_no_float_where_it_keeps_a_dtype():
    @my.composite
    def halved_sum(x: Tensor, scale: float) -> Tensor:
        return x * scale + x

    assert "where the body gives" in reason("halved_sum", lambda x: x * 2 + x, np.arange(3))


@my.composite
def blend(x: Tensor, y: Tensor, alpha: float) -> Tensor:
    return x * alpha + y * (1 - alpha)


@my.composite
def damped(x: Tensor, rate: float) -> Tensor:
    return ms.tanh(x * (1 - rate))


def test_numbers_that_the_body_computes():
    assert only_call("blend", lambda x, y: 0.9 * y + 0.1 * x, X, Y).alpha in (
        0.1,
        0.9,
        0.8999999761581421,
    )
    assert only_call("damped", lambda x: np.tanh(x * 0.75), X).rate == 0.25
    assert reason("blend", lambda x, y: 0.5 * y + 0.25 * x, X, Y)


@my.composite
def above(x: Tensor) -> Tensor:
    return ms.logical_not(x > 0.1)


def test_a_comparison_tells_a_number_from_its_rounding():
    x = np.float32([0.1, 0.2])
    only_call("above", lambda x: ops.logical_not(ops.greater(x, 0.1)), x)
    assert reason("above", lambda x: ops.logical_not(x > 0.1), x)


@my.composite
def shifted(x: Tensor, by: TensorOrNumber) -> Tensor:
    return ms.tanh(x * by)


@pytest.mark.parametrize("product", [lambda x: ops.muls(x, 2), lambda x: x * 0.1, lambda x: x * x])
def test_a_tensor_argument_that_takes_numbers(product):
    only_call("shifted", lambda x: np.tanh(product(x)), X)


@my.composite
def centred(x: Tensor, axis: int = -1) -> Tensor:
    return ms.softmax(x - x.mean(axis, keepdims=True), axis)


def test_axes_count_from_either_end():
    only_call("centred", lambda x: ops.softmax(x - x.mean(1, keepdims=True), -1), X)
    assert (
        only_call("centred", lambda x: ops.softmax(x - x.mean(0, keepdims=True), -2), X).axis % 2
        == 0
    )
    assert reason("centred", lambda x: ops.softmax(x - x.mean(0, keepdims=True), 1), X)


def test_a_new_axis_counts_in_the_result():
    @my.composite
    def paired(x: Tensor, y: Tensor) -> Tensor:
        return ms.relu(ms.stack_ext((x, y), -1))

    square = X[:2, :2]
    only_call("paired", lambda x, y: ops.relu(ops.stack_ext((x, y), 2)), square, -square)
    assert reason("paired", lambda x, y: ops.relu(ops.stack_ext((x, y), 1)), square, -square)


@my.composite
def scores(query: Tensor, key: Tensor) -> Tensor:
    return query @ key.swapaxes(-1, -2) / math.sqrt(query.shape[-1])


@pytest.mark.parametrize("spec", [X, NAMED, UNNAMED], ids=["static", "named", "unnamed"])
def test_a_number_computed_from_sizes(spec):
    only_call("scores", lambda q, k: q @ k.T / q.shape[1] ** 0.5, X, Y, specs=(spec, spec))
    assert reason("scores", lambda q, k: q @ k.T / q.shape[0] ** 0.5, X, Y, specs=(spec, spec))


@my.composite
def heads(x: Tensor, count: int) -> Tensor:
    return ms.relu(x.reshape(x.shape[0], count, x.shape[1] // count))


@pytest.mark.parametrize("rows", [4, "n", None])
def test_a_shape_computed_from_sizes(rows):
    specs = [TensorSpec((rows, 6), "float32")]
    for shape in (lambda x: (x.shape[0], 2, 3)), (lambda x: (-1, 2, 3)):
        call = only_call(
            "heads", lambda x, shape=shape: ops.relu(x.reshape(shape(x))), X, specs=specs
        )
        assert call.count == 2
    assert reason("heads", lambda x: ops.relu(x.reshape(2, x.shape[0], 3)), X, specs=specs)


def test_minus_one_is_not_put_where_an_empty_tensor_would_fail():
    @my.composite
    def rows(x: Tensor) -> Tensor:
        return ms.relu(x.reshape(x.shape[0], -1))

    def f(x):
        return ops.relu(x.reshape(x.shape[0], 6))

    only_call("rows", f, X.reshape(4, 2, 3))
    assert reason("rows", f, np.ones((0, 2, 3)), specs=[TensorSpec(("n", 2, 3), "float64")])


@my.composite
def dense(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: Literal["relu", "tanh"] = "relu",
    negate: bool = False,
) -> Tensor:
    y = x @ weight
    if bias is not None:
        y = y + bias
    y = ms.relu(y) if activation == "relu" else ms.tanh(y)
    return -y if negate else y


def test_branches_on_optional_arguments_and_flags():
    call = only_call("dense", lambda x, w: ops.relu(x @ w), X, Y.T)
    assert (call.bias, call.activation, call.negate) == (None, "relu", False)
    call = only_call("dense", lambda x, w, b: -np.tanh(b + x @ w), X, Y.T, Z[:, 0])
    assert (call.bias.name_hint, call.activation, call.negate) == ("b", "tanh", True)


def test_a_dtype_argument():
    @my.composite
    def narrowed(x: Tensor, dtype: DType) -> Tensor:
        return ms.tanh(x).astype(dtype)

    assert only_call("narrowed", lambda x: np.tanh(x).astype("float16"), X).dtype == "float16"


def test_a_loop():
    @my.composite
    def iterated(x: Tensor, turns: int = 3) -> Tensor:
        for _ in range(turns):
            x = ms.tanh(x)
        return x

    only_call("iterated", lambda x: np.tanh(np.tanh(np.tanh(x))), X)


@my.composite
def gated(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return scaled_sum(x, y, 2.0) * z


def test_a_body_that_calls_a_composite():
    only_call("gated", lambda x, y, z: z * scaled_sum(x, y, 2.0), X, Y, Z)
    only_call("gated", lambda x, y, z: z * ops.relu(2 * x + y), X, Y, Z)


def test_the_larger_body_wins():
    def f(x, y, z):
        return z * ops.relu(2 * x + y), z * ops.relu(3 * x + y)

    for order in "scaled_sum,gated", "gated,scaled_sum":
        assert names_left(order, f, X, Y, Z) == ["gated", "scaled_sum", "mul"]


def test_matches_that_overlap_and_feed_each_other():
    @my.composite
    def sum_of_three(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        return x + y + z

    left = names_left("sum_of_three", lambda x, y: x + y + x + y + x + y, X, Y)
    assert left == ["sum_of_three", "sum_of_three", "add"]


@my.composite
def add_norm(x: Tensor, residual: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return ms.tanh(total) * gamma, total


@my.composite
def butterfly(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return ms.tanh(x + y), ms.tanh(x - y)


def test_several_results():
    def early_user(x, y, z):
        total = x + y
        return -total, np.tanh(total) * z

    def late_argument(x, y, z):
        total = x + y
        return np.tanh(total) * -total

    assert names_left("add_norm", early_user, X, Y, Z) == ["add_norm", "neg"]
    assert "before all the arguments" in reason("add_norm", late_argument, X, Y, Z)
    only_call("butterfly", lambda x, y: (np.tanh(y - x), np.tanh(x + y)), X, Y)
    assert "other results" in reason("butterfly", lambda x, y: np.tanh(x + y), X, Y)


def test_lists_of_tensors():
    @my.composite
    def rotated(x: Tensor) -> Tensor:
        first, second = ms.split(x, -1, 2)
        return ms.concat((-second, first), -1)

    @my.composite
    def pieces(parts: list[Tensor], count: int) -> list[Tensor]:
        return ms.split(ms.concat(parts, 0), 1, count)

    def rotate(x, order):
        halves = ops.split(x, 1, 2)
        return ops.concat((-halves[order[0]], halves[order[1]]), 1)

    only_call("rotated", lambda x: rotate(x, (1, 0)), X)
    assert reason("rotated", lambda x: rotate(x, (0, 1)), X)
    only_call("pieces", lambda x, y: ops.split(ops.concat((x, y, x)), 1, 3), X, Y)


def test_an_inner_value_with_another_user():
    def f(x, y):
        total = x * 2 + y
        return ops.relu(total), total

    assert "is also used by 'func.return'" in reason("scaled_sum", f, X, Y)


def test_a_mask_that_layers_share_stays_until_the_last():
    @my.composite
    def masked(x: Tensor) -> Tensor:
        return ms.tanh(x + ms.triu(ms.ones(x.shape, "float32"), 1))

    def f(x):
        mask = ops.triu(ops.ones(x.shape, "float32"), 1)
        return np.tanh(np.tanh(x + mask) + mask)

    assert names_left("masked", f, X, specs=[NAMED]) == ["masked", "masked"]


def test_writes_between_the_operations():
    def f(x, y, z, target):
        product = x * 2
        ops.inplace_copy({"x": x, "view": x[0], "other": ops.clone(y)}[target], z[0])
        return ops.relu(product + y)

    for target in "x", "view":
        remarks = reason("scaled_sum", lambda *xs, t=target: f(*xs, t), X, Y, Z)
        assert "'ms.inplace_copy' may write" in remarks
    assert "scaled_sum" in names_left("scaled_sum", lambda *xs: f(*xs, "other"), X, Y, Z)


def test_writes_before_and_after():
    def f(x, y):
        ops.inplace_relu(x)
        result = ops.relu(x * 2 + y)
        ops.inplace_copy(x, y)
        ops.inplace_add_ext(result, y)
        return result

    assert "scaled_sum" in names_left("scaled_sum", f, X, Y)


def test_an_in_place_composite_needs_its_write():
    @my.composite(inplace="total")
    def accumulate(total: Tensor, x: Tensor) -> Tensor:
        return total + x * x

    only_call("accumulate", lambda t, x: ops.inplace_copy(t, t + x * x), X, Y)
    only_call("accumulate", lambda t, x: accumulate(t, x), X, Y, before="decompose")
    assert reason("accumulate", lambda t, x: t + x * x, X, Y) == ""
    assert "elsewhere" in reason("accumulate", lambda t, x: ops.inplace_copy(x, t + x * x), X, Y)


def test_a_view_is_not_turned_into_a_copy_where_that_shows():
    @my.composite
    def column(x: Tensor) -> Tensor:
        return x.swapaxes(0, 1)[0]

    def f(x):
        ops.inplace_relu(x.swapaxes(0, 1)[0])

    only_call("column", lambda x: x.swapaxes(0, 1)[0], X)
    assert "would be a copy" in reason("column", f, X)


@my.composite
def checked(x: Tensor, y: Tensor) -> Tensor:
    require(x.shape[0] > 1, "it needs two rows")
    return ms.tanh(x @ y)


@my.composite
def matrices(x: Annotated[Tensor, Constraint(ranks=(2,))], y: Tensor) -> Tensor:
    return ms.tanh(x @ y)


@matrices.rule
def _(x: Tensor, y: Tensor) -> Tensor:
    require(x.shape[1] == y.shape[0], "the inner sizes differ")
    return Tensor((x.shape[0], y.shape[1]), x.dtype)


def test_no_check_is_added_that_a_run_could_fail():
    def f(x, y):
        return np.tanh(x @ y)

    specs = (NAMED, TensorSpec(("k", 4), "float32"))
    only_call("checked", f, X, Y.T)
    assert "it needs two rows" in reason("checked", f, X[:1], Y.T)
    assert "it needs two rows" in reason("checked", f, X[:1], Y.T, specs=specs)
    only_call("matrices", f, X, Y.T, specs=specs)  # The product makes the same check.
    assert reason("matrices", f, X, Y.T, specs=(TensorSpec(None, "float32"), Y.T))


def test_a_value_that_only_one_side_repeats():
    @my.composite
    def squared_sum(x: Tensor, y: Tensor) -> Tensor:
        return (x + y) * (x + y)

    def once(x, y):
        total = x + y
        return total * total

    only_call("squared_sum", once, X, Y)
    only_call("squared_sum", lambda x, y: (x + y) * (y + x), X, Y)


@pytest.mark.parametrize("spec", [X, NAMED, UNNAMED], ids=["static", "named", "unnamed"])
@pytest.mark.parametrize("name", ["scaled_sum", "scores", "butterfly"])
def test_it_undoes_decompose(name, spec):
    only_call(name, lambda x, y: my[name](x, y), X, Y, specs=(spec, spec), before="decompose")
