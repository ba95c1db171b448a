"""The steps of a rule on sizes that may be symbolic. It stands in for `model.checked`.

On plain numbers each step means what it means there. On a `SymInt`, every `bool()` adds a guard,
which limits the sizes that a compiled or exported program takes. So conditions stay symbolic up to
the requirement that needs them, and no size is compared with the ends of int64.

The example input gives a size a value, its *hint*. A size that depends on data has none.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import SymBool, SymFloat, SymInt

from opdialect.model import checked, vocabulary
from opdialect.model.checked import OperatorError, item, nonempty, present, with_item
from opdialect.model.vocabulary import Tensor

__all__ = ["OperatorError", "item", "nonempty", "present", "with_item"]

SYMBOLS = (SymInt, SymFloat, SymBool)

_EXAMPLES = {SymInt: 0, SymFloat: 0.0, SymBool: False}


class Budget(checked.Budget):
    """A loop fixes the number of its turns, so it needs no guard on their bound as well."""

    __slots__ = ()

    def range(self, stop: Any, start: Any = 0, step: Any = 1) -> range:
        return super().range(int(stop), int(start), int(step))


def hint(value: Any) -> Any:
    """What it is for the example input, or None if that does not tell. Asking adds no guard."""
    return value.node.hint if isinstance(value, SYMBOLS) else value


def shown(value: Any) -> Any:
    """As a message has it, which is as it would be on the example input."""
    if isinstance(value, tuple):
        return tuple(map(shown, value))
    return value if hint(value) is None else hint(value)


def holds(condition: Any) -> bool:
    """Whether a requirement is met. If so, PyTorch may assume it, and checks it at run time."""
    if type(condition) is bool:
        return condition
    if hint(condition) is False or is_certain(negation(condition)):
        return False
    torch._check(condition)
    return True


def is_certain(condition: Any) -> bool:
    """Whether it holds for all sizes. Asking adds no guard."""
    if type(condition) is bool:
        return condition
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(condition)


def _is_known(condition: Any) -> bool:
    """Whether it holds, with a guard if need be. False where only the data would tell."""
    return is_certain(condition) if hint(condition) is None else bool(condition)


def negation(condition: Any) -> Any:
    return not condition if type(condition) is bool else torch.sym_not(condition)


def both(first: Any, second: Callable[[], Any]) -> Any:
    if hint(first) is None and not is_certain(negation(first)):
        return first & second()
    return second() if first else False


def either(first: Any, second: Callable[[], Any]) -> Any:
    if hint(first) is None and not is_certain(first):
        return first | second()
    return True if first else second()


def equal(left: Any, right: Any) -> Any:
    """Python's own `==` on tuples compares elements before lengths, each with a guard."""
    if not (isinstance(left, tuple) and isinstance(right, tuple)):
        return left == right
    if len(left) != len(right):
        return False
    comparisons = [*map(equal, left, right)]
    if any(each is False for each in comparisons):
        return False
    # One difference is reason enough, and it alone need be guarded.
    if differences := [each for each in comparisons if hint(each) is False]:
        return differences[0]
    # One guard for each pair lets PyTorch see that its two sizes are one.
    undecided = [each for each in comparisons if not _is_known(each)]
    return reduce(operator.and_, undecided, True)


def contains(items: tuple[Any, ...], value: Any) -> Any:
    comparisons = [equal(each, value) for each in items]
    if any(map(is_certain, comparisons)):
        return True
    possible = [each for each in comparisons if not is_certain(negation(each))]
    matches = [each for each in possible if hint(each)]
    return matches[0] if matches else reduce(operator.or_, possible, False)


def least(first: Any, *others: Any) -> Any:
    """Like `min`, it takes the values or one tuple of them."""
    return reduce(torch.sym_min, (first, *others) if others else first)


def greatest(first: Any, *others: Any) -> Any:
    return reduce(torch.sym_max, (first, *others) if others else first)


def distinct(items: tuple[Any, ...]) -> list[Any]:
    """For `set`, which cannot hold a symbol."""
    if not any(isinstance(each, SYMBOLS) for each in items):
        return [*set(items)]
    return [each for at, each in enumerate(items) if each not in items[:at]]


def as_int(value: Any) -> Any:
    return torch.sym_ite(value, 1, 0) if isinstance(value, SymBool) else torch.sym_int(value)


def as_float(value: Any) -> Any:
    return torch.sym_float(as_int(value) if isinstance(value, SymBool) else value)


def divisor(value: Any, of: str) -> Any:
    return value if holds(value != 0) else checked.divisor(0, of)


def int64(value: Any, of: str) -> Any:
    return value if isinstance(value, SYMBOLS) else checked.int64(value, of)


def product(sizes: tuple[Any, ...], of: str) -> Any:
    is_symbolic = any(isinstance(size, SYMBOLS) for size in sizes)
    return math.prod(sizes) if is_symbolic else checked.product(sizes, of)


def power(base: Any, exponent: Any, of: str) -> Any:
    example = checked.power(shown(base), shown(exponent), of)
    is_symbolic = any(isinstance(each, SYMBOLS) for each in (base, exponent))
    return base**exponent if is_symbolic else example


def rounded(value: Any, rounding: str, of: str) -> Any:
    if isinstance(value, SymFloat):
        return checked.ROUNDINGS[rounding](value)  # pyright: ignore[reportArgumentType]
    if isinstance(value, SYMBOLS):
        return as_int(value)
    return checked.rounded(value, rounding, of)


def of_its_kind(value: Any) -> Any:
    """A plain number in place of a symbol, for a step that asks only what kind of number it is."""
    return _EXAMPLES.get(type(value), value)


def number_dtype(number: Any) -> str:
    return checked.number_dtype(of_its_kind(number))


def promote(*members: Any) -> str:
    return vocabulary.promote(*map(of_its_kind, members))


def broadcast_pair(left: tuple[Any, ...], right: tuple[Any, ...], of: str) -> tuple[Any, ...]:
    """A size that depends on data is taken not to be 1, as in PyTorch's own operators."""
    longer, shorter = (left, right) if len(left) >= len(right) else (right, left)
    sizes = list(longer)
    for axis, size in enumerate(shorter, len(longer) - len(shorter)):
        if _is_known(sizes[axis] == 1):
            sizes[axis] = size
        elif not _is_known(size == 1) and not holds(size == sizes[axis]):
            raise vocabulary.broadcast_error(shown(left), shown(right), of)
    return tuple(sizes)


def tensor(shape: Sequence[Any], dtype: str, of: str) -> Tensor:
    """A size of None depends on the data."""
    for size in shape:
        if size is not None and not holds(int64(size, of) >= 0):
            raise checked.negative_size(shown(size), of)
    return Tensor(shape, checked.known_dtype(dtype))
