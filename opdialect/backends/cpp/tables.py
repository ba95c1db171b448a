"""The model's dtypes and kinds, as the C++ tables that native/include/opdialect/tables.h has."""

from collections.abc import Callable

from opdialect.backends.cpp import syntax
from opdialect.model.dtypes import DTYPES, SCALAR_DTYPES, promote_scalar, promote_tensors
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.scalars import FLOAT_FORMATS, INTEGER_RANGES

Promotion = Callable[[str, str], str]

NATIVE_KINDS = [kind for kind in Kind if kind is Kind.TENSOR or kind.python_types]
"""The kinds that C++ can hold, in the order of `kKinds`."""


def write_tables() -> str:
    source = syntax.Source("opdialect/tables.h")
    with source.namespace("opdialect"):
        source.add(f"const size_t kDtypeCount = {len(DTYPES)};")
        source.wrapped("const DtypeFacts kDtypes[] = {", [*map(_facts, DTYPES)], "};")
        for name, promote in (("Tensor", promote_tensors), ("Scalar", promote_scalar)):
            rows = [_row(promote, dtype) for dtype in DTYPES]
            source.wrapped(f"const char* const k{name}Promotions[] = {{", rows, "};")
        for scalar, dtype in SCALAR_DTYPES.items():
            name = f"k{scalar.__name__.title()}Dtype"
            source.add(f"const std::string_view {name} = {syntax.string(dtype)};")
        source.add(f"const size_t kKindCount = {len(NATIVE_KINDS)};")
        source.wrapped("const KindFacts kKinds[] = {", [*map(_kind_facts, NATIVE_KINDS)], "};")
    return source.text()


def _kind_facts(kind: Kind) -> str:
    lowest = [] if kind.lowest is None else [syntax.integer(kind.lowest)]
    return syntax.braced([syntax.string(kind), f"Base::{kind.base.title()}", *lowest])


def _facts(dtype: str) -> str:
    if dtype in INTEGER_RANGES:
        fields = [f"{bound}.0L" for bound in INTEGER_RANGES[dtype]]
    else:
        format = FLOAT_FORMATS[dtype]
        values = (-format.largest, format.largest, format.digits, format.smallest_normal)
        fields = [*map(repr, values)]
    return syntax.braced([syntax.string(dtype), *fields])


def _row(promote: Promotion, left: str) -> str:
    cells = []
    for right in DTYPES:
        try:
            cells.append(syntax.string(promote(left, right)))
        except OperatorError:
            cells.append("nullptr")
    return ", ".join(cells)
