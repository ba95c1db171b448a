"""Computes a built-in operator ahead, with its NumPy kernel, when all its tensors are constants."""

from collections.abc import Iterator
from typing import Any

from opdialect.dialects.ge.constants import Constant, numpy_dtype
from opdialect.model.built_in import built_in_kernel
from opdialect.model.errors import OperatorError
from opdialect.model.limits import FOLDED_ELEMENTS
from opdialect.model.nests import map_leaves
from opdialect.transforms.ahead_of_time import computed_arrays, element_count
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

    if (kernel := built_in_kernel(definition.op_name)) is None:
        return None
    try:
        arrays = iter(computed_arrays(kernel, map(_arrays, call.arguments.values())))
    except (IndexError, ValueError, ArithmeticError) as error:
        raise OperatorError(f"its constant arguments are invalid: {error}") from None

    def constant(like: Tensor) -> Tensor:
        assert like.dtype is not None
        array = next(arrays).astype(numpy_dtype(like.dtype), copy=False)
        return call.graph.constant(Constant.of(array))

    return map_leaves(constant, call.results)


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if type(value) is Tensor:
        yield value
    elif type(value) in (list, tuple):
        for member in value:
            yield from _tensors_in(member)


def _size(tensors: list[Any]) -> float:
    return element_count(tensor.shape for tensor in _tensors_in(tensors))


def _arrays(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_arrays, value))
    return value.constant.array() if isinstance(value, Tensor) and value.constant else value
