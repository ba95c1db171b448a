"""The backward of an operator that has a kernel, for eager mode and for graphs alike.

MindSpore's `jit` compiles all of this, so it keeps to that Python.
"""

import math
from collections.abc import Callable
from typing import Any

import mindspore
from mindspore import Tensor, ops
from mindspore.ops.auto_generate import gen_ops_prim
from mindspore.ops.operations._inner_ops import DynamicBroadcastGradientArgs
from mindspore.ops.primitive import constexpr

from opdialect.model.broadcasting import broadcast_axes
from opdialect.model.dtypes import COMPLEXES
from opdialect.model.errors import OperatorError
from opdialect.runtime.mindspore.forms import dtype_name

_BLOCK = 16
_sum = gen_ops_prim.ReduceSum(keep_dims=False, skip_mode=True)
_broadcast_axes = DynamicBroadcastGradientArgs()


@constexpr
def refuse(operator: str, message: str) -> None:
    raise OperatorError(message).within(operator)


def nested(layout: Any, tensors: Any) -> Any:
    """Puts `tensors` where `layout` has their positions, alone or in tuples."""
    placed = ()
    for place in layout:
        if place is None:
            placed += (None,)
        elif isinstance(place, tuple):
            placed += (nested(place, tensors),)
        else:
            placed += (tensors[place],)
    return placed


@constexpr
def _stretched_axes(operator: str, given: Any, shape: Any) -> tuple[int, ...]:
    try:
        return broadcast_axes(given, shape)
    except OperatorError as error:
        raise OperatorError(f"cannot differentiate '{operator}': {error}") from None


@constexpr
def _accumulator(dtype: Any) -> Any:
    """MindSpore's CPU kernel adds up one element after another, in the tensor's own dtype."""
    return mindspore.complex128 if dtype_name(dtype) in COMPLEXES else mindspore.float64


@constexpr
def _as_blocks(shape: Any, axis: int) -> tuple[int, int, int]:
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def _cascaded_sum(terms: Tensor, axis: int) -> Tensor:
    """Adds blocks of terms, and then blocks of those sums, so no chain of roundings is long."""
    shape = terms.shape
    before, count, after = _as_blocks(shape, axis)
    terms = ops.reshape(terms, (before, count, after))
    for _ in range(_levels(count)):
        blocks = count // _BLOCK
        whole = ops.reshape(terms[:, : blocks * _BLOCK], (before * blocks, _BLOCK, after))
        sums = ops.reshape(_sum(whole, (1,)), (before, blocks, after))
        terms = ops.concat((sums, terms[:, blocks * _BLOCK :]), 1) if count % _BLOCK else sums
        count = blocks + count % _BLOCK
    return ops.reshape(_sum(terms, (1,)), (*shape[:axis], 1, *shape[axis + 1 :]))


@constexpr
def _levels(count: int) -> int:
    return 0 if count <= 2 * _BLOCK else 1 + _levels(count // _BLOCK + count % _BLOCK)


def _fitted(operator: str, gradient: Tensor, argument: Tensor) -> Tensor:
    """Undoes broadcasting and promotion."""
    given, shape, wide = gradient.shape, argument.shape, _accumulator(gradient.dtype)
    if not (ops.isconstant(given) and ops.isconstant(shape)):
        axes = _broadcast_axes(shape, given)[0]
        gradient = ops.reshape(_sum(ops.cast(gradient, wide), axes), shape)
    elif given != shape:
        axes = _stretched_axes(operator, given, shape)
        if gradient.dtype == wide and 0 not in given:
            for axis in axes:
                gradient = _cascaded_sum(gradient, axis)
        else:
            gradient = _sum(ops.cast(gradient, wide), axes)
        gradient = ops.reshape(gradient, shape)
    return gradient if gradient.dtype == argument.dtype else ops.cast(gradient, argument.dtype)


def differentiate(
    operator: str,
    rule: Callable[..., Any] | None,
    arguments: Any,
    is_tensor: tuple[bool, ...],
    results: Any,
    douts: Any,
) -> Any:
    """One gradient or None for each tensor among `arguments`, with lists flattened."""
    if rule is None:
        return refuse(operator, "it has no gradient rule; attach one with @operator.gradient")
    yielded = rule(*(arguments + results + douts))
    gradients, position = (), 0
    for at in range(len(arguments)):
        if is_tensor[at]:
            members, parts = arguments[at], yielded[position]
            position += 1
            if not isinstance(members, tuple):
                members, parts = () if members is None else (members,), (parts,)
            for index in range(len(members)):
                if parts is None or parts[index] is None:
                    gradients += (None,)
                else:
                    gradients += (_fitted(operator, parts[index], members[index]),)
    return gradients
