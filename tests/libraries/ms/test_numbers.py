"""Operators that take Python numbers, against exact arithmetic on fractions."""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import opdialect
from opdialect import OperatorError, TensorSpec
from opdialect.model.kinds import Kind

ms = opdialect.load("ms")
ops = ms.stubs()

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BFLOAT16 = ml_dtypes.bfloat16
TENSORS = [
    np.array([1, 3, 200, 255], "uint8"),
    np.array([-127, -3, 2, 127], "int8"),
    np.array([-5, 100, 16777217, 2**31 - 1], "int32"),
    np.array([-(2**40), 7, 2**31, 2**62 + 1], "int64"),
    np.array([1, 7, 2**40], "uint64"),
    np.array([-3, 1e-6, 0.1, 2048, 60000], "float16"),
    np.array([-3, 1e-30, 0.1, 256, 1e30], BFLOAT16),
    np.array([-3, 1e-30, 0.1, 1, 1700000000, 1e30], "float32"),
    np.array([-3, 0.1, 2.0**53, 1e300], "float64"),
]
NUMBERS = [2, -1, 256, 257, -300, 2049, 131072, 1700000001, 2**53 + 1, 2**63 - 1, -(2**63)]
NUMBERS += [0.1, -0.1, 2.5, 2048.5, 1e-9, 1e-50, 1e40, -16777216.0, -(2.0**62), 2**64 - 1, 10**30]


def is_float(dtype):
    return dtype.kind not in "biu"


def fraction(value):
    return Fraction(value if isinstance(value, int) else float(value))


def is_right(got, exact, dtype, wraps=False):
    """Whether `got` is within a unit in the last place of the rounded `exact`."""
    if not is_float(dtype):
        return (got - exact) % 2 ** (8 * dtype.itemsize) == 0 if wraps else got == exact
    info = ml_dtypes.finfo(dtype)
    if abs(exact) > fraction(info.max) and got == (math.inf if exact > 0 else -math.inf):
        return True
    unit = max(abs(exact) * fraction(info.eps), fraction(info.smallest_subnormal))
    return math.isfinite(got) and abs(fraction(got) - exact) <= unit * 3 / 2


def fmod(a, b):
    return a - b * math.trunc(a / b)


def updating(stub):
    def update(tensor, *arguments):
        copy = tensor.copy()
        assert stub(copy, *arguments) is copy
        return copy

    return update


def everywhere(tensor):
    return np.ones(tensor.shape, bool)


def positions(tensor):
    return np.arange(tensor.size)


EITHER_SIDE = {
    "add": (ops.add, operator.add),
    "sub": (ops.sub, operator.sub),
    "mul": (ops.mul, operator.mul),
    "add_ext": (lambda a, b: ops.add_ext(a, b, 3), lambda a, b: a + 3 * b),
    "sub_ext": (ops.sub_ext, operator.sub),
    "div": (ops.div, operator.truediv),
    "divmod": (ops.divmod, operator.truediv),
    "divmod floor": (lambda a, b: ops.divmod(a, b, "floor"), operator.floordiv),
    "divmod trunc": (lambda a, b: ops.divmod(a, b, "trunc"), lambda a, b: math.trunc(a / b)),
    "maximum": (ops.maximum, max),
    "minimum": (ops.minimum, min),
    "equal": (ops.equal, operator.eq),
    "not_equal": (ops.not_equal, operator.ne),
    "less": (ops.less, operator.lt),
    "less_equal": (ops.less_equal, operator.le),
    "greater": (ops.greater, operator.gt),
    "greater_equal": (ops.greater_equal, operator.ge),
    "atan2_ext": (ops.atan2_ext, lambda a, b: Fraction(math.atan2(a, b))),
}
NUMBER_SECOND = {
    "muls": (ops.muls, operator.mul),
    "divs": (ops.divs, operator.truediv),
    "divmods": (lambda x, n: ops.divmods(x, n, "floor"), operator.floordiv),
    "fmod_scalar": (ops.fmod_scalar, fmod),
    "remainder_tensor_scalar": (ops.remainder_tensor_scalar, operator.mod),
    "remainder_scalar_tensor": (lambda x, n: ops.remainder_scalar_tensor(n, x), lambda a, b: b % a),
    "inplace_adds_ext": (updating(ops.inplace_adds_ext), operator.add),
    "inplace_sub_scalar": (updating(ops.inplace_sub_scalar), operator.sub),
    "inplace_muls": (updating(ops.inplace_muls), operator.mul),
    "inplace_divs": (updating(ops.inplace_divs), operator.truediv),
    "inplace_divmods": (
        lambda x, n: updating(ops.inplace_divmods)(x, n, "floor"),
        operator.floordiv,
    ),
    "inplace_add_ext": (
        lambda x, n: updating(ops.inplace_add_ext)(x, x, n),
        lambda a, n: a + n * a,
    ),
    "inplace_sub_ext": (
        lambda x, n: updating(ops.inplace_sub_ext)(x, x, n),
        lambda a, n: a - n * a,
    ),
    "clamp_scalar": (ops.clamp_scalar, max),
    "inplace_clamp_scalar": (lambda x, n: updating(ops.inplace_clamp_scalar)(x, None, n), min),
    "bitwise_and_scalar": (ops.bitwise_and_scalar, lambda a, b: int(a) & int(b)),
    "bitwise_or_scalar": (ops.bitwise_or_scalar, lambda a, b: int(a) | int(b)),
    "bitwise_xor_scalar": (ops.bitwise_xor_scalar, lambda a, b: int(a) ^ int(b)),
    "lerp": (lambda x, n: ops.lerp(np.zeros_like(x), x, n), operator.mul),
    "lerp_scalar": (lambda x, n: ops.lerp_scalar(np.zeros_like(x), x, n), operator.mul),
    "leaky_relu_ext": (ops.leaky_relu_ext, lambda a, n: a if a > 0 else a * n),
    "index_add_ext": (
        lambda x, n: ops.index_add_ext(np.zeros_like(x), positions(x), x, 0, n),
        operator.mul,
    ),
    "addmv": (
        lambda x, n: ops.addmv(np.zeros_like(x), x[:, None], np.ones(1, x.dtype), 1, n),
        operator.mul,
    ),
    "addmm": (
        lambda x, n: ops.addmm(x[:, None], 0 * x[:, None], np.ones((1, 1), x.dtype), n, 1).ravel(),
        operator.mul,
    ),
}
WRAPPING = ("add", "sub", "mul", "inplace_add", "inplace_sub", "inplace_mul", "index_add")
STORING = {
    "cast": lambda x, n: ops.cast(n, x.dtype),
    "fill_scalar": lambda x, n: ops.fill_scalar((2,), n, x.dtype),
    "full_like": lambda x, n: ops.full_like(x, n, x.dtype),
    "masked_fill": lambda x, n: ops.masked_fill(x, everywhere(x), n),
    "inplace_masked_fill_scalar": lambda x, n: ops.inplace_masked_fill_scalar(x, everywhere(x), n),
    "inplace_fill_scalar": ops.inplace_fill_scalar,
    "select": lambda x, n: ops.select(everywhere(x), n, x),
    "select_v2": lambda x, n: ops.select_v2(~everywhere(x), x, n),
    "constant_pad_nd": lambda x, n: ops.constant_pad_nd(x, (1, 0), n)[:1],
    "index_fill_scalar": lambda x, n: ops.index_fill_scalar(x, 0, positions(x), n),
    "scatter_value": lambda x, n: ops.scatter_value(x, 0, positions(x), n),
    "inplace_scatter_value": lambda x, n: ops.inplace_scatter_value(x, 0, positions(x), n),
}


def sweep(call, exact, wraps=False):
    """Returns how many calls were not refused."""
    answered = 0
    for tensor in TENSORS:
        for number in NUMBERS:
            try:
                result = call(tensor.copy(), number)
            except OperatorError:
                continue
            answered += 1
            assert type(result) is np.ndarray
            for value, got in zip(tensor.tolist(), result.ravel().tolist(), strict=False):
                expected = exact(fraction(value), fraction(number))
                assert is_right(got, expected, result.dtype, wraps), (tensor.dtype, value, number)
    return answered


@pytest.mark.parametrize("name", EITHER_SIDE)
def test_a_number_on_either_side(name):
    call, exact = EITHER_SIDE[name]
    wraps = name.startswith(WRAPPING)
    assert sweep(call, exact, wraps) > 140
    assert sweep(lambda x, n: call(n, x), lambda a, n: exact(n, a), wraps) > 120


@pytest.mark.parametrize("name", NUMBER_SECOND)
def test_a_number_attribute(name):
    assert sweep(*NUMBER_SECOND[name], name.startswith(WRAPPING)) > 20


@pytest.mark.parametrize("name", STORING)
def test_a_stored_number(name):
    for tensor in TENSORS:
        for number in NUMBERS[:-2]:
            try:
                result = STORING[name](tensor.copy(), number)
            except OperatorError as error:
                assert not is_float(tensor.dtype)
                assert "cannot hold" in str(error) or tensor.dtype == "uint64"
                continue
            exact = fraction(number) if is_float(result.dtype) else math.trunc(number)
            assert is_right(result.ravel().tolist()[0], exact, result.dtype), (tensor.dtype, number)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "less", "equal", "minimum"])
def test_two_numbers(name):
    call, exact = EITHER_SIDE[name]
    for left in NUMBERS[:-2]:
        for right in NUMBERS[:-2]:
            result, expected = call(left, right), exact(fraction(left), fraction(right))
            assert is_right(result.item(), expected, result.dtype, name in WRAPPING), (left, right)


def test_every_use_in_the_table_is_an_argument_that_takes_numbers():
    from opdialect.model.scalars import USES

    for name, argument_name in USES:
        argument = ms[name.removeprefix("ms.")].definition.argument(argument_name)
        assert argument.takes_number or argument.kind in (Kind.NUMBER, Kind.FLOAT)


def test_powers():
    assert ops.pow(np.float16([1, -1]), 2049).tolist() == [1, -1]
    assert ops.pow(np.int8([1, -1, 0]), 257).tolist() == [1, -1, 0]
    assert ops.pow(1e10, np.float16([0.25])).tolist() == [np.float16(10**2.5)]
    assert ops.pow_tensor_scalar(np.float32([1e30]), 1.1) == np.float32(
        float(np.float32(1e30)) ** 1.1
    )
    assert ops.xlogy(np.float16([1]), 1e-20).tolist() == [np.float16(math.log(1e-20))]
    for call in (ops.pow, ops.pow_tensor_scalar):
        with pytest.raises(OperatorError, match="does not fit uint8"):
            call(np.uint8([2]), 256)


def test_numpy_scalars_are_weak_only_beside_an_array():
    for arguments, dtype in [
        ((np.float64(0.1), 2), "float64"),
        ((np.float16(2), np.int64(3)), "float16"),
        ((np.ones(2, "float16"), np.float64(0.1)), "float16"),
        ((np.ones(2, "uint8"), np.uint64(2**64 - 1)), "uint8"),
    ]:
        assert ops.mul(*arguments).dtype == ms["mul"].infer(*arguments)[0].dtype == dtype
    with pytest.raises(OperatorError, match="'value' is 300, which uint8 cannot hold"):
        ops.masked_fill(np.uint8([1]), np.array([True]), np.int64(300))


def test_the_sign_of_zero_is_kept():
    ones = np.ones(1, "float32")
    for call in (ops.mul, ops.muls):
        assert [bool(np.signbit(call(ones, zero))[0]) for zero in (0.0, -0.0)] == [False, True]


def test_inference_refuses_what_a_call_does():
    spec = TensorSpec((2,), "uint8")
    for _ in range(3):  # The second and third take inference's remembered ways.
        for call in [
            ("maximum", spec, 256),
            ("fill_scalar", (2,), 300, "uint8"),
            ("cast", -1, "uint8"),
        ]:
            with pytest.raises(OperatorError, match="which uint8 cannot hold"):
                ms[call[0]].infer(*call[1:])
    assert ms["minimum"].infer(spec, 256)[0] == spec


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (lambda x: ops.mul(ops.mul(x, 131072), 2.0**-10), np.float16([0.02]), 128),
        (lambda x: ops.div(1e-9, x), np.float16([2.0**-14]), -1e-9 * 2**28),
        (lambda x: ops.maximum(x, 2049), np.float16([2048]), 0),
        (lambda x: ops.pow(x, 2049), np.float16([-1]), 2049),
        (lambda x: ops.lerp(x, np.zeros(1), 0.1), np.ones(1), 0.9),
    ],
)
def test_a_gradient_rule_gets_the_number_itself(function, x, slope):
    (got,) = opdialect.grad(lambda x: ops.sum_ext(function(x)), (0,))(x)
    assert got.tolist() == [x.dtype.type(slope)]


def test_a_program_keeps_its_scalars():
    def function(x, n, f):
        return ops.mul(x, n), ops.mul(x, 131072), ops.less(x, f), ops.cast(1700000001.0, "int64")

    x = np.float16([0.02])
    program = opdialect.Program(opdialect.trace(function, x, int, float))["function"]
    arguments = (x, 131072, float(x[0]) + 1e-9)
    assert [result.tolist() for result in program(*arguments)] == [
        [2622],
        [2622],
        [True],
        1700000001,
    ]


def test_a_users_kernel_gets_no_number_that_changed():
    my = opdialect.Dialect("numbers")

    @my.operator(dtype_groups=[("x", "y")])
    def second(x: opdialect.Tensor, y: opdialect.TensorOrNumber) -> opdialect.Tensor:
        return y

    second.kernel(lambda x, y: y)
    half, byte = np.ones(1, "float16"), np.ones(1, "uint8")
    assert my.stubs().second(half, 0.1) == np.float16(0.1)
    assert type(my.stubs().second(half, 0.1)) is np.ndarray
    for x, number in [(byte, 256), (byte, -1), (half, 1e5), (half, 1e-9), (half, 2049)]:
        for call in (my.stubs().second, second.infer):
            with pytest.raises(OperatorError, match=rf"'y' is .*, which {x.dtype} cannot hold"):
                call(x, number)


def test_a_stored_number_out_of_range_opens_and_is_refused_when_run(tmp_path):
    path = tmp_path / "fill.mlir"
    path.write_text("""
    func.func @fill() -> tensor<2xui8> {
      %0 = "ms.fill_scalar"() {size = array<i64: 2>, fill_value = -1, dtype = "uint8"}
        : () -> tensor<2xui8>
      return %0 : tensor<2xui8>
    }""")
    fill = opdialect.Program(opdialect.read(path))["fill"]
    with pytest.raises(OperatorError, match="'fill_value' is -1, which uint8 cannot hold"):
        fill()
