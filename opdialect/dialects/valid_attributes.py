"""Making attributes that are known to be valid. xDSL's checks take most of its time for one."""

from typing import TypeVar

from xdsl.ir import Attribute

_Attribute = TypeVar("_Attribute", bound=Attribute)


def unchecked_attribute(cls: type[_Attribute], **parameters: Attribute) -> _Attribute:
    """As `cls.new`, for parameters that are known to be valid."""
    attribute = object.__new__(cls)
    vars(attribute).update(parameters)
    return attribute


def unchecked_data(cls: type[_Attribute], data: object) -> _Attribute:
    """As `cls(data)`, for a kind of `Data`."""
    attribute = object.__new__(cls)
    object.__setattr__(attribute, "data", data)
    return attribute
