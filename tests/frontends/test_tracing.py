import threading

import ml_dtypes
import numpy as np
import pytest

import opdialect
from opdialect import Dialect, OperatorError, Program, Tensor, TensorSpec, trace

ops = opdialect.load("ms").stubs()
ROWS = TensorSpec(("n", 4), "float32")
X = np.arange(12, dtype="float32").reshape(3, 4)
ACCUMULATORS = """
!t = tensor<3x4xf32>
func.func @f(%x: !t) -> !t {
  %a = arith.constant dense<0.0> : !t
  %b = arith.constant dense<0.0> : !t
  %0 = "ms.inplace_add_ext"(%a, %x) : (!t, !t) -> !t
  %1 = "ms.inplace_sub_ext"(%b, %x) : (!t, !t) -> !t
  %2 = "ms.mul"(%0, %1) : (!t, !t) -> !t
  return %2 : !t
}
"""


def compiled(module):
    """Through text and the passes, so that all of them must accept what was traced."""
    context = opdialect.new_context()
    module = opdialect.parse(opdialect.emit(module, "mlir"), context)
    opdialect.run_passes(module, "infer-shapes,lower-pyboost", context, verify_each=True)
    (function,) = Program(module, context).values()
    return function


def assert_same(found, expected):
    for ours, theirs in zip(*map(opdialect.flatten, (found, expected)), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: (2 - x * x / 4 + np.ones(4, "float32")) @ np.eye(4, dtype="float32"),
        lambda x: np.ones((2, 4), "float32") @ ops.transpose(-x, (1, 0)),
        lambda x: ops.reshape(x, (x.shape[0] * 2, x.shape[1] // 2)),
        lambda x: ops.mul(x, 1 / x.shape[0]),
        lambda x: ops.add_ext(x, x, alpha=(x.size + 1) % 5),
        lambda x: {"parts": ops.split(x, 1, 2), "both": ops.concat([x, X])},
        lambda x: ops.ones((x.shape[0], np.int64(2)), np.int32),
        lambda x: ops.non_zero(x > 4),
        lambda x: x if x.shape[0] >= 0 and x.shape == x.shape else None,
    ],
)
def test_a_traced_function_computes_what_it_does_eagerly(model):
    assert_same(compiled(trace(model, ROWS))(X), model(X))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", ml_dtypes.bfloat16, "complex64"])
@pytest.mark.parametrize("count", [0, 1, 3, 200])
def test_constants_keep_their_elements(dtype, count):
    constant = (np.arange(count)[::-1] % 3 * 100).astype(dtype)
    assert_same(compiled(trace(lambda: ops.clone(constant)))(), constant)


def test_a_constant_is_new_at_each_call():
    function = compiled(opdialect.parse(ACCUMULATORS))
    assert_same([function(X), function(X)], [-X * X] * 2)


@pytest.mark.parametrize("passes", ["cse", "lower-pyboost,cse"])
def test_cse_keeps_written_constants_apart(passes):
    module = opdialect.parse(ACCUMULATORS)
    opdialect.run_passes(module, passes)
    assert_same(Program(module)["f"](X), -X * X)


@pytest.mark.parametrize(
    ("model", "passes", "name", "more"),
    [
        (lambda x, y: (ops.zeros_like_ext(x), ops.zeros_like_ext(x)), "cse", "main", ()),
        (lambda x, y: ops.sin(x + y), "lower-pyboost,differentiate", "main_grad", (X,)),
    ],
)
def test_results_share_no_memory(model, passes, name, more):
    module = trace(model, X, X)
    opdialect.run_passes(module, passes)
    assert not np.shares_memory(*Program(module)[name](X, X, *more))


def test_grad_follows_a_program():
    function = compiled(trace(lambda x: ops.sum_ext(x * x), ROWS))
    assert_same(opdialect.grad(function)(X), 2 * X)


def test_results_stay_apart_under_grad():
    module = trace(lambda x: (x * 2, x * 2), X)
    opdialect.run_passes(module, "cse")

    def loss(x):
        first, second = Program(module)["main"](x)
        first *= 3
        return ops.sum_ext(first + second)

    assert_same(opdialect.grad(loss)(X), np.full_like(X, 8))


def test_a_write_that_no_view_can_see_is_left_out():
    def model(x):
        h = ops.reshape(x * 2, (4, 3))
        h += h @ ops.transpose(h, (1, 0)) @ h
        return h

    module = trace(model, X)
    assert "inplace" not in str(module)
    assert_same(compiled(module)(X), model(X))


def test_augmented_assignment_writes_as_in_numpy():
    def model(weights, x):
        for weight in weights:
            weight -= x / 2
        private, viewed = x + 1, x + 2
        same, view = private, ops.reshape(viewed, (-1,))
        private *= 3
        viewed *= 4
        return same, view + 0

    module, eager, traced = trace(model, [X], X), X + 1, X + 1
    assert_same(compiled(module)(traced, X), model([eager], X))
    assert_same(traced, eager)
    assert str(module).count("inplace_copy") == 2


@pytest.mark.parametrize("shape", [(None,), None, ("n",)])
def test_an_update_never_grows_its_tensor(shape):
    def model(x, other):
        y = x * 2
        y += other
        return y

    unknown = TensorSpec(shape and (None,), "float32")
    function = compiled(trace(model, TensorSpec(shape, "float32"), unknown))
    one, three = np.ones(1, "float32"), np.ones(3, "float32")
    assert function(three, one).tolist() == [3, 3, 3]
    with pytest.raises(OperatorError, match=r"must broadcast to shape \(1,\), got \(3,\)"):
        function(one, three)


def test_nested_specs_and_scalars():
    def model(inputs, scale, flip):
        total = inputs["pair"][0] + inputs["pair"][1] * scale
        return -total if flip else total

    module = trace(model, {"pair": [ROWS, ROWS]}, float, True)
    hints = [argument.name_hint for argument in module.function.args]
    assert hints == ["inputs_pair0", "inputs_pair1", "scale"]
    assert_same(compiled(module)(X, X, 2), -3 * X)


def test_a_trace_carries_the_definitions_that_it_uses():
    my = Dialect("traced")

    @my.operator
    def rows(x: Tensor) -> Tensor:
        return Tensor(x.shape[:1], x.dtype)

    rows.kernel(lambda x: x.sum(1))
    module = trace(lambda x: rows(x) + 1, ROWS)
    assert_same([Program(module)["main"](X), compiled(module)(X)], [X.sum(1) + 1] * 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: x + np.ones(3, "float32"), "add: shapes"),
        (lambda x: 1 if ops.sum_ext(x) else 2, "no contents while it is traced"),
        (lambda x: range(x.shape[0]), "has no value while it is traced"),
        (lambda x: x.shape[0] > 2, "is not known while tracing"),
        (opdialect.grad(ops.sum_ext), "cannot be traced"),
        (lambda x: ops.inplace_add_ext(X, x), "the trace does not follow that array"),
        (lambda x: ops.cast(x, "int32").__itruediv__(2), "'/=' cannot write float64 into int32"),
        (lambda x: "text", "'result' must be a tensor or a number"),
    ],
)
def test_mistakes_in_a_trace(model, message):
    with pytest.raises(OperatorError, match=message):
        trace(model, ROWS)
    assert_same(ops.neg(X), -X)


def test_values_do_not_cross_traces():
    leaked = []
    trace(leaked.append, ROWS)
    with pytest.raises(OperatorError, match="add: 'other' comes from another trace"):
        trace(lambda x: x + leaked[0], ROWS)


def test_other_threads_stay_eager():
    results = []

    def model(x):
        thread = threading.Thread(target=lambda: results.append(ops.neg(X)))
        thread.start()
        thread.join()
        return x

    trace(model, ROWS)
    assert_same(results, [-X])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (X[:2], r"main: 'y' must have shape \[n = 3, 4\], got \[2, 4\]"),
        (X[0], r"'y' must have shape \[n = 3, 4\], got \[4\]"),
        (X.astype("float64"), "'y' must have dtype float32, got float64"),
    ],
)
def test_arguments_are_checked_on_entry(second, message):
    with pytest.raises(OperatorError, match=message):
        Program(trace(lambda x, y: x + y, ROWS, ROWS))["main"](X, second)


def test_a_size_formula_is_checked_on_entry():
    function = Program(trace(lambda y, x: y, TensorSpec(("max(2*n,1)",), "float32"), ROWS))["main"]
    assert function(np.ones(6, "float32"), X).shape == (6,)
    with pytest.raises(OperatorError, match=r"main: the size max\(2\*n,1\) must be 6, got 4"):
        function(X[0], X)


def test_loops_branches_and_calls():
    program = Program(
        opdialect.parse("""
        func.func @fibonacci(%a0: tensor<f32>, %n: index) -> tensor<f32> {
          %zero = arith.constant 0 : index
          %one = arith.constant 1 : index
          %r:2 = scf.for %i = %zero to %n step %one iter_args(%a = %a0, %b = %a0)
              -> (tensor<f32>, tensor<f32>) {
            %c = "ms.add"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
            scf.yield %b, %c : tensor<f32>, tensor<f32>
          }
          return %r#0 : tensor<f32>
        }
        func.func @halve_below(%x0: i32, %limit: i32) -> i32 {
          %two = arith.constant 2 : i32
          %r = scf.while (%x = %x0) : (i32) -> i32 {
            %more = arith.cmpi sge, %x, %limit : i32
            scf.condition(%more) %x : i32
          } do {
          ^bb0(%y: i32):
            %half = arith.divsi %y, %two : i32
            scf.yield %half : i32
          }
          return %r : i32
        }
        func.func @main(%x: tensor<f32>, %n: index, %run: i1) -> tensor<f32> {
          %r = scf.if %run -> (tensor<f32>) {
            %0 = func.call @fibonacci(%x, %n) : (tensor<f32>, index) -> tensor<f32>
            scf.yield %0 : tensor<f32>
          } else {
            scf.yield %x : tensor<f32>
          }
          return %r : tensor<f32>
        }""")
    )
    one = np.ones((), "float32")
    assert [program["main"](one, 6, run) for run in (True, False)] == [13, 1]
    assert program["halve_below"](100, 10) == 6


@pytest.mark.parametrize(
    ("operation", "type", "operands", "expected"),
    [
        ("addi", "i8", (127, 1), -128),
        ("addi", "i1", (True, True), False),
        ("divsi", "i32", (-7, 2), -3),
        ("floordivsi", "i32", (-7, 2), -4),
        ("ceildivsi", "i32", (7, 2), 4),
        ("remsi", "i32", (-7, 2), -1),
        ("divui", "i8", (-2, 2), 127),
        ("shrui", "i8", (-1, 4), 15),
        ("maxui", "i64", (-1, 4), -1),
        ("addf", "f32", (1.0, 1e-9), 1.0),
        ("divf", "f64", (1.0, 0.0), float("inf")),
        ("cmpi ult,", "i32", (-1, 1), False),
        ("cmpf one,", "f32", (float("nan"), 1.0), False),
        ("cmpf ult,", "f32", (float("nan"), 1.0), True),
    ],
)
def test_arith_has_mlirs_meaning(operation, type, operands, expected):
    result = "i1" if "cmp" in operation else type
    text = f"""func.func @f(%a: {type}, %b: {type}) -> {result} {{
      %c = arith.{operation} %a, %b : {type}
      return %c : {result}
    }}"""
    assert repr(Program(opdialect.parse(text))["f"](*operands)) == repr(expected)


def test_operators_that_only_gradient_rules_call_are_declared():
    my, other = Dialect("outer"), Dialect("helper")

    @other.operator
    def tripled(x: Tensor) -> Tensor:
        return x

    @my.operator
    def triple(x: Tensor) -> Tensor:
        return x

    @triple.gradient
    def _(dout):
        return tripled(dout)

    for each in (triple, tripled):
        each.kernel(lambda x: x * 3)
    module = trace(lambda x: ops.sum_ext(triple(x)), X, name="f")
    assert_same(opdialect.grad(Program(module)["f"])(X), np.full_like(X, 3))
    opdialect.run_passes(module, "differentiate")
    assert_same(Program(module)["f_grad"](X, np.float32(1)), np.full_like(X, 3))
