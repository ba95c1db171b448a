"""Attributes that are valid by construction. xDSL would spend ten times as long verifying them."""

from collections.abc import Iterable
from typing import TypeVar

from xdsl.dialects.builtin import ArrayAttr, IntAttr, NoneAttr, TensorType
from xdsl.ir import Attribute

_Attribute = TypeVar("_Attribute", bound=Attribute)

NO_ENCODING = NoneAttr()


def unchecked(cls: type[_Attribute], **fields: object) -> _Attribute:
    attribute = object.__new__(cls)
    vars(attribute).update(fields)
    return attribute


def unchecked_tensor(
    element: Attribute, sizes: Iterable[IntAttr], encoding: Attribute = NO_ENCODING
) -> TensorType:
    shape = unchecked(ArrayAttr, data=tuple(sizes))
    return unchecked(TensorType, shape=shape, element_type=element, encoding=encoding)
