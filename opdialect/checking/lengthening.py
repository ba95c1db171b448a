"""Makes one axis of a valid call long, together with all that the rule ties to it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

from opdialect.checking.calls import (
    Call,
    Shape,
    extent,
    map_tensors,
    shape_of,
    shapes_in,
    spec,
)
from opdialect.checking.harness import Harness
from opdialect.model.dtypes import FLOATS
from opdialect.model.kinds import Kind
from opdialect.model.nests import flatten, map_leaves
from opdialect.model.spec import TensorSpec

LONG = 2**10 + 8
"""No power of two, which divides exactly, but a multiple of the usual group sizes."""

_WIDEST = 8
"""The elements that a tensor may have for each step along the long axis."""
_AXES_PER_CALL = 3
_MOST_GROUPS = 22
_MOST_RESULTS = 16
_CALLS_PER_WAY = 3


class LongCall(NamedTuple):
    call: Call
    results: list[Shape]
    """The shapes of its float results."""

    @property
    def shapes(self) -> list[Shape]:
        return shapes_in(self.call) + self.results

    @property
    def width(self) -> int:
        """The elements of its largest tensor for each step along the long axis."""
        return max(map(extent, self.shapes), default=0) // LONG

    @property
    def is_leading(self) -> bool:
        return any(map(_is_strided, self.shapes))

    @property
    def is_reduced(self) -> bool:
        return any(extent(shape) < LONG for shape in self.results)

    @property
    def way(self) -> Hashable:
        """What decides the order of a sum: which tensors are long, strided, or a lone number,
        and which attributes may name the long axis."""
        forms = [(extent(s) >= LONG, _is_strided(s), extent(s) == 1) for s in self.shapes]
        shape = next((each for each in self.shapes if LONG in each), (LONG,))
        axis = {shape.index(LONG), shape.index(LONG) - len(shape)}
        lists = [value if type(value) is tuple else (value,) for value in self.call]
        names_axis = [any(type(n) is int and n in axis for n in each) for each in lists]
        return *forms, *names_axis


def _is_strided(shape: Shape) -> bool:
    """Whether the steps along the long axis lie apart in memory."""
    return LONG in shape and extent(shape[shape.index(LONG) + 1 :]) > 1


def long_calls(harness: Harness, calls: Sequence[Call]) -> Iterator[LongCall]:
    """One for each way of being long, then a second for each, and so on."""
    by_way: dict[Hashable, dict[Call, LongCall]] = {}
    for call in calls:
        sizes = _sizes_in(harness, call)
        for chosen in harness.random.sample(range(len(sizes)), min(len(sizes), _AXES_PER_CALL)):
            long = _lengthened(harness, call, sizes, chosen)
            if long and 1 <= long.width <= _WIDEST and len(long.results) < _MOST_RESULTS:
                by_way.setdefault(long.way, {})[long.call] = long
    queues = [[*found.values()] for found in by_way.values()]
    for turn in range(_CALLS_PER_WAY):
        yield from (queue[turn] for queue in queues if turn < len(queue))


def _lengthened(harness: Harness, call: Call, sizes: list[int], chosen: int) -> LongCall | None:
    """With the size at `chosen` long, and the others as short as the rule lets them be."""

    def attempt(new_sizes: list[int]) -> LongCall | None:
        remaining = iter(new_sizes)
        return _if_valid(harness, _map_sizes(harness, call, lambda _: next(remaining)))

    for group in _tied_groups(harness, sizes, chosen):
        longer = [LONG if at in group else size for at, size in enumerate(sizes)]
        if long := attempt(longer):
            break
    else:
        return None
    # One size of 2 is kept, as NumPy adds up a lone column more accurately than one of several.
    for size in sorted({*longer} - {LONG, 1, 2}):
        for short in (1, 2) if 2 in longer else (2,):
            shorter = [short if each == size else each for each in longer]
            if narrower := attempt(shorter):
                long, longer = narrower, shorter
                break
    return long


def _tied_groups(harness: Harness, sizes: list[int], chosen: int) -> list[tuple[int, ...]]:
    """Guesses at the sizes that must stay equal to the chosen one. Mostly the fewest come first."""
    equal = [at for at, size in enumerate(sizes) if size == sizes[chosen] and at != chosen]
    subsets = (subset for count in range(len(equal)) for subset in combinations(equal, count))
    groups = [(chosen, *subset) for subset in (*islice(subsets, _MOST_GROUPS), equal)]
    return groups[::-1] if harness.random.random() < 0.3 else groups


def _if_valid(harness: Harness, call: Call) -> LongCall | None:
    """Also None without a float result. A size that depends on the data counts as long."""
    verdict = harness.probe(call)
    if verdict.refusal is not None:
        return None
    if verdict.results is None:
        # Without a rule, a long result is the safe guess.
        return LongCall(call, [(LONG,)])
    shapes = [
        tuple(LONG if size is None else size for size in tensor.shape)
        for tensor in flatten(verdict.results)
        if tensor.dtype in FLOATS
    ]
    return LongCall(call, shapes) if shapes else None


def _sizes_in(harness: Harness, call: Call) -> list[int]:
    sizes: list[int] = []

    def note(size: int) -> int:
        sizes.append(size)
        return size

    _map_sizes(harness, call, note)
    return sizes


def _map_sizes(harness: Harness, call: Call, function: Callable[[int], int]) -> Call:
    """Changes the sizes of tensors, and the ints that may stand for one, as in a target shape."""
    known = {size for shape in shapes_in(call) for size in shape}

    def tensor(old: TensorSpec) -> TensorSpec:
        return spec(tuple(map(function, shape_of(old))), old.dtype)

    def number(old: Any) -> Any:
        is_size = type(old) is int and old > 1 and (old in known or not known)
        return function(old) if is_size else old

    return tuple(
        map_leaves(number, value) if argument.kind is Kind.INT else map_tensors(value, tensor)
        for argument, value in zip(harness.definition.arguments, call, strict=True)
    )
