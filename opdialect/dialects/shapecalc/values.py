"""The operations of a shape region that compute values. Each means what its Python twin does.

Beside them a region holds `arith` on i1, i64 and f64, `scf.if` and `scf.for`. A bad index, a
division by zero and a size past int64 are errors of the call, never undefined.
"""

from typing import ClassVar, TypeVar

from xdsl.ir import Attribute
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
from opdialect.dialects.shapecalc.value_op import Signature, T, Types, ValueOp
from opdialect.dialects.step import option
from opdialect.model import checked

_Op = TypeVar("_Op", bound=ValueOp)
_LIST, _OPTIONAL = ListType(T), OptionalType(T)

OPERATIONS: list[type[ValueOp]] = []


def _operation(cls: type[_Op]) -> type[_Op]:
    defined = irdl_op_definition(cls)
    OPERATIONS.append(defined)
    return defined


@_operation
class ConstantOp(ValueOp):
    """A string, a number, a list or None. Bools, ints and floats are `arith.constant`."""

    name = "shapecalc.constant"
    SIGNATURE: ClassVar = "() [value = a literal of type T] -> T"
    value = option(object)
    traits = traits_def(Pure())

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return not operands and holds(result, self.value)


@_operation
class ShapeOp(ValueOp):
    """`tensor.shape`"""

    name = "shapecalc.shape"
    SIGNATURE: ClassVar = Signature((TENSOR,), SHAPE)
    traits = traits_def(Pure())


@_operation
class DTypeOp(ValueOp):
    """`tensor.dtype`. Of a number it is bool, int64 or float32."""

    name = "shapecalc.dtype"
    SIGNATURE: ClassVar = "(tensor or number) -> string"
    traits = traits_def(Pure())

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return STRING if [*operands] in ([TENSOR], [NUMBER]) else None


@_operation
class TensorOp(ValueOp):
    """`Tensor(shape, dtype)`. Fails on a size that is negative or past int64."""

    name = "shapecalc.make_tensor"
    SIGNATURE: ClassVar = Signature((SHAPE, STRING), TENSOR)
    MEANING: ClassVar = checked.tensor
    BLAMED: ClassVar = slice(1)


@_operation
class ListOp(ValueOp):
    """`(a, b, ...)`"""

    name = "shapecalc.make_list"
    SIGNATURE: ClassVar = "(T, ...) -> list<T>"
    traits = traits_def(Pure())

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return isinstance(result, ListType) and all(each == result.element for each in operands)


@_operation
class LengthOp(ValueOp):
    """`len(items)`"""

    name = "shapecalc.length"
    SIGNATURE: ClassVar = Signature((_LIST,), INT)
    traits = traits_def(Pure())


@_operation
class GetOp(ValueOp):
    """`items[index]`, where a negative index counts from the end."""

    name = "shapecalc.get"
    SIGNATURE: ClassVar = Signature((_LIST, INT), T)
    MEANING: ClassVar = checked.item


@_operation
class SetOp(ValueOp):
    """A copy of `items` after `items[index] = value`."""

    name = "shapecalc.set"
    SIGNATURE: ClassVar = Signature((_LIST, INT, T), _LIST)
    MEANING: ClassVar = checked.with_item
    BLAMED: ClassVar = slice(2)


@_operation
class SliceOp(ValueOp):
    """`items[start:stop:step]`. Bounds are clamped, so the ends of int64 stand for no bound."""

    name = "shapecalc.slice"
    SIGNATURE: ClassVar = Signature((_LIST, INT, INT), _LIST)
    step = option(int, 1)
    traits = traits_def(Pure())

    def verify_step(self) -> None:
        super().verify_step()
        if self.step == 0:
            raise VerifyException("the step of a slice cannot be 0")


@_operation
class ConcatOp(ValueOp):
    """`left + right`"""

    name = "shapecalc.concat"
    SIGNATURE: ClassVar = Signature((_LIST, _LIST), _LIST)
    traits = traits_def(Pure())


class _Comparison(ValueOp):
    def verify_step(self) -> None:
        super().verify_step()
        if not is_comparable(self.operands[0].type):
            raise VerifyException("tensors and opaque values cannot be compared")


@_operation
class ContainsOp(_Comparison):
    """`value in items`"""

    name = "shapecalc.contains"
    SIGNATURE: ClassVar = Signature((_LIST, T), BOOL)
    traits = traits_def(Pure())


@_operation
class EqualOp(_Comparison):
    """`left == right`"""

    name = "shapecalc.equal"
    SIGNATURE: ClassVar = Signature((T, T), BOOL)
    traits = traits_def(Pure())


def is_comparable(type: Attribute) -> bool:
    if isinstance(type, ListType | OptionalType):
        return is_comparable(type.element)
    return type not in (TENSOR, OPAQUE)


@_operation
class SortOp(ValueOp):
    """`sorted(items)`, or with `unique`, `sorted(set(items))`."""

    name = "shapecalc.sort"
    SIGNATURE: ClassVar = Signature((SHAPE,), SHAPE)
    unique = option(bool, False)
    traits = traits_def(Pure())


@_operation
class EncodeOp(ValueOp):
    """`text.encode()`: the bytes of a string in UTF-8."""

    name = "shapecalc.encode"
    SIGNATURE: ClassVar = Signature((STRING,), SHAPE)
    traits = traits_def(Pure())


@_operation
class ReduceOp(ValueOp):
    """`sum`, `prod`, `min` or `max` of ints. The last two fail on an empty list."""

    name = "shapecalc.reduce"
    SIGNATURE: ClassVar = Signature((SHAPE,), INT)
    kind = option(str)

    def verify_step(self) -> None:
        super().verify_step()
        if self.kind not in ("sum", "prod", "min", "max"):
            raise VerifyException('the kind must be "sum", "prod", "min" or "max"')


@_operation
class ModOp(ValueOp):
    """`left % right`, which takes the sign of `right`, unlike `arith.remsi`."""

    name = "shapecalc.mod"
    SIGNATURE: ClassVar = Signature((INT, INT), INT)
    BLAMED: ClassVar = slice(1, 2)


@_operation
class PowerOp(ValueOp):
    """`base ** exponent` on floats. Fails where the result is no finite real number."""

    name = "shapecalc.pow"
    SIGNATURE: ClassVar = Signature((FLOAT, FLOAT), FLOAT)
    MEANING: ClassVar = checked.power


@_operation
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


@_operation
class SomeOp(ValueOp):
    """A value as an optional that is not None."""

    name = "shapecalc.some"
    SIGNATURE: ClassVar = Signature((T,), _OPTIONAL)
    traits = traits_def(Pure())


@_operation
class IsNoneOp(ValueOp):
    """`value is None`"""

    name = "shapecalc.is_none"
    SIGNATURE: ClassVar = Signature((_OPTIONAL,), BOOL)
    traits = traits_def(Pure())


@_operation
class UnwrapOp(ValueOp):
    """The value inside an optional. Fails on None."""

    name = "shapecalc.unwrap"
    SIGNATURE: ClassVar = Signature((_OPTIONAL,), T)
    MEANING: ClassVar = checked.present


@_operation
class BroadcastOp(ValueOp):
    """`broadcast(left, right)`"""

    name = "shapecalc.broadcast"
    SIGNATURE: ClassVar = Signature((SHAPE, SHAPE), SHAPE)
    MEANING: ClassVar = checked.broadcast_pair


@_operation
class PromoteOp(ValueOp):
    """`promote(dtypes and numbers...)`"""

    name = "shapecalc.promote"
    SIGNATURE: ClassVar = "(string or number, ...) -> string"
    MEANING: ClassVar = checked.promote
    BLAMED: ClassVar = slice(0)

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        return STRING if operands and all(each in (STRING, NUMBER) for each in operands) else None


@_operation
class DataDependentOp(ValueOp):
    """A size that only the kernel can tell. It may reach a result's shape, and nothing else."""

    name = "shapecalc.data_dependent"
    SIGNATURE: ClassVar = Signature((), INT)
