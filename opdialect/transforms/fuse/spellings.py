"""The other ways to write a call, which give the very same result."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import prod
from typing import TypeAlias

from opdialect.model.dtypes import COMPLEXES
from opdialect.model.sizes import Size, exact_quotient
from opdialect.operators.operator import OperatorUse
from opdialect.transforms.fuse.calls import Given, Scalar, axes_of, rank_of
from opdialect.transforms.staging.building import dtype_of_tensor

Arguments: TypeAlias = Sequence[Given]
_Respelling: TypeAlias = Callable[[Arguments], Iterator[Arguments]]

_EXACTLY_SQUARED = ("float16", "float32", "float64")
"""The dtypes in which the kernels compute a power of 2 as a product."""


def _as_they_are(arguments: Arguments) -> Iterator[Arguments]:
    yield arguments


def _with_a_number(arguments: Arguments) -> Iterator[Arguments]:
    if isinstance(arguments[1], Scalar):
        yield arguments


def _scaled_by_one(arguments: Arguments) -> Iterator[Arguments]:
    yield (*arguments, Scalar(1))


def _unscaled(arguments: Arguments) -> Iterator[Arguments]:
    *operands, alpha = arguments
    if isinstance(alpha, Scalar) and alpha.value == 1:
        yield operands


def _twice(arguments: Arguments) -> Iterator[Arguments]:
    yield (*arguments, *arguments)


def _once(arguments: Arguments) -> Iterator[Arguments]:
    if arguments[0] is arguments[1]:
        yield arguments[:1]


def _as_power(arguments: Arguments) -> Iterator[Arguments]:
    """Of `x * x`, or of `square(x)`."""
    if arguments[0] is arguments[-1] and dtype_of_tensor(arguments[0]) in _EXACTLY_SQUARED:
        yield arguments[0], Scalar(2)


def _power_as_square(arguments: Arguments) -> Iterator[Arguments]:
    base, exponent = arguments
    dtype = dtype_of_tensor(base)
    if not isinstance(exponent, Scalar) or exponent.value != 2:
        return
    if dtype in _EXACTLY_SQUARED and exponent.dtype in (None, dtype):
        yield (base,)


def _power_as_product(arguments: Arguments) -> Iterator[Arguments]:
    for (base,) in _power_as_square(arguments):
        yield base, base


def _swap_as_permutation(arguments: Arguments) -> Iterator[Arguments]:
    tensor, *swapped = arguments
    rank = rank_of(tensor) or 0
    if axes := axes_of(tuple([each.value for each in swapped if isinstance(each, Scalar)]), rank):
        first, second = axes
        order = [*range(rank)]
        order[first], order[second] = second, first
        yield tensor, Scalar(tuple(order), rank=rank)


def _permutation_as_swap(arguments: Arguments) -> Iterator[Arguments]:
    tensor, order = arguments
    rank = rank_of(tensor) or 0
    axes = axes_of(order.value, rank) if isinstance(order, Scalar) else None
    moved = [Scalar(at, rank=rank) for at, axis in enumerate(axes or ()) if at != axis]
    if len(moved) == 2:
        yield tensor, *moved
        yield tensor, *reversed(moved)


def _other_shapes(arguments: Arguments) -> Iterator[Arguments]:
    """With the size that -1 stands for, and with -1 in each place where it could not fail."""
    tensor, given = arguments
    if not isinstance(given, Scalar) or not isinstance(shape := given.value, tuple):
        return
    if -1 in shape:
        if given.elements is None:
            return
        others = prod(size for size in shape if size != -1)
        rest = exact_quotient(given.elements, others) if others != 0 else None
        if rest is None:
            return
        shape = tuple([rest if size == -1 else size for size in shape])
        yield tensor, Scalar(shape)
    for at in range(len(shape)):
        others = shape[:at] + shape[at + 1 :]
        # A size that only a run tells may be 0, and then -1 stands for nothing.
        if not any(isinstance(size, Size) or size == 0 for size in others):
            yield tensor, Scalar((*shape[:at], -1, *shape[at + 1 :]))


_AS_POWER = {"ms.pow": _as_power, "ms.pow_tensor_scalar": _as_power}
_AS_PRODUCT = {"ms.mul": _power_as_product, "ms.square": _power_as_square}
_RESPELLINGS: dict[str, dict[str, _Respelling]] = {
    "ms.add": {"ms.add_ext": _scaled_by_one},
    "ms.add_ext": {"ms.add": _unscaled},
    "ms.sub": {"ms.sub_ext": _scaled_by_one},
    "ms.sub_ext": {"ms.sub": _unscaled},
    "ms.mul": {"ms.muls": _with_a_number, "ms.square": _once, **_AS_POWER},
    "ms.muls": {"ms.mul": _as_they_are},
    "ms.square": {"ms.mul": _twice, **_AS_POWER},
    "ms.div": {"ms.divs": _with_a_number},
    "ms.divs": {"ms.div": _as_they_are},
    "ms.pow": {"ms.pow_tensor_scalar": _with_a_number, **_AS_PRODUCT},
    "ms.pow_tensor_scalar": {"ms.pow": _as_they_are, **_AS_PRODUCT},
    "ms.transpose": {"ms.transpose_ext": _permutation_as_swap},
    "ms.transpose_ext": {"ms.transpose": _swap_as_permutation},
    "ms.reshape": {"ms.reshape": _other_shapes},
}
"""By the operator that a program has, and then by the one that a body may have in its place."""


@cache
def names_for(operator: str) -> frozenset[str]:
    """The operators as which a use of `operator` may be written."""
    return frozenset([operator, *_RESPELLINGS.get(operator, ())])


def spellings(
    op: OperatorUse, arguments: Arguments, wanted: "type[OperatorUse]"
) -> list[Arguments]:
    """Each list of arguments with which the operator `wanted` does what `op` does."""
    found = _in_both_orders(type(op), op, arguments) if op.name == wanted.name else []
    if respell := _RESPELLINGS.get(op.name, {}).get(wanted.name):
        for own in _in_both_orders(type(op), op, arguments):
            for other in respell(own):
                found += _in_both_orders(wanted, op, other)
    return found


def _in_both_orders(
    operator: "type[OperatorUse]", op: OperatorUse, arguments: Arguments
) -> list[Arguments]:
    definition = operator.SCHEMA.definition
    # A complex product may round differently in the other order, where the machine fuses its steps.
    if not definition.commutative or dtype_of_tensor(op.results[0]) in COMPLEXES:
        return [arguments]
    names = [argument.name for argument in definition.arguments]
    first, second = map(names.index, definition.commutative)
    if arguments[first] is arguments[second]:
        return [arguments]
    swapped = [*arguments]
    swapped[first], swapped[second] = arguments[second], arguments[first]
    return [arguments, swapped]
