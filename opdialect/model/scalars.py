"""The rule for Python numbers: a number keeps its value until the operator computes.

The result is the exact one, rounded to the result's dtype (or wrapped, for integer `+ - *`), or
else the call is refused. Kernels take tensors of one dtype, so every host asks `operand` which
value to pass for a number, and in which dtype to compute. The answer depends on what the operator
does with the number, which `USES` lists.
"""

import math
from enum import StrEnum
from typing import NamedTuple, TypeAlias, assert_never

from opdialect.model.built_in import BUILT_IN
from opdialect.model.dtypes import SCALAR_DTYPES, SIGNED, UNSIGNED, promote_scalar
from opdialect.model.errors import OperatorError

Number: TypeAlias = bool | int | float


class FloatFormat(NamedTuple):
    digits: int
    """The bits of the significand, with the leading one."""
    max_exponent: int
    """Finite values are below 2 to this power."""

    @property
    def largest(self) -> float:
        return math.ldexp(1 - 2.0**-self.digits, self.max_exponent)

    @property
    def smallest_normal(self) -> float:
        return math.ldexp(1, 2 - self.max_exponent)


FLOAT_FORMATS = {
    "float16": FloatFormat(11, 16),
    "bfloat16": FloatFormat(8, 128),
    "float32": FloatFormat(24, 128),
    "float64": FloatFormat(53, 1024),
    "complex64": FloatFormat(24, 128),
    "complex128": FloatFormat(53, 1024),
}

_WIDTHS = (8, 16, 32, 64)
INTEGER_RANGES = {
    "bool": (0, 1),
    **{
        dtype: (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        for dtype, bits in zip(SIGNED, _WIDTHS, strict=True)
    },
    **{dtype: (0, 2**bits - 1) for dtype, bits in zip(UNSIGNED, _WIDTHS, strict=True)},
}
"""The lowest and the highest value."""


class Use(StrEnum):
    """What an operator does with a number."""

    UNKNOWN = "unknown"
    """Anything: the kernel is a user's."""
    STORED = "stored"
    """Copies it into the result."""
    TERM = "term"
    """Adds or subtracts it."""
    FACTOR = "factor"
    QUOTIENT = "quotient"
    """Has it on either side of a true division."""
    FORMULA = "formula"
    """Computes with it in some other way that means the same in a wider dtype."""
    LOWER_BOUND = "lower_bound"
    UPPER_BOUND = "upper_bound"
    EQUALITY = "equality"
    CEILING = "ceiling"
    """Compares with it as `x < n` does, for which the next value up is as good."""
    FLOOR = "floor"
    """Compares with it as `x > n` does, for which the next value down is as good."""
    TRUTH = "truth"
    """Asks only whether it is zero."""


def _uses(use: Use, operators: str, *arguments: str) -> dict[tuple[str, str], Use]:
    names = [f"{BUILT_IN}.{operator}" for operator in operators.split()]
    return {(name, argument): use for name in names for argument in arguments}


_CLAMPS = "clamp_scalar inplace_clamp_scalar"
_HARDTANH = "hardtanh inplace_hardtanh"
_REMAINDERS = "fmod_scalar remainder_tensor_scalar"
_BITWISE = "bitwise_and_scalar bitwise_or_scalar bitwise_xor_scalar"

USES: dict[tuple[str, str], Use] = {
    **_uses(Use.TERM, "add add_ext sub sub_ext", "input", "other"),
    **_uses(Use.TERM, "inplace_adds_ext inplace_sub_scalar", "other"),
    **_uses(Use.FACTOR, "mul", "input", "other"),
    **_uses(Use.FACTOR, "muls inplace_muls", "other"),
    **_uses(Use.QUOTIENT, "div", "input", "other"),
    **_uses(Use.QUOTIENT, "divs inplace_divs", "other"),
    **_uses(Use.FORMULA, "divmod atan2_ext xlogy", "input", "other"),
    **_uses(Use.FORMULA, f"divmods inplace_divmods {_REMAINDERS} {_BITWISE}", "other"),
    **_uses(Use.FORMULA, "xlogy_scalar_other", "other"),
    **_uses(Use.FORMULA, "pow pow_scalar_tensor", "input"),
    **_uses(Use.FORMULA, "remainder_scalar_tensor xlogy_scalar_self", "input"),
    **_uses(Use.FORMULA, "pow pow_tensor_scalar", "exponent"),
    **_uses(Use.FORMULA, "lerp lerp_scalar", "weight"),
    **_uses(Use.LOWER_BOUND, "maximum", "input", "other"),
    **_uses(Use.UPPER_BOUND, "minimum", "input", "other"),
    **_uses(Use.LOWER_BOUND, _CLAMPS, "min"),
    **_uses(Use.UPPER_BOUND, _CLAMPS, "max"),
    **_uses(Use.LOWER_BOUND, _HARDTANH, "min_val"),
    **_uses(Use.UPPER_BOUND, _HARDTANH, "max_val"),
    **_uses(Use.EQUALITY, "equal not_equal", "input", "other"),
    **_uses(Use.CEILING, "less greater_equal", "other"),
    **_uses(Use.FLOOR, "less greater_equal", "input"),
    **_uses(Use.FLOOR, "greater less_equal", "other"),
    **_uses(Use.CEILING, "greater less_equal", "input"),
    **_uses(Use.TRUTH, "logical_and logical_or", "x", "y"),
    **_uses(Use.TRUTH, "logical_xor", "input", "other"),
    **_uses(Use.STORED, "select select_v2", "input", "other"),
    **_uses(Use.STORED, "cast", "input"),
    **_uses(Use.STORED, "full_like fill_scalar", "fill_value"),
    **_uses(Use.STORED, "masked_fill inplace_masked_fill_scalar inplace_fill_scalar", "value"),
    **_uses(Use.STORED, "constant_pad_nd index_fill_scalar inplace_scatter_value", "value"),
    **_uses(Use.STORED, "scatter_value", "src"),
}
"""By the operator's name in the IR, and the argument's.

A number given for any other tensor is `Use.UNKNOWN`. Any other `number` or `float` argument
reaches the kernel as it is.
"""


class Operand(NamedTuple):
    value: Number
    """What the kernel gets for the number. `dtype` holds it exactly."""
    dtype: str
    """The dtype to compute in. The tensors are cast to it, and the result to its own dtype.

    That last cast rounds floats. An integer result that does not fit is refused.
    """
    rest: float = 0.0
    """The part of a `Use.TERM` that even float64 cannot hold. It is added in a second step."""


def use_of(operator: str, argument: str) -> Use:
    return USES.get((operator, argument), Use.UNKNOWN)


def operand(use: Use, name: str, number: Number, tensor: str) -> Operand:
    """How the argument `name` meets tensors of dtype `tensor`. Refuses what has no right answer.

    `tensor` is their dtype before the number promotes it. For `Use.STORED` it is the result's,
    and for `Use.UNKNOWN` the one that the shape rule sees for the argument.
    """
    dtype = promote_scalar(tensor, SCALAR_DTYPES[type(number)])
    if tensor not in INTEGER_RANGES and tensor not in FLOAT_FORMATS:
        return Operand(number, tensor)
    match use:
        case Use.UNKNOWN:
            return Operand(_for_any_kernel(name, number, dtype), dtype)
        case Use.STORED:
            return Operand(stored(name, number, tensor), tensor)
        case Use.TRUTH:
            return Operand(bool(number), "bool")
        case Use.EQUALITY | Use.CEILING | Use.FLOOR:
            return _compared(use, number, tensor)
        case Use.LOWER_BOUND | Use.UPPER_BOUND:
            return Operand(_bound(use, name, number, dtype), dtype)
        case Use.TERM | Use.FACTOR | Use.QUOTIENT | Use.FORMULA:
            if dtype in INTEGER_RANGES:
                return _among_integers(use, name, int(number), dtype)
            return _among_floats(use, name, number, tensor, dtype)
        case _:
            assert_never(use)


def quick_operand(use: Use, name: str, number: Number, tensor: str) -> Operand:
    """`operand`, but a term meets float32 in two steps of float32 where one needs float64.

    That is within a unit in the last place too, and far quicker.
    """
    found = operand(use, name, number, tensor)
    if use is Use.TERM and tensor == "float32" != found.dtype and 1e-30 < abs(found.value) < 1e30:
        value = rounded(number, "float32")
        return Operand(
            value, tensor, float(number - (value if type(number) is float else int(value)))
        )
    return found


def own_dtype(number: Number) -> str:
    """Where two numbers meet, the first stands for a tensor of this dtype."""
    if type(number) is float:
        return "float64"
    return "uint64" if number >= 2**63 else SCALAR_DTYPES[type(number)]


def holds(dtype: str, number: Number) -> bool:
    """Whether `number` is one of the values of `dtype`."""
    if dtype in FLOAT_FORMATS:
        return number != number or rounded(number, dtype) == number
    lowest, highest = INTEGER_RANGES[dtype]
    return lowest <= number <= highest and number == int(number)


def rounded(number: Number, dtype: str) -> float:
    """The nearest value of a float dtype, ties to even. It is infinite past the dtype's range."""
    if number == 0 or (type(number) is float and not math.isfinite(number)):
        return float(number)
    spacing = _spacing_exponent(number, FLOAT_FORMATS[dtype])
    if type(number) is float:
        steps = round(math.ldexp(abs(number), -spacing))
    elif spacing <= 0:
        return float(number)
    else:
        # In whole numbers, since a detour through float64 would round twice.
        steps, left_over = divmod(abs(int(number)), 2**spacing)
        half = 2 ** (spacing - 1)
        if left_over > half or (left_over == half and steps % 2):
            steps += 1
    overflows = steps.bit_length() + spacing > FLOAT_FORMATS[dtype].max_exponent
    magnitude = math.inf if overflows else math.ldexp(steps, spacing)
    return -magnitude if number < 0 else magnitude


def nearest_float32(number: float) -> float:
    """In its shortest spelling, such as 0.001 for 0.00100000005. It may be zero or infinite."""
    exact = rounded(number, "float32")
    candidates = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return next((short for short in candidates if rounded(short, "float32") == exact), exact)


def wrapped(number: int, dtype: str) -> int:
    lowest, highest = INTEGER_RANGES[dtype]
    return (number - lowest) % (highest - lowest + 1) + lowest


def stored(name: str, number: Number, dtype: str) -> Number:
    """The element that `number` becomes. Floats round, and integers drop the fraction."""
    if dtype == "bool":
        return bool(number)
    if dtype in FLOAT_FORMATS:
        return rounded(number, dtype)
    lowest, highest = INTEGER_RANGES[dtype]
    if not lowest - 1 < number < highest + 1:
        raise out_of_range(name, number, dtype)
    return int(number)


def out_of_range(name: str, number: Number, dtype: str) -> OperatorError:
    spelled = repr(number) if abs(number) < 10**40 or type(number) is float else "a huge int"
    return OperatorError(f"'{name}' is {spelled}, which {dtype} cannot hold; use a wider dtype")


def _spacing_exponent(number: Number, format: FloatFormat) -> int:
    """The values of `format` near `number` are 2 to this power apart."""
    exponent = math.frexp(number)[1] if type(number) is float else int(number).bit_length()
    return max(exponent, 3 - format.max_exponent) - format.digits


def _is_normal(number: Number, dtype: str) -> bool:
    """Whether rounding leaves it all the precision of `dtype`: no overflow and no underflow."""
    return FLOAT_FORMATS[dtype].smallest_normal <= abs(rounded(number, dtype)) < math.inf


def _for_any_kernel(name: str, number: Number, dtype: str) -> Number:
    """A wider dtype may mean something else to a user's kernel, so only a float may round."""
    if holds(dtype, number) or (type(number) is float and _is_normal(number, dtype)):
        return stored(name, number, dtype)
    raise out_of_range(name, number, dtype)


def _bound(use: Use, name: str, number: Number, dtype: str) -> Number:
    """A bound that no element can cross stops at the end of the dtype."""
    if dtype in INTEGER_RANGES:
        lowest, highest = INTEGER_RANGES[dtype]
        number = max(number, lowest) if use is Use.LOWER_BOUND else min(number, highest)
    return stored(name, number, dtype)


def _compared(use: Use, number: Number, dtype: str) -> Operand:
    """A value of the tensor's dtype that compares with each element as `number` does."""
    if holds(dtype, number):
        return Operand(float(number) if dtype in FLOAT_FORMATS else int(number), dtype)
    if use is Use.EQUALITY or number != number:
        return Operand(math.nan, dtype if dtype in FLOAT_FORMATS else "float32")
    if dtype in FLOAT_FORMATS:
        if use is Use.FLOOR:
            return Operand(_float_below(number, dtype), dtype)
        return Operand(-_float_below(-number, dtype), dtype)
    lowest, highest = INTEGER_RANGES[dtype]
    if not lowest < number < highest:
        return Operand(math.inf if number > 0 else -math.inf, "float32")
    return Operand(math.floor(number) if use is Use.FLOOR else math.ceil(number), dtype)


def _float_below(number: Number, dtype: str) -> float:
    format, nearest = FLOAT_FORMATS[dtype], rounded(number, dtype)
    if nearest <= number:
        return nearest
    if nearest == math.inf:
        return format.largest
    return rounded(nearest - math.ldexp(1, _spacing_exponent(number, format)), dtype)


def _among_integers(use: Use, name: str, number: int, dtype: str) -> Operand:
    if holds(dtype, number):
        return Operand(number, dtype)
    if use in (Use.TERM, Use.FACTOR):
        return Operand(wrapped(number, dtype), dtype)
    if use is Use.QUOTIENT:
        return _in_float64(use, name, number)
    if dtype != "uint64" and holds("int64", number):
        return Operand(number, "int64")
    if dtype in UNSIGNED and holds("uint64", number):
        return Operand(number, "uint64")
    raise out_of_range(name, number, dtype)


def _among_floats(use: Use, name: str, number: Number, tensor: str, dtype: str) -> Operand:
    # A product or a quotient is still within a unit in the last place if its operand is rounded.
    may_round = use in (Use.FACTOR, Use.QUOTIENT)
    tensor_rounds = tensor in INTEGER_RANGES and not holds(dtype, INTEGER_RANGES[tensor][1])
    if may_round or not tensor_rounds:
        if holds(dtype, number):
            return Operand(float(number), dtype)
        single = "float32" if dtype in ("float16", "bfloat16") else dtype
        if holds(single, number) or (may_round and _is_normal(number, single)):
            return Operand(rounded(number, single), single)
    widest = _in_float64(use, name, number)
    return widest._replace(dtype="complex128") if dtype.startswith("complex") else widest


def _in_float64(use: Use, name: str, number: Number) -> Operand:
    value = rounded(number, "float64")
    if holds("float64", number):
        return Operand(value, "float64")
    if math.isinf(value) or use is Use.FORMULA:
        raise out_of_range(name, number, "float64")
    return Operand(value, "float64", float(int(number) - int(value)) if use is Use.TERM else 0.0)
