"""Arguments in forms that the C++ does not read itself."""

from dataclasses import dataclass
from typing import Any

import mindspore
import numpy as np

from opdialect.model.conversions import HANDLERS, Unknown, convert, for_tensor, tensor_list
from opdialect.model.dtypes import DTYPES, list_dtype
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.scalars import Use, operand
from opdialect.model.spec import TensorSpec
from opdialect.runtime.arguments import REQUIRED, missing

DTYPES_BY_NAME = {name: getattr(mindspore, name) for name in DTYPES}


@dataclass(frozen=True)
class GraphNumber(Unknown):
    """A number that is no constant of the graph."""

    code: int
    """Twice its place among such numbers, counted from 1, plus one for a float."""


def dtype_name(dtype: Any) -> str:
    return str(dtype).lower()


def spec_key(tensor: Any) -> Any:
    """The shape and dtype of anything that stands for a tensor in `infer`, or else None."""
    if isinstance(tensor, mindspore.Tensor):
        return tensor.shape, dtype_name(tensor.dtype)
    if isinstance(tensor, np.ndarray):
        return tensor.shape, tensor.dtype.name
    return tensor.key if isinstance(tensor, TensorSpec) else None


def spec_of(shape: Any, dtype: str | None) -> TensorSpec:
    sizes = shape and tuple(size if isinstance(size, int) else None for size in shape)
    return TensorSpec.trusted(sizes, dtype)


def plain_form(
    operator: str,
    name: str,
    value: Any,
    handler: str | None,
    kind: str,
    depth: int,
    casts: tuple[str, ...],
) -> Any:
    """`value` as tensors, Python scalars and tuples of them."""
    try:
        if value is REQUIRED:
            raise missing(name)
        if kind == Kind.TENSOR:
            return _tensors(name, value, depth, casts)
        if isinstance(value, mindspore.Type):
            value = dtype_name(value)
        return convert(name, HANDLERS[handler](value) if handler else value, kind, depth, casts)
    except OperatorError as error:
        raise error.within(operator) from None


def _tensors(name: str, value: Any, depth: int, casts: tuple[str, ...]) -> Any:
    if depth:
        members = tensor_list(name, value, casts)
        return tuple([_tensors(name, member, 0, casts) for member in members])
    if isinstance(value, mindspore.Tensor | TensorSpec):
        return value
    if isinstance(value, GraphNumber):
        for_tensor(name, 0.0 if value.code % 2 else 0, casts)
        return value
    numbers = for_tensor(name, value, casts)
    if isinstance(numbers, tuple):
        dtype = list_dtype(numbers)
        elements = [operand(Use.UNKNOWN, name, each, dtype).value for each in numbers]
        return mindspore.Tensor(np.array(elements, dtype))
    return convert(name, numbers, Kind.NUMBER)
