"""Arguments in forms that the C++ does not read itself."""

from dataclasses import dataclass
from typing import Any

import mindspore
import numpy as np

from opdialect.model.conversions import HANDLERS, Unknown, convert, refusal
from opdialect.model.dtypes import DTYPES
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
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
        if not isinstance(value, tuple | list) and "tensor" not in casts:
            raise refusal(name, "a list of tensors", value)
        members = value if isinstance(value, tuple | list) else (value,)
        return tuple([_tensors(name, member, 0, casts) for member in members])
    if isinstance(value, mindspore.Tensor | TensorSpec):
        return value
    if "number" in casts and isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return convert(name, value, Kind.NUMBER)
    if isinstance(value, tuple | list) and any(cast.endswith("]") for cast in casts):
        return mindspore.Tensor(convert(name, value, Kind.NUMBER, 1))
    raise refusal(name, "a tensor or a number" if "number" in casts else "a tensor", value)
