"""The numbers of a program as tensors of a graph, by the rule in `model.scalars`."""

from typing import Any

from opdialect.dialects.ge.conversions import constant
from opdialect.model import scalars
from opdialect.model.dtypes import COMPLEXES, INTEGERS, SCALAR_DTYPES
from opdialect.model.errors import OperatorError
from opdialect.model.scalars import INTEGER_RANGES, Use
from opdialect.model.sizes import Size
from opdialect.transforms.lower_ge.graph import Graph, Tensor
from opdialect.transforms.lower_ge.widening import HALVES


def number_in(value: Any) -> scalars.Number | Size | None:
    """The number that an argument stands for, if any. A `Size` is known only in a run."""
    plain = value.plain if type(value) is Tensor else value
    return plain if type(plain) in SCALAR_DTYPES or isinstance(plain, Size) else None


def as_operand(graph: Graph, use: Use, name: str, value: Any, dtype: str) -> Tensor:
    """A number that meets tensors of `dtype`. The operator must compute in the dtype it gets."""
    number = number_in(value)
    if number is None:
        return value
    if isinstance(number, Size):
        return value.cast(_dtype_for_any_size(use, name, dtype))
    operand = scalars.operand(use, name, number, dtype)
    if operand.rest:
        raise scalars.out_of_range(name, number, operand.dtype)
    return graph.constant(constant(operand.value, operand.dtype))


def _dtype_for_any_size(use: Use, name: str, dtype: str) -> str:
    if use is Use.TRUTH:
        return "bool"
    if dtype in INTEGER_RANGES:
        if use in (Use.TERM, Use.FACTOR) and dtype != "bool":
            return dtype
        if dtype == "uint64" or (use in (Use.STORED, Use.UNKNOWN) and dtype != "int64"):
            raise OperatorError(f"'{name}' is a size that {dtype} may not hold; use int64")
        return "int64"
    if use in (Use.STORED, Use.LOWER_BOUND, Use.UPPER_BOUND):
        return dtype
    if use is Use.UNKNOWN and dtype in HALVES:
        raise OperatorError(f"'{name}' is a size that {dtype} may not hold; use float32")
    if use in (Use.FACTOR, Use.QUOTIENT, Use.UNKNOWN):
        return "float32" if dtype in HALVES else dtype
    return "complex128" if dtype in COMPLEXES else "float64"


def result_dtype(name: str, computing: str | None, result: str | None) -> str | None:
    """What an operator gives when the number `name` makes it compute in another dtype."""
    if result in INTEGERS and computing != result:
        raise OperatorError(
            f"'{name}' needs {computing}, and GE cannot check that the result fits {result}; "
            f"cast the tensor to {computing} first"
        )
    return result if result == "bool" or computing in INTEGER_RANGES else computing
