"""The named conversions that adapters apply to arguments.

Each gives the right value or raises `OperatorError`. Where MindSpore's own converter narrows,
pads or guesses in silence, these refuse.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from opdialect.dialects.ge.constants import Constant, numpy_dtype
from opdialect.dialects.ge.enums import ENUMS, enum_string
from opdialect.dialects.ge.settings import data_type, float32, refusal
from opdialect.dialects.ge.types import DataType
from opdialect.model.dtypes import DTYPES, INTEGERS, SCALAR_DTYPES
from opdialect.model.errors import OperatorError, counted
from opdialect.model.spec import Shape


class GraphTensor(ABC):
    """A tensor argument or result, as far as conversions need to know it."""

    shape: Shape
    dtype: str | None
    constant: Constant | None

    @abstractmethod
    def cast(self, dtype: str) -> "GraphTensor": ...

    @abstractmethod
    def broadcast_to(self, shape: tuple[int, ...]) -> "GraphTensor": ...

    def __repr__(self) -> str:
        return "a tensor"


class Conversion(NamedTuple):
    function: Callable[..., Any]
    yields: str | None
    """The GE type of the result, which an empty list does not tell."""
    takes_none: bool = False
    """Otherwise None passes through, and leaves its attribute unset or its input unconnected."""


_TYPE_IDS = {
    **{12: "string", 30: "bool", 32: "int8", 33: "int16", 34: "int32", 35: "int64", 37: "uint8"},
    **{38: "uint16", 39: "uint32", 40: "uint64", 41: "float32", 42: "float16", 43: "float32"},
    **{44: "float64", 45: "bfloat16", 51: "complex64", 52: "complex128", 53: "int4"},
}
"""The `TypeId`s of MindSpore 2.10 that name one dtype."""


def _exactly(wanted: type, value: Any) -> Any:
    if type(value) is not wanted:
        raise refusal(f"a value of type {wanted.__name__}", value)
    return value


_int = partial(_exactly, int)
_float = partial(_exactly, float)


def _sized_int(bits: int, value: Any) -> int:
    if not isinstance(value, Integral):
        raise refusal("an integer", value)
    if not -(1 << bits - 1) <= int(value) < 1 << bits - 1:
        raise OperatorError(f"{value} is outside the range of int{bits}")
    return int(value)


def _int_to_float(value: Any) -> float:
    import numpy

    if int(numpy.float32(_sized_int(64, _int(value)))) != value:
        raise OperatorError(f"float32 cannot hold {value} exactly")
    return float(value)


def _float_to_int(value: Any) -> int:
    if not _float(value).is_integer():
        raise OperatorError(f"{value} is no whole number")
    return _sized_int(64, int(value))


def _is_list(value: Any) -> bool:
    return type(value) in (tuple, list)


def _listed(value: Any) -> Any:
    return value if _is_list(value) else [value]


def _as_list(convert: Callable[[Any], Any], value: Any) -> tuple[Any, ...]:
    if isinstance(value, GraphTensor) and value.constant and value.dtype in INTEGERS:
        value = value.constant.array().tolist()
    return tuple(map(convert, _listed(value)))


def _tuple_of(convert: Callable[[Any], Any], value: Any) -> tuple[Any, ...]:
    return tuple(map(convert, _exactly(tuple, value)))


def _padded(value: Any, length: int = 4, fill: int = 1) -> tuple[int, ...]:
    if not _is_list(value) or not len(value) <= _int(length) <= 64:
        raise refusal(f"a list of at most {counted(length, 'integer')}", value)
    return (_int(fill),) * (length - len(value)) + tuple(map(_int, value))


def _spatial(value: Any) -> tuple[int, ...]:
    """The first two of the four that `padded` gives belong to the batch and the channels."""
    if _is_list(value) and len(value) > 2:
        raise refusal("at most a height and a width", value)
    return _padded(value, 2 + len(value) if _is_list(value) else 2)


def _in_layout(value: Any, layout: Any) -> tuple[int, ...]:
    values = _tuple_of(_int, value)
    if enum_string(ENUMS["format"], layout) != "NHWC":
        return values
    if len(values) != 4:
        raise refusal("four values in NCHW order", value)
    batch, channels, height, width = values
    return batch, height, width, channels


def _element(values: Any, index: Any) -> Any:
    if not _is_list(values) or not -len(values) <= _int(index) < len(values):
        raise refusal(f"a list that has an element {index}", values)
    return values[index]


def _dtype(value: Any) -> DataType:
    if isinstance(value, GraphTensor):
        return data_type(_known_dtype(value))
    if type(value) is int and value in _TYPE_IDS:
        return data_type(_TYPE_IDS[value])
    if not isinstance(value, DataType):
        raise refusal("a dtype that GE has", value)
    return value


def _dtypes(value: Any) -> tuple[DataType, ...]:
    return tuple(map(_dtype, _listed(value)))


def _own_enum(value: Any, table: Any) -> str:
    if not (words := _tuple_of(partial(_exactly, str), table)):
        raise refusal("a table of strings", table)
    return enum_string(dict(enumerate(words)), value)


def constant(value: Any, dtype: str | None = None) -> Constant:
    """A scalar, a list or a list of equally long lists. Its elements have one type."""
    import numpy

    if isinstance(value, str):
        return Constant("string", (), value.encode())
    rows = value if _is_list(value) and any(map(_is_list, value)) else [value]
    if len({len(row) if _is_list(row) else None for row in rows}) > 1:
        raise refusal("rows of one length", value)
    elements = [element for row in rows for element in _listed(row)]
    found = {SCALAR_DTYPES.get(kind, kind.__name__) for kind in map(type, elements)} or {"int64"}
    if len(found) > 1 or not found <= {*DTYPES}:
        raise refusal("numbers of one type, in at most two levels of lists", value)
    dtype = dtype or found.pop()
    if dtype not in DTYPES:
        raise refusal("the name of a numeric dtype", dtype)
    with numpy.errstate(all="ignore"):
        wide = numpy.asarray(value)
        narrow = wide.astype(numpy_dtype(dtype)) if wide.dtype != object else None
        if narrow is None or not _survives(wide, narrow):
            raise OperatorError(f"{dtype} cannot hold {value!r}")
    return Constant.of(narrow)


def _survives(wide: Any, narrow: Any) -> bool:
    """Floats may be rounded, but never to infinity or to zero."""
    import numpy

    if wide.dtype.kind != "f" or narrow.dtype.kind in "biu":
        return wide.tolist() == narrow.tolist()
    return bool(((numpy.isinf(wide) == numpy.isinf(narrow)) & ((wide == 0) == (narrow == 0))).all())


def _tensor(value: Any) -> GraphTensor:
    if not isinstance(value, GraphTensor):
        raise refusal("a tensor", value)
    return value


def _known_dtype(tensor: Any) -> str:
    if (dtype := _tensor(tensor).dtype) is None:
        raise OperatorError("a tensor's dtype is not known")
    return dtype


def rank(tensor: Any) -> int:
    if (shape := _tensor(tensor).shape) is None:
        raise OperatorError("a tensor's rank must be known")
    return len(shape)


def static_shape(tensor: Any) -> tuple[int, ...]:
    shape: Any = _tensor(tensor).shape
    if shape is None or not all(type(size) is int for size in shape):
        raise OperatorError("a tensor's sizes must all be known")
    return shape


def _axes(axes: Any, tensor: Any) -> Any:
    """To MindSpore no axes mean all of them; to GE they mean none."""
    if axes in (None, ()) or _tensor(tensor).shape == ():
        return tuple(range(rank(tensor)))
    return axes if isinstance(axes, GraphTensor) else _as_list(_int, axes)


def _cast(value: Any, like: Any) -> Any:
    dtype = _dtype(like).name
    if _is_list(value):
        return tuple([_tensor(member).cast(dtype) for member in value])
    return value.cast(dtype) if isinstance(value, GraphTensor) else constant(value, dtype)


def _broadcast(value: Any, like: Any) -> GraphTensor:
    shape = _tensor(like).shape
    is_same = _tensor(value).shape == shape and shape is not None and None not in shape
    return value if is_same else value.broadcast_to(static_shape(like))


def _to_tensor(value: Any, dtype: Any = None) -> Any:
    if isinstance(value, GraphTensor):
        return value if dtype is None else value.cast(data_type(dtype).name)
    return constant(value, dtype)


CONVERSIONS: dict[str, Conversion] = {
    "int": Conversion(_int, "Int"),
    "float": Conversion(float32, "Float"),
    "bool": Conversion(lambda value: _exactly(bool, value), "Bool"),
    "string": Conversion(lambda value: _exactly(str, value), "String"),
    "int32": Conversion(partial(_sized_int, 32), "Int"),
    "int64": Conversion(partial(_sized_int, 64), "Int"),
    "int_to_int32": Conversion(lambda value: _sized_int(32, _int(value)), "Int"),
    "int_to_float": Conversion(_int_to_float, "Float"),
    "int_to_bool": Conversion(lambda value: bool(_int(value)), "Bool"),
    "float_to_int": Conversion(_float_to_int, "Int"),
    "number_to_float": Conversion(
        lambda value: (
            float32(value) if type(value) is float else _int_to_float(_sized_int(64, value))
        ),
        "Float",
    ),
    "int_list": Conversion(partial(_as_list, _int), "ListInt"),
    "float_list": Conversion(partial(_tuple_of, _float), "ListFloat"),
    "as_float_list": Conversion(partial(_as_list, float32), "ListFloat"),
    "padded": Conversion(_padded, "ListInt"),
    "spatial": Conversion(_spatial, "ListInt"),
    "doubled": Conversion(lambda value: (_int(value), value), "ListInt"),
    "in_layout": Conversion(_in_layout, "ListInt"),
    "joined": Conversion(lambda value: ",".join(map(str, _tuple_of(_int, value))), "String"),
    "element": Conversion(_element, None),
    "count": Conversion(lambda values: len(_exactly(tuple, values)), "Int"),
    "dtype": Conversion(_dtype, "Type"),
    "dtype_list": Conversion(_dtypes, "ListType"),
    "dtype_number": Conversion(lambda value: _dtype(value).attribute_number, "Int"),
    "descriptor_number": Conversion(lambda value: _dtype(value).descriptor_number, "Int"),
    **{name: Conversion(partial(enum_string, table), "String") for name, table in ENUMS.items()},
    "enum": Conversion(_own_enum, "String"),
    "tensor": Conversion(_to_tensor, "Tensor"),
    "cast": Conversion(_cast, None),
    "broadcast": Conversion(_broadcast, None),
    "shape": Conversion(static_shape, "ListInt"),
    "axes": Conversion(_axes, "ListInt", takes_none=True),
    "or_else": Conversion(lambda value, other: other if value is None else value, None, True),
}
