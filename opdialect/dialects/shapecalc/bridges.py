"""Between a small tensor and the numbers that it holds.

A shape rule never reads a tensor's elements, so these stand only in programs and in the bodies of
composites. Like `tensor.extract`, both take a tensor as a value: see the note "isolated writes".
"""

from typing import Self

from xdsl.dialects import builtin
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, traits_def
from xdsl.traits import NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException

from opdialect.dialects.shapecalc.regions import type_inside
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT, SHAPE, TENSOR, ListType
from opdialect.dialects.step import Step

_DTYPES = {BOOL: "bool", INT: "int64", FLOAT: "float64"}


def _number_type(type: Attribute) -> Attribute:
    return type.element if isinstance(type, ListType) else type


def _element_type(tensor: Attribute) -> Attribute | None:
    """None if the type of the tensor leaves it open."""
    element = getattr(tensor, "element_type", None)
    return None if isinstance(element, builtin.NoneType) else element


class _Bridge(Step):
    @property
    def numbers(self) -> SSAValue:
        """The operand or result that is a number or a list."""
        raise NotImplementedError

    @property
    def is_list(self) -> bool:
        return isinstance(self.numbers.type, ListType)

    @property
    def dtype(self) -> str:
        """The dtype that holds its numbers."""
        return _DTYPES[_number_type(self.numbers.type)]


@irdl_op_definition
class FromTensorOp(_Bridge):
    """A tensor's elements as a list in row-major order, or its only element as a number.

    Any real tensor gives `f64`, one of integers or bools gives `i64`, and one of bools `i1`.
    """

    name = "shapecalc.from_tensor"
    traits = traits_def(NoMemoryEffect())

    @classmethod
    def on(cls, tensor: SSAValue, type: Attribute = SHAPE) -> Self:
        return cls.of([tensor], [type])

    @property
    def numbers(self) -> SSAValue:
        return self.results[0]

    def verify_step(self) -> None:
        takes_tensor = [*map(type_inside, self.operand_types)] == [TENSOR]
        if not takes_tensor or [_number_type(t) in _DTYPES for t in self.result_types] != [True]:
            raise VerifyException(
                "shapecalc.from_tensor has the form (tensor) -> i1, i64, f64 or a list of them"
            )
        tensor, wanted = self.operands[0].type, _number_type(self.numbers.type)
        element = _element_type(tensor)
        is_integer = isinstance(element, builtin.IntegerType | builtin.IndexType)
        fits = {
            BOOL: element == BOOL,
            INT: is_integer,
            FLOAT: is_integer or isinstance(element, builtin.AnyFloat),
        }
        if element is not None and not fits[wanted]:
            raise VerifyException(f"the elements of a {tensor} cannot be read as {wanted}")
        shape = tensor.get_shape() if isinstance(tensor, builtin.TensorType) else ()
        if not self.is_list and any(size not in (1, builtin.DYNAMIC_INDEX) for size in shape):
            raise VerifyException(f"a {tensor} is not one number; read it as a list")


@irdl_op_definition
class ToTensorOp(_Bridge):
    """A list as a tensor of rank 1, or a number as one of rank 0, of bool, int64 or float64."""

    name = "shapecalc.to_tensor"
    traits = traits_def(Pure())

    @classmethod
    def on(cls, numbers: SSAValue, type: Attribute | None = None) -> Self:
        """Without `type`, the result is a builtin tensor whose length inference fills in."""
        shape = [builtin.DYNAMIC_INDEX] if isinstance(numbers.type, ListType) else []
        return cls.of([numbers], [type or builtin.TensorType(_number_type(numbers.type), shape)])

    @property
    def numbers(self) -> SSAValue:
        return self.operands[0]

    def verify_step(self) -> None:
        gives_tensor = [*map(type_inside, self.result_types)] == [TENSOR]
        if not gives_tensor or [_number_type(t) in _DTYPES for t in self.operand_types] != [True]:
            raise VerifyException(
                "shapecalc.to_tensor has the form (i1, i64, f64 or a list of them) -> tensor"
            )
        tensor, element = self.results[0].type, _number_type(self.numbers.type)
        rank = 1 if self.is_list else 0
        has_other_rank = isinstance(tensor, builtin.TensorType) and tensor.get_num_dims() != rank
        if has_other_rank or _element_type(tensor) not in (None, element):
            raise VerifyException(
                f"a {self.numbers.type} gives a tensor of {element} and rank {rank}, not {tensor}"
            )
