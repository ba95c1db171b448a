"""Turns what a caller passes into what a definition declares.

Stubs, `infer`, the verifier and the check of defaults all go through these functions, in the
order handler, conversion, constraints. `name` is always the argument's, for the message.
"""

import math
import reprlib
import sys
from collections.abc import Callable
from enum import Enum
from numbers import Integral, Real
from typing import Any

from opdialect.model.definition import Argument, Port
from opdialect.model.dtypes import DTYPES, INT64_MAX, INT64_MIN, KNOWN_DTYPES
from opdialect.model.errors import OperatorError, suggest
from opdialect.model.kinds import INT_KINDS, KINDS, NUMBER_KINDS, Kind


class Unknown:
    """Base of the values that only a run will tell. Conversions let them through."""

    __slots__ = ()
    is_list = False


def refusal(name: str, expected: str, value: object) -> OperatorError:
    return OperatorError(f"'{name}' must be {expected}, got {reprlib.repr(value)}")


def dtype_name(name: str, value: Any) -> str:
    """The name of a dtype given as a name, a dtype of NumPy or PyTorch, or a NumPy scalar type."""
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        value = str(value).removeprefix("torch.")
    if isinstance(value, type) and hasattr(value, "itemsize"):
        import numpy

        value = numpy.dtype(value)
    spelled = value if isinstance(value, str) else getattr(value, "name", None)
    if not isinstance(spelled, str):
        raise refusal(name, "a dtype", value)
    if spelled not in KNOWN_DTYPES:
        raise OperatorError(f"'{name}' names no dtype: '{spelled}'{suggest(spelled, DTYPES)}")
    return spelled


def convert(name: str, value: Any, kind: str, depth: int = 0, casts: tuple[str, ...] = ()) -> Any:
    """A value that is no tensor, as plain Python scalars in `depth` levels of tuples."""
    if kind == Kind.ANY and not depth:
        return value
    if isinstance(value, Unknown):
        return (value,) if depth and not value.is_list else value
    # A NumPy scalar always counts as a number; an array only where tensors are cast.
    if hasattr(value, "tolist") and kind != Kind.DTYPE:
        is_scalar = not hasattr(value, "__len__") or issubclass(type(value), str)
        if is_scalar or "tensor" in casts:
            value = value.tolist()
            if depth and not is_scalar and not isinstance(value, list):
                value = [value]
            elif not depth and isinstance(value, list) and len(value) == 1:
                value = value[0]
    if not depth:
        if casts and isinstance(value, tuple | list) and len(value) == 1 and _listed(casts):
            return convert(name, value[0], kind, 0, _listed(casts))
        return _convert_scalar(name, value, kind, casts)
    if not isinstance(value, tuple | list):
        if not any(cast in _SCALAR_CASTS for cast in casts):
            raise refusal(name, f"a list of {kind}", value)
        value = (value,)
    if depth == 1 and casts:
        casts = (*_listed(casts), *[cast for cast in casts if not cast.endswith("]")])
    return tuple([convert(name, element, kind, depth - 1, casts) for element in value])


def _listed(casts: tuple[str, ...]) -> tuple[str, ...]:
    """The kinds of the elements of the lists that `casts` allows."""
    return tuple([cast[cast.index("[") + 1 : -1] for cast in casts if cast.endswith("]")])


_SCALAR_CASTS = NUMBER_KINDS | {"string"}


def for_tensor(name: str, value: Any, casts: tuple[str, ...]) -> Any:
    """What was given in place of a tensor, as a Python number or a tuple of them.

    Hosts call this for whatever is not one of their tensors. `model.scalars` says how the number
    goes on from here.
    """
    kinds = [cast for cast in casts if cast in NUMBER_KINDS]
    if kinds and is_number(value):
        return _number_for_tensor(name, value.item() if hasattr(value, "item") else value, kinds)
    listed = NUMBER_KINDS.intersection(_listed(casts))
    if listed and isinstance(value, tuple | list):
        return convert(name, value, min(listed) if len(listed) == 1 else Kind.NUMBER, 1)
    raise refusal(name, _tensor_or(kinds), value)


def tensor_list(name: str, value: Any, casts: tuple[str, ...] = ()) -> tuple[Any, ...]:
    """The members of what was given for a list of tensors, which may be cast from one tensor."""
    if isinstance(value, (tuple, list)):
        return tuple(value)
    if "tensor" not in casts:
        raise refusal(name, "a list of tensors", value)
    return (value,)


def is_number(value: object) -> bool:
    """Whether it is a real scalar of Python or NumPy. NumPy's bool is no `Real`."""
    return isinstance(value, Real) or type(value).__name__ in ("bool", "bool_")


def _number_for_tensor(name: str, value: Any, kinds: list[str]) -> bool | int | float:
    if isinstance(value, bool):
        if "bool" in kinds or "number" in kinds:
            return value
    elif isinstance(value, Integral):
        int_kinds = INT_KINDS.intersection(kinds)
        if "number" in kinds or any(int(value) >= _lowest(kind) for kind in int_kinds):
            return int(value)
        if "float" in kinds:
            return _convert_scalar(name, value, Kind.FLOAT, ())
    elif "float" in kinds or "number" in kinds:
        return float(value)
    raise refusal(name, _tensor_or(kinds), value)


def _lowest(kind: str) -> float:
    lowest = KINDS[kind].lowest
    return -math.inf if lowest is None else lowest


def _tensor_or(kinds: list[str]) -> str:
    shown = ["number"] if "number" in kinds else kinds
    return _either(("a tensor", *(KINDS[kind].noun for kind in shown)))


def _convert_scalar(name: str, value: Any, kind: str, casts: tuple[str, ...]) -> Any:
    is_bool = isinstance(value, bool)
    is_int = type(value) is int or (
        isinstance(value, Integral) and (not is_bool or "bool" in casts or "number" in casts)
    )
    is_cast_float = isinstance(value, float) and ("float" in casts or "number" in casts)
    match kind:
        case _ if kind in INT_KINDS:
            lowest = max(_lowest(kind), INT64_MIN)
            if not (is_int or (is_cast_float and float(value).is_integer())):
                raise refusal(name, "a whole number" if is_cast_float else "an int", value)
            if not lowest <= int(value) <= INT64_MAX:
                raise refusal(name, f"between {lowest} and {INT64_MAX}", value)
            return int(value)
        case Kind.BOOL:
            is_cast_int = is_int and ("number" in casts or not INT_KINDS.isdisjoint(casts))
            if is_bool or is_cast_int or is_cast_float:
                return bool(value)
        case Kind.FLOAT | Kind.NUMBER:
            if is_bool and kind == Kind.NUMBER:
                return value
            if is_int and kind == Kind.NUMBER:
                return _convert_scalar(name, value, Kind.INT, casts)
            if is_int and abs(int(value)) > sys.float_info.max:
                raise refusal(name, "within the range of float64", value)
            if is_int:
                return float(value)
            if isinstance(value, Real) and not is_bool:
                return float(value)
        case Kind.STRING | Kind.ENUM:
            if isinstance(text := value.value if isinstance(value, Enum) else value, str):
                return text
        case Kind.DTYPE:
            return dtype_name(name, value)
    raise refusal(name, KINDS[kind].noun, value)


def check_range(name: str, value: Any, minimum: float | None, maximum: float | None) -> None:
    if isinstance(value, tuple):
        for element in value:
            check_range(name, element, minimum, maximum)
    elif isinstance(value, int | float):
        # Negated, so that NaN is refused.
        if minimum is not None and not value >= minimum:
            raise refusal(name, f"at least {minimum}", value)
        if maximum is not None and not value <= maximum:
            raise refusal(name, f"at most {maximum}", value)


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if isinstance(value, tuple):
        for element in value:
            check_choice(name, element, choices)
    elif isinstance(value, str) and value not in choices:
        listed = ", ".join(map(repr, choices))
        raise OperatorError(
            f"'{name}' must be one of {listed}, got {value!r}{suggest(value, choices)}"
        )


def check_dtype(name: str, dtype: str, dtypes: tuple[str, ...]) -> None:
    if dtype not in dtypes:
        raise OperatorError(f"'{name}' must have dtype {_either(dtypes)}, got {dtype}")


def check_rank(name: str, rank: int, ranks: tuple[int, ...]) -> None:
    if rank not in ranks:
        raise OperatorError(f"'{name}' must have rank {_either(ranks)}, got {rank}")


def check_tensor(port: Port, dtype: str | None, rank: int | None) -> None:
    """Applies a port's constraints to as much of a tensor as is known."""
    if port.dtypes and dtype is not None:
        check_dtype(port.name, dtype, port.dtypes)
    if port.ranks and rank is not None:
        check_rank(port.name, rank, port.ranks)


def _either(options: tuple[object, ...]) -> str:
    *others, last = map(str, options)
    return f"{', '.join(others)} or {last}" if others else last


def _pair(value: Any) -> Any:
    is_scalar = isinstance(value, Real) or (isinstance(value, Unknown) and not value.is_list)
    return (value, value) if is_scalar else value


def _spatial_pair(value: Any) -> Any:
    """Also takes the last two of four values given in NCHW order."""
    is_nchw = isinstance(value, tuple | list) and len(value) == 4
    return value[2:] if is_nchw else _pair(value)


HANDLERS: dict[str, Callable[[Any], Any]] = {
    "to_pair": _pair,
    "to_2d_paddings": _pair,
    "to_kernel_size": _spatial_pair,
    "to_strides": _spatial_pair,
    "to_rates": _spatial_pair,
    "to_dilations": _spatial_pair,
    "to_output_padding": _spatial_pair,
}
"""MindSpore's `arg_handler`s. Its `str_to_enum` and `dtype_to_type_id` are kinds here."""


def accept(argument: Argument, value: Any) -> Any:
    """All the steps for one argument that is no operand."""
    if value is None and argument.optional:
        return None
    name = argument.name
    if argument.handler:
        value = HANDLERS[argument.handler](value)
    value = convert(name, value, argument.kind, argument.depth, argument.accepted_casts)
    if argument.minimum is not None or argument.maximum is not None:
        check_range(name, value, argument.minimum, argument.maximum)
    if choices := argument.choices or argument.dtypes:
        check_choice(name, value, choices)
    return value
