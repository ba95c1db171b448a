"""The words that may stand in a port's type."""

from opdialect.dialects.ge.types import DATA_TYPES
from opdialect.model.dtypes import COMPLEXES, FLOATS, INTEGERS

DTYPE_NAMES = {dtype.ge_name: dtype.name for dtype in DATA_TYPES.values()}

_COMPLEX = ("complex32", *COMPLEXES)
_REAL = (*FLOATS, *INTEGERS)
_NUMBER = (*_REAL, *_COMPLEX, "qint8", "qint32", "quint8")
_BASIC = (*_NUMBER, "qint16", "quint16")

MEMBERS: dict[str, tuple[str, ...]] = {
    **{ge_name: (name,) for ge_name, name in DTYPE_NAMES.items()},
    "ALL": (*_BASIC, "bool", "string", "resource"),
    "BasicType": _BASIC,
    "NumberType": _NUMBER,
    "RealNumberType": _REAL,
    "OrdinaryType": (*_REAL, *_COMPLEX, "bool", "string"),
    "UnaryDataType": (*FLOATS, *_COMPLEX),
    "FloatingDataType": ("float16", "float32", "float64"),
    "IntegerDataType": INTEGERS,
    "IndexNumberType": ("int32", "int64"),
}
"""The dtypes that each name stands for. The sets are those of GraphEngine 2.4."""

MISSPELLINGS = {
    "DT_FLOAT32": "DT_FLOAT",
    "DT_FLOAT64": "DT_DOUBLE",
    "DT_BFLOAT16": "DT_BF16",
    "DT_B16": "DT_BF16",
    "DI_UINT16": "DT_UINT16",
    "DT_RESOURSE": "DT_RESOURCE",
    "REALNUMBERTYPE": "RealNumberType",
    "float16": "DT_FLOAT16",
    "float32": "DT_FLOAT",
}
"""Found in GE's own headers, with what each is taken to mean."""

FILLERS = frozenset(("ge", "TensorType", "ListTensorType", "OrderedTensorTypeList"))
