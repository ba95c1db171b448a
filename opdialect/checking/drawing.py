"""Random arguments that meet their declared constraints, or break just one."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil, floor, inf, prod
from random import Random
from typing import Any

from opdialect.checking.calls import (
    LONGEST,
    Call,
    Shape,
    shape_of,
    shapes_in,
    spec,
    tensors_in,
    with_item,
    without_item,
)
from opdialect.model.definition import Argument, Definition
from opdialect.model.dtypes import DTYPES, FLOATS
from opdialect.model.kinds import Kind
from opdialect.model.spec import TensorSpec

# A value is listed as often as it should come up.
_RANKS = (0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5)
_SIZES = (0, *(1, 2, 3) * 5, *(2, 3, 4) * 3, 4, 4, 5, 5, 5, 6, 7, 8)
_LONG_SIZES = (12, 16, 17, 33, 64, 65, 130, 257)
_INTS = (*(0, 1, 2) * 4, 1, 1, 2, 3, 3, 3, 4, 5, 7, -1, -1, -1, -2, -2, -3, -4)
_REALS = (*(0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, -0.5, -1.0) * 3, 0.001, 0.9, -2.5, 300.0, inf, -inf)
_NUMBERS = (*_REALS, *_INTS, 300, True, False)
_LENGTHS = (0, 1, 1, 1, 2, 2, 2, 3, 3, 4)
_RELATIONS = ("same", "same", "same", "tail", "head", "ones", "mixed", "merged", "near")
_COMMON_DTYPES = (*DTYPES, *FLOATS, "float32", "float32", "float64", "int32", "int64")


class Drawer:
    def __init__(
        self, definition: Definition, constants: Iterable[Any], largest: int, random: Random
    ) -> None:
        """Numbers and strings also come from `constants`; ints only up to `largest`."""
        self.arguments = definition.arguments
        self.random = random
        constants = list(constants)
        whole = {each for each in constants if type(each) is int and 4 < abs(each) <= largest}
        self._ints = sorted({each + step for each in whole for step in (-1, 0, 1)})
        self._reals = [each for each in constants if type(each) is float]
        self._strings = sorted({each for each in constants if type(each) is str} - {*DTYPES})

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, options: Sequence[Any]) -> Any:
        return options[int(self.random.random() * len(options))]

    def call(self) -> Call:
        call: Call = ()
        for argument in self.arguments:
            call += (self.value(argument, call),)
        return call

    def value(self, argument: Argument, call: Call) -> Any:
        """Leans towards the shapes and dtypes that `call` already has."""
        if argument.optional and self.chance(0.35):
            return None
        if not argument.required and self.chance(0.2):
            return argument.default
        others = tensors_in(call)
        if argument.kind is not Kind.TENSOR:
            takes_scalar = argument.handler or argument.kind in argument.accepted_casts
            depth = 0 if takes_scalar and self.chance(0.15) else argument.depth
            return self._attribute(argument, depth, others)
        if argument.depth:
            members: list[TensorSpec] = []
            for _ in range(self.pick(_LENGTHS)):
                members.append(self._tensor(argument, members or others))
            return tuple(members)
        if argument.takes_number and not argument.written and self.chance(0.15):
            return self.pick(_NUMBERS)
        return self._tensor(argument, others)

    def varied(self, argument: Argument, value: Any, call: Call) -> Any:
        """A neighbour of `value`, or now and then a new draw."""
        if type(value) is TensorSpec and self.chance(0.8):
            if self.chance(0.2):
                return spec(value.shape, self.dtype(argument))
            shape = self._varied_list(shape_of(value), self.size(call))
            is_allowed = not argument.ranks or len(shape) in argument.ranks
            return spec(shape if is_allowed else self._ranked(argument, shape), value.dtype)
        if type(value) is tuple and value and self.chance(0.6):
            member = self.pick(value)
            if argument.kind is Kind.TENSOR:
                return self._varied_list(value, self.varied(_member_of(argument), member, call))
            new = self._attribute(argument, argument.depth - 1, tensors_in(call))
            return self._varied_list(value, new)
        return self.value(argument, call)

    def violations(self, argument: Argument, value: Any) -> Iterator[Any]:
        """Values like `value` that the declaration may refuse."""
        yield from (None, "some text", (), 1.5)
        yield spec((2,), "float32") if argument.is_operand else 2**70
        if type(value) is tuple and value:
            for member in self.violations(_member_of(argument), value[-1]):
                yield (*value[:-1], member)
        elif type(value) is TensorSpec:
            if others := [dtype for dtype in DTYPES if dtype not in (argument.dtypes or DTYPES)]:
                yield spec(value.shape, self.pick(others))
            if argument.ranks:
                for rank in (max(min(argument.ranks) - 1, 0), max(argument.ranks) + 1):
                    yield spec((2,) * rank, value.dtype)
        elif argument.kind is Kind.DTYPE:
            yield self.pick(DTYPES)
        elif not argument.is_operand:
            yield -1 if argument.minimum is None else argument.minimum - 1
            yield float("nan") if argument.maximum is None else argument.maximum + 1

    def size(self, call: Call) -> int:
        if self._ints and self.chance(0.05):
            return abs(self.pick(self._ints))
        if self.chance(0.02):
            return self.pick(_LONG_SIZES)
        if self.chance(0.3) and (sizes := [n for shape in shapes_in(call) for n in shape]):
            return self.pick(sizes)
        return self.pick(_SIZES)

    def dtype(self, argument: Argument | None = None) -> str:
        dtype = self.pick(_COMMON_DTYPES)
        if argument is None or not argument.dtypes or dtype in argument.dtypes:
            return dtype
        return self.pick([each for each in argument.dtypes if each in DTYPES] or argument.dtypes)

    def _tensor(self, argument: Argument, others: Sequence[TensorSpec]) -> TensorSpec:
        model = self.pick(others) if others else None
        if model and self.chance(0.75):
            shape = self._related(shape_of(model))
        else:
            shape = tuple([self.size(()) for _ in range(self.pick(argument.ranks or _RANKS))])
        is_alike = model and model.dtype in (argument.dtypes or DTYPES) and self.chance(0.8)
        dtype = model.dtype if model and is_alike else self.dtype(argument)
        return spec(self._ranked(argument, shape), dtype)

    def _ranked(self, argument: Argument, shape: Shape) -> Shape:
        if not argument.ranks or len(shape) in argument.ranks:
            return shape
        rank = self.pick(argument.ranks)
        return (*shape, *[self.pick(_SIZES) for _ in range(rank - len(shape))])[:rank]

    def _related(self, shape: Shape) -> Shape:
        cut = self.random.randint(0, len(shape))
        match self.pick(_RELATIONS):
            case "tail":
                return shape[cut:]
            case "head":
                return shape[:cut]
            case "ones":
                return tuple([1 if self.chance(0.5) else size for size in shape])
            case "mixed":
                return tuple(self.random.sample(shape, len(shape)))
            case "merged":
                return (*shape[:cut], prod(shape[cut : cut + 2]), *shape[cut + 2 :])
            case "near":
                return self._varied_list(shape, self.pick(_SIZES))
            case _:
                return shape

    def _varied_list(self, items: tuple[Any, ...], new: Any) -> tuple[Any, ...]:
        if not items or (len(items) < LONGEST - 4 and self.chance(0.15)):
            at = self.random.randint(0, len(items))
            return (*items[:at], new, *items[at:])
        at = self.pick(range(len(items)))
        return without_item(items, at) if self.chance(0.15) else with_item(items, at, new)

    def _attribute(self, argument: Argument, depth: int, others: Sequence[TensorSpec]) -> Any:
        if not depth:
            return self._scalar(argument, others)
        if depth == 1 and argument.kind.base is Kind.INT and others:
            shape = shape_of(self.pick(others))
            if self.chance(0.2):
                return self._related(shape)
            if self.chance(0.25) and argument.minimum is None:
                rank = len(shape)
                count = rank if self.chance(0.4) else self.random.randint(0, rank)
                axes = self.random.sample(range(rank), count)
                return tuple([axis - rank * self.chance(0.3) for axis in axes])
        length = self.pick(_LENGTHS)
        return tuple([self._attribute(argument, depth - 1, others) for _ in range(length)])

    def _scalar(self, argument: Argument, others: Sequence[TensorSpec]) -> Any:
        match argument.kind:
            case Kind.BOOL:
                return self.chance(0.5)
            case Kind.DTYPE:
                return self.dtype(argument)
            case Kind.ENUM | Kind.STRING:
                default = [argument.default] if isinstance(argument.default, str) else []
                return self.pick(argument.choices or [*self._strings, *default] or ["", "text"])
            case Kind.FLOAT | Kind.NUMBER:
                pool = _REALS if argument.kind is Kind.FLOAT else _NUMBERS
                number = self.pick(self._reals if self._reals and self.chance(0.15) else pool)
                return self._within(argument, number)
            case _:
                number = self.size(tuple(others)) if self.chance(0.15) else self.pick(_INTS)
                return self._within(argument, number)

    def _within(self, argument: Argument, number: Any) -> Any:
        """A number out of range becomes the bound that it passed, or one near that."""
        low = argument.minimum if argument.minimum is not None else -inf
        high = argument.maximum if argument.maximum is not None else inf
        if argument.kind.lowest is not None:
            low = max(low, argument.kind.lowest)
        if high < inf and self.chance(0.05):
            number = inf
        if low <= number <= high:
            return number
        is_whole = argument.kind.base is Kind.INT
        step = self.pick((0, 0, 1, 2) if is_whole else (0, 0.125, 0.375, 0.75))
        near = min(low + step, high) if number < low else max(high - step, low)
        return (ceil(near) if number < low else floor(near)) if is_whole else float(near)


def _member_of(argument: Argument) -> Argument:
    return Argument(
        argument.name,
        argument.kind,
        max(argument.depth - 1, 0),
        dtypes=argument.dtypes,
        ranks=argument.ranks,
        minimum=argument.minimum,
        maximum=argument.maximum,
    )
