"""The operations of a shape region that compute values. Each means what its Python twin does.

Beside them a region holds `arith` on i1, i64 and f64, `scf.if` and `scf.for`. A bad index, a
division by zero and a size past int64 are errors of the call, never undefined.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from opdialect.dialects.shapecalc.types import (
    BOOL,
    FLOAT,
    INT,
    NUMBER,
    OPAQUE,
    SHAPE,
    STRING,
    TENSOR,
    ListType,
    OptionalType,
    holds,
)
from opdialect.dialects.step import Step, option
from opdialect.model.definition import Value

Types = Sequence[Attribute]


class ValueOp(Step):
    """An operation with one result. One that can fail is not `Pure`, so that DCE keeps it."""

    SIGNATURE: ClassVar[str]
    """The operand types, for the message when they are wrong."""

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        """The type that follows from these operand types, or None if they do not fit."""
        return None

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return self.result_type(operands) == result

    @classmethod
    def on(cls, *inputs: SSAValue, type: Attribute | None = None, **options: Value) -> Self:
        type = type or cls.result_type([value.type for value in inputs])
        assert type is not None, f"{cls.name} needs {cls.SIGNATURE}"
        return cls.of(inputs, (type,), (), **options)

    def verify_step(self) -> None:
        if len(self.results) != 1 or not self.accepts(self.operand_types, self.results[0].type):
            raise VerifyException(f"{self.name} has the form {self.SIGNATURE}")


def _element(
    operands: Types, count: int, wrapper: type[ListType | OptionalType]
) -> Attribute | None:
    """The element type of the first of `count` operands."""
    if len(operands) == count and isinstance(first := operands[0], wrapper):
        return first.element
    return None


@irdl_op_definition
class ConstantOp(ValueOp):
    """A string, a number, a list or None. Bools, ints and floats are `arith.constant`."""

    name = "shapecalc.constant"
    SIGNATURE: ClassVar = "() [value = a literal of type T] -> T"
    value = option(object)
    traits = traits_def(Pure())

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return not operands and holds(result, self.value)


@irdl_op_definition
class ShapeOp(ValueOp):
    """`tensor.shape`"""

    name = "shapecalc.shape"
    SIGNATURE: ClassVar = "(tensor) -> list<i64>"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return SHAPE if [*operands] == [TENSOR] else None


@irdl_op_definition
class DTypeOp(ValueOp):
    """`tensor.dtype`. Of a number it is bool, int64 or float32."""

    name = "shapecalc.dtype"
    SIGNATURE: ClassVar = "(tensor or number) -> string"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return STRING if [*operands] in ([TENSOR], [NUMBER]) else None


@irdl_op_definition
class TensorOp(ValueOp):
    """`Tensor(shape, dtype)`. Fails on a size that is negative or past int64."""

    name = "shapecalc.make_tensor"
    SIGNATURE: ClassVar = "(list<i64>, string) -> tensor"

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return TENSOR if [*operands] == [SHAPE, STRING] else None


@irdl_op_definition
class ListOp(ValueOp):
    """`(a, b, ...)`"""

    name = "shapecalc.make_list"
    SIGNATURE: ClassVar = "(T, ...) -> list<T>"
    traits = traits_def(Pure())

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return isinstance(result, ListType) and all(each == result.element for each in operands)


@irdl_op_definition
class LengthOp(ValueOp):
    """`len(items)`"""

    name = "shapecalc.length"
    SIGNATURE: ClassVar = "(list<T>) -> i64"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return _element(operands, 1, ListType) and INT


@irdl_op_definition
class GetOp(ValueOp):
    """`items[index]`, where a negative index counts from the end."""

    name = "shapecalc.get"
    SIGNATURE: ClassVar = "(list<T>, i64) -> T"

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return _element(operands, 2, ListType) if [*operands[1:]] == [INT] else None


@irdl_op_definition
class SetOp(ValueOp):
    """A copy of `items` after `items[index] = value`."""

    name = "shapecalc.set"
    SIGNATURE: ClassVar = "(list<T>, i64, T) -> list<T>"

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return operands[0] if [*operands[1:]] == [INT, _element(operands, 3, ListType)] else None


@irdl_op_definition
class SliceOp(ValueOp):
    """`items[start:stop:step]`. Bounds are clamped, so the ends of int64 stand for no bound."""

    name = "shapecalc.slice"
    SIGNATURE: ClassVar = "(list<T>, i64, i64) [step = not 0] -> list<T>"
    step = option(int, 1)
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        fits = _element(operands, 3, ListType) and [*operands[1:]] == [INT, INT]
        return operands[0] if fits else None

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return self.step != 0 and super().accepts(operands, result)


@irdl_op_definition
class ConcatOp(ValueOp):
    """`left + right`"""

    name = "shapecalc.concat"
    SIGNATURE: ClassVar = "(list<T>, list<T>) -> list<T>"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        fits = _element(operands, 2, ListType) and operands[0] == operands[1]
        return operands[0] if fits else None


@irdl_op_definition
class ContainsOp(ValueOp):
    """`value in items`"""

    name = "shapecalc.contains"
    SIGNATURE: ClassVar = "(list<T>, T) -> i1"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        element = _element(operands, 2, ListType)
        return BOOL if element and element == operands[1] and is_comparable(element) else None


@irdl_op_definition
class EqualOp(ValueOp):
    """`left == right`"""

    name = "shapecalc.equal"
    SIGNATURE: ClassVar = "(T, T) -> i1, where T holds no tensor"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        fits = len(operands) == 2 and operands[0] == operands[1] and is_comparable(operands[0])
        return BOOL if fits else None


def is_comparable(type: Attribute) -> bool:
    if isinstance(type, ListType | OptionalType):
        return is_comparable(type.element)
    return type not in (TENSOR, OPAQUE)


@irdl_op_definition
class SortOp(ValueOp):
    """`sorted(items)`, or with `unique`, `sorted(set(items))`."""

    name = "shapecalc.sort"
    SIGNATURE: ClassVar = "(list<i64>) -> list<i64>"
    unique = option(bool, False)
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return SHAPE if [*operands] == [SHAPE] else None


@irdl_op_definition
class ReduceOp(ValueOp):
    """`sum`, `prod`, `min` or `max` of ints. The last two fail on an empty list."""

    name = "shapecalc.reduce"
    SIGNATURE: ClassVar = '(list<i64>) [kind = "sum", "prod", "min" or "max"] -> i64'
    kind = option(str)

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return INT if [*operands] == [SHAPE] else None

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return self.kind in ("sum", "prod", "min", "max") and super().accepts(operands, result)


@irdl_op_definition
class ModOp(ValueOp):
    """`left % right`, which takes the sign of `right`, unlike `arith.remsi`."""

    name = "shapecalc.mod"
    SIGNATURE: ClassVar = "(i64, i64) -> i64"

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return INT if [*operands] == [INT, INT] else None


@irdl_op_definition
class CastOp(ValueOp):
    """`int(x)`, `math.floor(x)`, `math.ceil(x)` or `float(x)`; also wraps a scalar as a number."""

    name = "shapecalc.cast"
    SIGNATURE: ClassVar = (
        '(i1, i64, f64 or number) [rounding = "floor" or "ceil"] -> i64, f64 or number'
    )
    rounding = option(str, "trunc")

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return (
            [*operands] in ([BOOL], [INT], [FLOAT], [NUMBER])
            and result in (INT, FLOAT, NUMBER)
            and self.rounding in ("trunc", "floor", "ceil")
        )


@irdl_op_definition
class SomeOp(ValueOp):
    """A value as an optional that is not None."""

    name = "shapecalc.some"
    SIGNATURE: ClassVar = "(T) -> optional<T>"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return OptionalType(operands[0]) if len(operands) == 1 else None


@irdl_op_definition
class IsNoneOp(ValueOp):
    """`value is None`"""

    name = "shapecalc.is_none"
    SIGNATURE: ClassVar = "(optional<T>) -> i1"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return _element(operands, 1, OptionalType) and BOOL


@irdl_op_definition
class UnwrapOp(ValueOp):
    """The value inside an optional. Fails on None."""

    name = "shapecalc.unwrap"
    SIGNATURE: ClassVar = "(optional<T>) -> T"

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return _element(operands, 1, OptionalType)


@irdl_op_definition
class BroadcastOp(ValueOp):
    """`broadcast(left, right)`"""

    name = "shapecalc.broadcast"
    SIGNATURE: ClassVar = "(list<i64>, list<i64>) -> list<i64>"

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return SHAPE if [*operands] == [SHAPE, SHAPE] else None


@irdl_op_definition
class PromoteOp(ValueOp):
    """`promote(dtypes and numbers...)`"""

    name = "shapecalc.promote"
    SIGNATURE: ClassVar = "(string or number, ...) -> string"

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return STRING if operands and all(each in (STRING, NUMBER) for each in operands) else None


@irdl_op_definition
class DataDependentOp(ValueOp):
    """A size that only the kernel can tell. It may reach a result's shape, and nothing else."""

    name = "shapecalc.data_dependent"
    SIGNATURE: ClassVar = "() -> i64"

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return None if operands else INT
