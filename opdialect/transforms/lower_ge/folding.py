"""Computes a built-in operator ahead, with its NumPy kernel, when all its tensors are constants."""

import math
from collections.abc import Iterator
from typing import Any

from opdialect.dialects.ge.constants import Constant, numpy_dtype
from opdialect.model.built_in import built_in_kernel
from opdialect.model.errors import OperatorError
from opdialect.model.limits import FOLDED_ELEMENTS
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.graph import Tensor


def folded(call: Call) -> list[Any] | None:
    """The results as constants, or None if the call has to stay in the graph."""
    definition = call.definition
    tensors = [*_tensors_in([*call.arguments.values()])]
    if any(tensor.is_computed for tensor in tensors):
        return None
    if definition.has_hidden_effects or definition.writes_arguments:
        return None
    if None in call.results or _size(call.results) > _size(tensors) + FOLDED_ELEMENTS:
        return None

    import numpy

    if (kernel := built_in_kernel(definition.op_name)) is None:
        return None
    try:
        with numpy.errstate(all="ignore"):
            arrays = kernel(*map(_arrays, call.arguments.values()))
    except (IndexError, ValueError, ArithmeticError) as error:
        raise OperatorError(f"its constant arguments are invalid: {error}") from None

    def constants(array: Any, like: Any) -> Any:
        if type(like) is list:
            return [*map(constants, array, like)]
        return call.graph.constant(Constant.of(numpy.asarray(array, numpy_dtype(like.dtype))))

    return constants(arrays if len(call.results) > 1 else [arrays], call.results)


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if type(value) is Tensor:
        yield value
    elif type(value) in (list, tuple):
        for member in value:
            yield from _tensors_in(member)


def _size(tensors: list[Any]) -> float:
    """Infinite if a size depends on the data."""
    shapes: list[Any] = [tensor.shape for tensor in _tensors_in(tensors)]
    is_known = all(shape is not None and {*map(type, shape)} <= {int} for shape in shapes)
    return sum(map(math.prod, shapes)) if is_known else math.inf


def _arrays(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_arrays, value))
    return value.constant.array() if isinstance(value, Tensor) and value.constant else value
