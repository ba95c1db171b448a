"""The functions that a rule may call without their source: builtins, `math` and the vocabulary."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import (
    BOOL,
    FLOAT,
    INT,
    NUMBER,
    SHAPE,
    STRING,
    TENSOR,
    ListType,
)
from opdialect.model import checked, vocabulary
from opdialect.rules.compiler.builder import (
    NUMERIC,
    RuleError,
    RuleValue,
    Series,
    Truth,
    is_constant,
    spell,
)
from opdialect.rules.compiler.semantics import Semantics, check_dtype_names

_NOT_FINITE = ("inf", "-inf", "nan")

INTRINSICS: dict[Any, Callable[..., Any]] = {len: Semantics.length, bool: Semantics.truth}
"""Each takes the builder, then the call's arguments."""


def _implements(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(implementation: Callable[..., Any]) -> Callable[..., Any]:
        INTRINSICS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


class Message:
    """An f-string: text, and values to show in it."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts = [
            piece
            for part in parts
            for piece in (part.parts if isinstance(part, Message) else [part])
        ]


def joined(parts: list[Any]) -> "str | Message":
    return "".join(parts) if all(isinstance(part, str) for part in parts) else Message(parts)


@_implements(str)
def _str(build: Semantics, value: RuleValue, /) -> RuleValue | Message:
    return value if build.type_of(value) == STRING else Message([value])


def require(build: Semantics, condition: Truth, message: "RuleValue | Message") -> None:
    if condition is True:
        return
    text, shown = "", []
    for part in Message([message]).parts:
        if is_constant(part):
            text += str(part).replace("{", "{{").replace("}", "}}")
        else:
            text += "{}"
            shown.append(build.value(part))
    build.add(regions.RequireOp.of([build.value(condition, BOOL), *shown], message=text))


@_implements(vocabulary.Tensor)
def _tensor(build: Semantics, shape: RuleValue, dtype: RuleValue) -> RuleValue:
    check_dtype_names(dtype)
    return build.emit(values.TensorOp, build.value(shape, SHAPE), build.value(dtype, STRING))


@_implements(vocabulary.broadcast)
def _broadcast(build: Semantics, *shapes: RuleValue) -> RuleValue:
    operands = [build.value(shape, SHAPE) for shape in shapes or [()]]
    return reduce(partial(build.emit, values.BroadcastOp), operands)


@_implements(vocabulary.promote)
def _promote(build: Semantics, first: RuleValue, *others: RuleValue) -> RuleValue:
    members = [build.present(member) for member in (first, *others)]
    types = [NUMBER if build.type_of(member) in NUMERIC else STRING for member in members]
    return build.emit(values.PromoteOp, *map(build.value, members, types))


@_implements(vocabulary.data_dependent)
def _data_dependent(build: Semantics) -> RuleValue:
    return build.add(values.DataDependentOp.on()).results[0]


@_implements(tuple, list)
def _tuple(build: Semantics, items: RuleValue = (), /) -> RuleValue:
    return items if isinstance(items, tuple) else build.as_list(items)


@_implements(range)
def _range(
    build: Semantics, first: RuleValue, second: RuleValue = None, step: RuleValue = 1, /
) -> Series:
    ends = (0, first, step) if second is None else (first, second, step)
    start, stop, step = map(build.as_int, ends)
    if step == 1:
        count = build.binary(stop, "-", start)
    else:
        negated = build.binary(build.binary(start, "-", stop), "//", step)  # This rounds up.
        count = build.binary(0, "-", negated)
    if not isinstance(getattr(count, "owner", None), values.LengthOp):
        count = build.binary(count, "max", 0)
    return Series(
        build.as_int(count), lambda index: build.binary(start, "+", build.binary(index, "*", step))
    )


@_implements(zip)
def _zip(build: Semantics, first: RuleValue, *others: RuleValue, strict: bool = False) -> RuleValue:
    if not is_constant(strict):
        raise RuleError("'strict' must be a constant")
    lists = (first, *others)
    tuples = [items for items in lists if isinstance(items, tuple)]
    must_fail = strict and len({*map(len, tuples)}) > 1
    if len(tuples) == len(lists) and not must_fail:
        return tuple(zip(*tuples, strict=False))
    members = [build.series(items) for items in lists]
    length = members[0].length
    for member in members[1:]:
        if strict:
            message = Message(
                ["lists of ", length, " and ", member.length, " elements differ in length"]
            )
            require(build, build.compare(length, "==", member.length), message)
            length = member.length if isinstance(member.length, int) else length
        else:
            length = build.as_int(build.binary(length, "min", member.length))
    return Series(length, lambda index: tuple(member.item(index) for member in members))


@_implements(enumerate)
def _enumerate(build: Semantics, iterable: RuleValue, start: RuleValue = 0) -> RuleValue:
    if isinstance(iterable, tuple):
        return tuple((build.binary(start, "+", at), item) for at, item in enumerate(iterable))
    series = build.series(iterable)
    return Series(series.length, lambda at: (build.binary(start, "+", at), series.item(at)))


@_implements(reversed)
def _reversed(build: Semantics, items: RuleValue, /) -> RuleValue:
    if not isinstance(items, Series):
        return build.slice(items, None, None, -1)
    last = build.binary(items.length, "-", 1)
    return Series(items.length, lambda at: items.item(build.as_int(build.binary(last, "-", at))))


@_implements(sorted)
def _sorted(build: Semantics, items: RuleValue, /, *, reverse: RuleValue = False) -> RuleValue:
    ascending = build.emit(values.SortOp, build.value(items, SHAPE))
    return build.branch(
        build.truth(reverse), lambda: _reversed(build, ascending), lambda: ascending
    )


@_implements(set, frozenset)
def _set(build: Semantics, items: RuleValue, /) -> RuleValue:
    if isinstance(items, tuple) and items and all(isinstance(item, str) for item in items):
        return tuple(sorted(set(map(str, items))))
    return build.emit(values.SortOp, build.value(items, SHAPE), unique=True)


def encoded(build: Semantics, text: RuleValue) -> RuleValue:
    if isinstance(text, str):
        return tuple(text.encode())
    return build.emit(values.EncodeOp, build.value(text, STRING))


def fold(build: Semantics, items: RuleValue, initial: RuleValue, step: Callable[..., Any]) -> Any:
    items = build.iterable(items)
    if isinstance(items, tuple):
        return reduce(step, items, initial)
    return build.loop(
        items.length, [initial], lambda at, so_far: [step(so_far[0], items.item(at))]
    )[0]


ASSOCIATIVE = (vocabulary.broadcast, vocabulary.promote, min, max)


def spread(build: Semantics, function: Any, items: RuleValue) -> RuleValue:
    """`function(*items)` for one of `ASSOCIATIVE`, where only a run tells the number of items."""
    if function in (min, max):
        return INTRINSICS[function](build, items)
    first = () if function is vocabulary.broadcast else build.item(items, 0)
    return fold(build, items, first, partial(INTRINSICS[function], build))


def _total(
    symbol: str, kind: str, build: Semantics, items: RuleValue, /, start: RuleValue
) -> RuleValue:
    if not isinstance(items, tuple) and build.as_list(items).type in (SHAPE, ListType(BOOL)):
        total = build.emit(values.ReduceOp, build.value(items, SHAPE), kind=kind)
        return build.binary(start, symbol, total)
    return fold(build, items, start, lambda so_far, item: build.binary(so_far, symbol, item))


@_implements(sum)
def _sum(build: Semantics, items: RuleValue, /, start: RuleValue = 0) -> RuleValue:
    return _total("+", "sum", build, items, start)


@_implements(math.prod)
def _prod(build: Semantics, items: RuleValue, /, *, start: RuleValue = 1) -> RuleValue:
    return _total("*", "prod", build, items, start)


def _extreme(
    kind: str, build: Semantics, first: RuleValue, *others: RuleValue, default: RuleValue = None
) -> RuleValue:
    items = (first, *others) if others else first

    def better(best: RuleValue, item: RuleValue) -> RuleValue:
        return build.binary(best, kind, item)

    def best() -> RuleValue:
        if isinstance(items, tuple) and items:
            return reduce(better, items)
        if build.as_list(items).type == SHAPE:
            return build.emit(values.ReduceOp, build.as_list(items), kind=kind)
        return fold(build, items, build.item(items, 0), better)

    return best() if default is None else build.branch(build.truth(items), best, lambda: default)


INTRINSICS[min] = partial(_extreme, "min")
INTRINSICS[max] = partial(_extreme, "max")


def unless_decided(
    build: Semantics, decisive: bool, so_far: Truth, verdict: Callable[[], Truth]
) -> Truth:
    """One step of `any`, for which True is decisive, or of `all`."""
    if decisive:
        return build.branch(so_far, lambda: True, verdict)
    return build.branch(so_far, verdict, lambda: False)


def _quantified(decisive: bool, build: Semantics, items: RuleValue, /) -> Truth:
    def step(so_far: Truth, item: RuleValue) -> Truth:
        return unless_decided(build, decisive, so_far, lambda: build.truth(item))

    return fold(build, items, not decisive, step)


INTRINSICS[any] = partial(_quantified, True)
INTRINSICS[all] = partial(_quantified, False)


@_implements(abs)
def _abs(build: Semantics, value: RuleValue, /) -> RuleValue:
    return build.unary("abs", value)


@_implements(divmod)
def _divmod(build: Semantics, dividend: RuleValue, divisor: RuleValue, /) -> RuleValue:
    return build.binary(dividend, "//", divisor), build.binary(dividend, "%", divisor)


@_implements(float)
def _float(build: Semantics, value: RuleValue, /) -> RuleValue:
    if isinstance(value, int | float) or (isinstance(value, str) and value in _NOT_FINITE):
        return float(value)
    return build.value(value, FLOAT)


def _round(rounding: str, build: Semantics, value: RuleValue, /) -> RuleValue:
    value = build.present(value)
    if isinstance(value, int | float) and math.isfinite(value):
        return checked.ROUNDINGS[rounding](value)
    if build.type_of(value) in (FLOAT, NUMBER):
        return build.emit(values.CastOp, value, type=INT, rounding=rounding)
    return build.value(value, INT)


INTRINSICS[int] = partial(_round, "trunc")
INTRINSICS.update({function: partial(_round, name) for name, function in checked.ROUNDINGS.items()})


@_implements(round)
def _nearest(build: Semantics, value: RuleValue, /) -> RuleValue:
    """As in Python, a half goes to the even side."""
    below = _round("floor", build, value)
    rest = build.binary(value, "-", below)
    is_up = build.branch(
        build.compare(rest, "==", 0.5),
        lambda: build.compare(build.binary(below, "%", 2), "==", 1),
        lambda: build.compare(rest, ">", 0.5),
    )
    return build.binary(below, "+", is_up)


@_implements(math.sqrt)
def _sqrt(build: Semantics, value: RuleValue, /) -> RuleValue:
    return build.binary(value, "**", 0.5)


@_implements(math.isfinite)
def _isfinite(build: Semantics, value: RuleValue, /) -> RuleValue:
    return build.compare(build.binary(value, "*", 0.0), "==", 0.0)


@_implements(isinstance)
def _isinstance(build: Semantics, value: RuleValue, classes: Any, /) -> RuleValue:
    """Tells the three kinds of number apart, and for a helper that takes either, a tensor."""
    if classes is vocabulary.Tensor:
        return build.type_of(build.present(value)) == TENSOR
    classes = classes if isinstance(classes, tuple) else (classes,)
    type = build.type_of(value := build.present(value))
    if type not in NUMERIC or not all(cls in (bool, int, float) for cls in classes):
        raise RuleError(f"isinstance tells bool, int and float apart, and not {spell(type)}")
    samples = [sample for sample in (True, 1, 1.0) if isinstance(sample, classes)]
    dtype = build.emit(values.DTypeOp, build.value(value, NUMBER))
    return build.compare(dtype, "in", tuple(map(checked.number_dtype, samples)))
