"""The core's facts about dtypes, as the C++ tables that include/opdialect/dtypes.h declares."""

from collections.abc import Callable

from opdialect.backends.mindspore import cpp
from opdialect.model.dtypes import DTYPES, SCALAR_DTYPES, promote_scalar, promote_tensors
from opdialect.model.errors import OperatorError
from opdialect.model.scalars import FLOAT_FORMATS, INTEGER_RANGES

Promotion = Callable[[str, str], str]


def write_dtype_tables() -> str:
    source = cpp.Source("opdialect/dtypes.h")
    with source.namespace("opdialect"):
        source.add(f"const size_t kDtypeCount = {len(DTYPES)};")
        source.wrapped("const DtypeFacts kDtypes[] = {", [*map(_facts, DTYPES)], "};")
        for name, promote in (("Tensor", promote_tensors), ("Scalar", promote_scalar)):
            rows = [_row(promote, dtype) for dtype in DTYPES]
            source.wrapped(f"const char* const k{name}Promotions[] = {{", rows, "};")
        for scalar, dtype in SCALAR_DTYPES.items():
            name = f"k{scalar.__name__.title()}Dtype"
            source.add(f"const std::string_view {name} = {cpp.string(dtype)};")
    return source.text()


def _facts(dtype: str) -> str:
    if dtype in INTEGER_RANGES:
        fields = [f"{bound}.0L" for bound in INTEGER_RANGES[dtype]]
    else:
        format = FLOAT_FORMATS[dtype]
        values = (-format.largest, format.largest, format.digits, format.smallest_normal)
        fields = [*map(repr, values)]
    return cpp.braced([cpp.string(dtype), *fields])


def _row(promote: Promotion, left: str) -> str:
    cells = []
    for right in DTYPES:
        try:
            cells.append(cpp.string(promote(left, right)))
        except OperatorError:
            cells.append("nullptr")
    return ", ".join(cells)
