"""Making attributes that are known to be valid. xDSL's checks take most of its time for one."""

from typing import TypeVar

from xdsl.dialects.builtin import ArrayAttr, IntAttr, TensorType
from xdsl.ir import Attribute

_Attribute = TypeVar("_Attribute", bound=Attribute)

_new = object.__new__
_set = object.__setattr__
"""Attributes are frozen, so their own `__setattr__` refuses."""


def unchecked_attribute(cls: type[_Attribute], **parameters: Attribute) -> _Attribute:
    """As `cls.new`, for parameters that are known to be valid."""
    attribute = _new(cls)
    for name in parameters:
        _set(attribute, name, parameters[name])
    return attribute


def unchecked_data(cls: type[_Attribute], data: object) -> _Attribute:
    """As `cls(data)`, for a kind of `Data`."""
    attribute = _new(cls)
    _set(attribute, "data", data)
    return attribute


def unchecked_tensor_type(
    sizes: tuple[IntAttr, ...], element: Attribute, encoding: Attribute
) -> TensorType:
    """As `TensorType(element, sizes, encoding)`."""
    tensor = _new(TensorType)
    _set(tensor, "shape", unchecked_data(ArrayAttr, sizes))
    _set(tensor, "element_type", element)
    _set(tensor, "encoding", encoding)
    return tensor
