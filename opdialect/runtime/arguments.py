"""The steps of a stub on arguments that are no tensors, on any target."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from opdialect.model import conversions
from opdialect.model.conversions import HANDLERS, check_choice, check_range, tensor_list
from opdialect.model.errors import OperatorError
from opdialect.runtime.autograd.watched import WAYS_OUT, Watched
from opdialect.runtime.numpy.dtypes import numpy_dtype

__all__ = ["HANDLERS", "check_choice", "check_range", "convert", "tensor_list"]

_Stub = TypeVar("_Stub", bound=Callable[..., Any])


class _Required:
    def __repr__(self) -> str:
        return "<required>"


REQUIRED: Any = _Required()
"""The default of a required argument that follows one with a default."""


def missing(name: str) -> OperatorError:
    return OperatorError(f"missing argument '{name}'")


def convert(name: str, value: Any, kind: str, depth: int = 0, casts: tuple[str, ...] = ()) -> Any:
    if type(value) is Watched:
        value = _as_constant(name, value)
    elif depth and isinstance(value, tuple | list) and Watched in map(type, value):
        value = [_as_constant(name, each) if type(each) is Watched else each for each in value]
    return conversions.convert(name, value, kind, depth, casts)


def _as_constant(name: str, value: Watched) -> Any:
    if value.is_followed:
        raise OperatorError(f"'{name}' is taken as a number, which has no gradient; {WAYS_OUT}")
    return value.detached()


def ints(name: str, value: Any, casts: tuple[str, ...] = ()) -> tuple[int, ...]:
    """`convert` for a list of ints, quick on the usual forms."""
    if type(value) is tuple:
        items = value
    elif type(value) is list:
        items = tuple(value)
    elif "int" in casts:
        items = (value,)
    else:
        return convert(name, value, "int", 1, casts)
    for item in items:
        if type(item) is not int or item.bit_length() > 63:
            return convert(name, value, "int", 1, casts)
    return items


def dtype(name: str, value: Any, depth: int = 0, casts: tuple[str, ...] = ()) -> Any:
    """`convert` for dtypes, after which NumPy knows their names."""
    names = convert(name, value, "dtype", depth, casts)
    if depth or names == "bfloat16":
        numpy_dtype("bfloat16")
    return names


def also_keywords(parameters: dict[str, str]) -> Callable[[_Stub], _Stub]:
    """Lets `**{"from": 1}` reach the parameter that had to be spelled `from_`."""

    def decorate(stub: _Stub) -> _Stub:
        @wraps(stub)
        def call(*values: Any, **keywords: Any) -> Any:
            renamed = {parameters.get(name, name): value for name, value in keywords.items()}
            if len(renamed) < len(keywords):
                raise TypeError(f"{stub.__name__}() got one argument under two names")
            return stub(*values, **renamed)

        return cast(_Stub, call)

    return decorate
