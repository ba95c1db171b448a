"""Uses of operators, read so that what means the same compares as equal."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import copysign, prod
from typing import Any, TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Operation, OpResult, SSAValue

from opdialect.model import scalars
from opdialect.model.built_in import BUILT_IN
from opdialect.model.conversions import accept
from opdialect.model.definition import Argument
from opdialect.model.dtypes import FLOATS, INTEGERS
from opdialect.model.scalars import Use
from opdialect.model.sizes import Size
from opdialect.operators.operator import OperatorUse, Schema
from opdialect.operators.tensor_types import spec_of
from opdialect.transforms.fuse.effects import Writes
from opdialect.transforms.fuse.formulas import Formulas, text_of
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.building import dtype_of_tensor

_AXIS_NAMES = ("dim", "axis", "dim0", "dim1", "start_dim", "end_dim", "input_perm")
"""What `ms` calls the arguments that hold axes, which may count from either end."""
_ADDS_THE_AXIS = ("ms.expand_dims", "ms.stack_ext", "ms.one_hot_ext")
"""These count axes in their result. All other operators count in their first operand."""
_ORDERED_AXES = ("ms.transpose", "ms.roll")

_ROUNDED_BY_TRACING = (Use.TERM, Use.FACTOR, Use.QUOTIENT, Use.FORMULA, Use.STORED)
"""A comparison is left out, since rounding its number would turn some answers round."""


@dataclass(slots=True)
class Scalar:
    """An argument that is no tensor, or a tensor of rank 0 that only holds a number."""

    value: Any
    """As `Formulas.of` gives it."""
    source: SSAValue | None = None
    """The operand. None for an attribute."""
    number: SSAValue | None = None
    """The operand, or what it was cast from, if that is no tensor."""
    dtype: str | None = None
    """Set if the operand is a tensor."""
    use: Use | None = None
    """What the operator does with such a tensor, if a number in its place would promote alike."""
    rank: int | None = None
    """Set if it holds axes."""
    is_a_set: bool = False
    """Whether the order of those axes means nothing."""
    elements: int | Size | None = None
    """Set if it is the new shape of a tensor with that many elements."""

    def __str__(self) -> str:
        return text_of(self.value) + (f" as {self.dtype}" if self.dtype else "")


Given: TypeAlias = SSAValue | tuple[SSAValue, ...] | Scalar
"""A tensor, a list of tensors, or anything else. An absent tensor is `Scalar(None)`."""


def same_scalar(expected: Scalar, found: Scalar) -> bool:
    """An int equals the float of its value. Where that matters, the results' dtypes differ."""
    if expected.dtype == found.dtype:
        return _equal(expected.value, found.value) or _same_axes(expected, found)
    number, tensor = (expected, found) if found.dtype else (found, expected)
    if number.dtype or tensor.use is None:
        return False
    if not isinstance(number.value, int | float):
        # Whether a narrower dtype can hold it, only a run would tell.
        is_wide = tensor.dtype in ("float32", "float64") and tensor.use in _ROUNDED_BY_TRACING
        return is_wide and number.value == tensor.value
    return _equal(number.value, tensor.value) or _rounds_to(number.value, tensor)


def _equal(first: Any, second: Any) -> bool:
    """Tells 0.0 from -0.0, and lets NaN equal itself."""
    if type(first) is tuple and type(second) is tuple:
        return len(first) == len(second) and all(map(_equal, first, second))
    if first != second:
        return first != first and second != second
    if isinstance(first, int | float) and isinstance(second, int | float) and first == 0:
        return copysign(1, first) == copysign(1, second)
    return True


def _rounds_to(number: float, tensor: Scalar) -> bool:
    """Tracing `x + 0.1` rounds the number to the dtype of `x`, as NumPy does."""
    if tensor.dtype not in FLOATS or tensor.use not in _ROUNDED_BY_TRACING:
        return False
    assert tensor.dtype is not None
    format = scalars.FLOAT_FORMATS[tensor.dtype]
    is_in_range = format.smallest_normal <= abs(number) <= format.largest
    return is_in_range and scalars.rounded(number, tensor.dtype) == tensor.value


def _same_axes(expected: Scalar, found: Scalar) -> bool:
    if not found.rank:
        return False
    first, second = (axes_of(each.value, found.rank) for each in (expected, found))
    if first is None or second is None:
        return False
    return sorted(first) == sorted(second) if found.is_a_set else first == second


def axes_of(value: Any, rank: int) -> list[int] | None:
    """Counted from the front. None unless `value` is one known axis or a list of them."""
    axes = value if isinstance(value, tuple) else (value,)
    is_known = all(type(axis) is int and -rank <= axis < rank for axis in axes)
    return [axis % rank for axis in axes] if is_known else None


def rank_of(tensor: object) -> int | None:
    spec = spec_of(tensor.type) if isinstance(tensor, SSAValue) else None
    return None if spec is None or spec.shape is None else len(spec.shape)


class CallReader:
    def __init__(self, program: Program, writes: Writes) -> None:
        self.formulas = Formulas(program)
        self._program = program
        self._writes = writes

    def arguments_of(self, op: OperatorUse) -> list[Given]:
        schema, operands = op.SCHEMA, [*op.operands]
        if not op.attributes and _are_plain_tensors(schema.definition.arguments, operands):
            return [*operands]
        written = self._program.arguments_of(schema, op)
        given: list[Given] = []
        for argument, value in zip(schema.definition.arguments, written, strict=True):
            if isinstance(value, SSAValue):
                value = self.operand(value)
                if isinstance(value, Scalar) and value.dtype:
                    value.use = _use_as_number(schema, argument, value, written, op)
            elif not argument.is_operand:
                value = _attribute(op, argument, accept(argument, value))
            elif value is None:
                value = Scalar(None)
            given.append(value)
        if op.name == "ms.reshape" and isinstance(given[1], Scalar) and rank_of(written[0]):
            given[1].elements = prod(self._program.value_of(written[0]).shape)
        return given

    def operand(self, value: SSAValue) -> SSAValue | Scalar:
        spec = spec_of(value.type)
        if spec is None:
            return Scalar(self.formulas.of(value), source=value, number=value)
        if spec.shape != () or not isinstance(value, OpResult) or self._writes.may_change(value):
            return value
        if (constant := _constant_number(value.op, spec.dtype)) is not None:
            return Scalar(constant, source=value, dtype=spec.dtype)
        number = number_cast_by(value.op)
        if number is None or spec.dtype not in FLOATS:
            return value
        formula = self.formulas.of(number)
        if isinstance(formula, int | float):
            return Scalar(scalars.rounded(formula, spec.dtype), source=value, dtype=spec.dtype)
        return Scalar(formula, source=value, number=number, dtype=spec.dtype)


def _are_plain_tensors(arguments: Sequence[Argument], operands: Sequence[SSAValue]) -> bool:
    """Whether each argument is one tensor that cannot stand for a number, as in most calls."""
    if len(arguments) != len(operands):
        return False
    for argument, operand in zip(arguments, operands, strict=True):
        spec = spec_of(operand.type)
        if argument.depth or spec is None or spec.shape == ():
            return False
    return True


def number_cast_by(op: Operation) -> SSAValue | None:
    """The number that `op` makes a tensor of rank 0 of, if that is all it does."""
    if op.name not in ("ms.cast", "ms.fill_scalar") or len(op.operands) != 1:
        return None
    is_number = spec_of(op.operands[0].type) is None and rank_of(op.results[0]) == 0
    return op.operands[0] if is_number else None


def _constant_number(op: Operation, dtype: str | None) -> int | float | None:
    if not isinstance(op, arith.ConstantOp) or not isinstance(op.value, DenseIntOrFPElementsAttr):
        return None
    if dtype not in FLOATS and dtype not in INTEGERS:
        return None
    number: Any = op.value.get_values()[0]
    return number


def _use_as_number(
    schema: Schema, argument: Argument, tensor: Scalar, written: list[Any], op: Operation
) -> Use | None:
    """A number takes the dtype of the tensors beside it, so one of them must have this one's."""
    definition = schema.definition
    if not argument.takes_number:
        return None
    use = scalars.use_of(definition.op_name, argument.name)
    group = next((group for group in definition.dtype_groups if argument.name in group), ())
    peers = [
        value
        for other, value in zip(definition.arguments, written, strict=True)
        if other.name in group and other is not argument
    ]
    if use is Use.STORED and not peers:
        peers = [op.results[0]]
    return use if tensor.dtype in map(dtype_of_tensor, peers) else None


def _attribute(op: Operation, argument: Argument, value: Any) -> Scalar:
    if argument.name not in _AXIS_NAMES or op.dialect_name() != BUILT_IN:
        return Scalar(value)
    counted_in = op.results[0] if op.name in _ADDS_THE_AXIS else op.operands[0]
    return Scalar(value, rank=rank_of(counted_in), is_a_set=op.name not in _ORDERED_AXES)
