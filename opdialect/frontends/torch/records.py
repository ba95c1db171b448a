"""Checked access to the JSON of a `.pt2` file, whose schema is in `torch/_export/serde`."""

from typing import Any, TypeAlias, TypeVar, cast

from opdialect.model.errors import OperatorError

Record: TypeAlias = dict[str, Any]

_T = TypeVar("_T")

_NOUNS: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
}

_DTYPES = {
    **dict(enumerate(("uint8", "int8", "int16", "int32", "int64"), 1)),
    **dict(enumerate(("float16", "float32", "float64"), 6)),
    **dict(enumerate(("complex64", "complex128", "bool", "bfloat16"), 10)),
    **{28: "uint16", 34: "uint32", 35: "uint64"},
}
_OTHER_DTYPES = {9: "complex32", **dict.fromkeys(range(29, 34), "float8")}

_NOT_FINITE = ("Infinity", "-Infinity", "NaN")

STRIDED = 7
"""The layout of all tensors that are not sparse."""


def damaged(problem: str) -> OperatorError:
    return OperatorError(f"the file is damaged: {problem}")


def checked(value: Any, cls: type[_T], name: str) -> _T:
    if cls is float and (value in _NOT_FINITE or (type(value) is int and abs(value) < 2**63)):
        value = float(value)
    if type(value) is not cls:
        raise damaged(f"'{name}' must be {_NOUNS[cls]}")
    if type(value) is str and not value.isascii():
        value = value.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair.
    return cast(_T, value)


def field(record: Any, name: str, cls: type[_T], default: _T | None = None) -> _T:
    value = record.get(name) if type(record) is dict else None
    return checked(default if value is None else value, cls, name)


def variant(union: Any, name: str) -> tuple[str, Any]:
    """A union is an object with one key, such as `{"as_int": 3}`."""
    if type(union) is not dict or len(union) != 1:
        raise damaged(f"'{name}' must be an object with one key")
    return next(iter(union.items()))


def dtype_numbered(number: Any) -> str:
    if (dtype := _DTYPES.get(checked(number, int, "dtype"))) is None:
        raise OperatorError(f"the dtype {_OTHER_DTYPES.get(number, number)} is not supported")
    return dtype
