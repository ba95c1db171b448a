"""Element types, by their NumPy names, and MindSpore's rules for promoting them."""

from collections.abc import Iterable

from opdialect.model.errors import OperatorError

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEXES = ("complex64", "complex128")
DTYPES = ("bool", *INTEGERS, *FLOATS, *COMPLEXES)

ELEMENT_BYTES = {
    **dict.fromkeys(("bool", "int8", "uint8"), 1),
    **dict.fromkeys(("int16", "uint16", "float16", "bfloat16"), 2),
    **dict.fromkeys(("int32", "uint32", "float32"), 4),
    **dict.fromkeys(("int64", "uint64", "float64", "complex64"), 8),
    "complex128": 16,
}

FOREIGN_DTYPES: tuple[str, ...] = (
    *("int4", "int2", "uint2", "uint1", "complex32", "string", "string_ref"),
    *("qint8", "qint16", "qint32", "quint8", "quint16"),
    *("dual", "dual_sub_int8", "dual_sub_uint8", "resource", "variant", "undefined"),
)
"""Element types that imported definitions may name, but that no kernel here computes with."""

KNOWN_DTYPES = frozenset(DTYPES + FOREIGN_DTYPES)

INT64_MIN = -(2**63)
INT64_MAX = 2**63 - 1

SCALAR_DTYPES: dict[type, str] = {bool: "bool", int: "int64", float: "float32"}
"""What a Python scalar becomes when no tensor decides for it."""

_CATEGORIES = (("bool",), INTEGERS, FLOATS, COMPLEXES)
_CATEGORY = {dtype: level for level, members in enumerate(_CATEGORIES) for dtype in members}
_MIXED = {
    frozenset(("int8", "uint8")): "int16",
    frozenset(("float16", "bfloat16")): "float32",
    frozenset(("float64", "complex64")): "complex128",
}


def promote_tensors(left: str, right: str) -> str:
    """The dtype in which two tensors meet."""
    if left == right:
        return left
    pair = frozenset((left, right))
    if pair <= _CATEGORY.keys():
        if "bool" in pair:
            return right if left == "bool" else left
        if pair.isdisjoint(UNSIGNED[1:]):
            return _MIXED.get(pair) or max(pair, key=_width)
    raise OperatorError(f"{left} and {right} have no common dtype")


def promote_scalar(tensor: str, scalar: str) -> str:
    """A scalar changes a tensor's dtype only when it is of a higher category."""
    return scalar if _CATEGORY[scalar] > _CATEGORY.get(tensor, len(_CATEGORIES)) else tensor


def promote_all(tensors: Iterable[str], scalars: Iterable[str] = ()) -> str:
    """The common dtype of some tensors and of some scalars, given by their `SCALAR_DTYPES`."""
    common = "bool"
    for position, dtype in enumerate(tensors):
        common = promote_tensors(common, dtype) if position else dtype
    for dtype in scalars:
        common = promote_scalar(common, dtype)
    return common


def list_dtype(elements: Iterable[object]) -> str:
    """The dtype of a list of numbers that is given for a tensor."""
    return promote_all(
        (), [SCALAR_DTYPES.get(type(each), "int64") for each in elements] or ["int64"]
    )


def _width(dtype: str) -> int:
    return -1 if dtype == "uint8" else DTYPES.index(dtype)


def group_dtype(
    names: Iterable[str],
    tensors: Iterable[str],
    scalars: Iterable[str] = (),
    written: Iterable[tuple[str, str]] = (),
) -> str:
    """The dtype of the group of arguments `names`.

    `written` holds the name and dtype of each member that is written, and so cannot be cast.
    """
    try:
        common = promote_all(tensors, scalars)
    except OperatorError as error:
        raise OperatorError(f"{' and '.join(map(repr, names))} cannot meet: {error}") from None
    for name, dtype in written:
        if dtype != common:
            raise OperatorError(f"'{name}' is written in place, so its {dtype} cannot be {common}")
    return common


def accumulated(dtype: str) -> str:
    """The dtype in which elements add up or multiply by default."""
    return "int64" if dtype == "bool" or dtype in INTEGERS else dtype
