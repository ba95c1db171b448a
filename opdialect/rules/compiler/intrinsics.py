"""The functions that a rule may call without their source: builtins, `math` and the vocabulary."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT, NUMBER, SHAPE, STRING, ListType
from opdialect.model import checked, vocabulary
from opdialect.rules.compiler.builder import NUMERIC, RuleError, Series, is_constant, spell
from opdialect.rules.compiler.operators import Operators, check_dtype_names

INTRINSICS: dict[Any, Callable[..., Any]] = {}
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
def _str(build: Operators, value: Any, /) -> Any:
    return value if build.type_of(value) == STRING else Message([value])


def require(build: Operators, condition: Any, message: Any) -> None:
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
def _tensor(build: Operators, shape: Any, dtype: Any) -> Any:
    check_dtype_names(dtype)
    return build.emit(values.TensorOp, build.value(shape, SHAPE), build.value(dtype, STRING))


@_implements(vocabulary.broadcast)
def _broadcast(build: Operators, *shapes: Any) -> Any:
    operands = [build.value(shape, SHAPE) for shape in shapes or [()]]
    return reduce(partial(build.emit, values.BroadcastOp), operands)


@_implements(vocabulary.promote)
def _promote(build: Operators, first: Any, *others: Any) -> Any:
    members = [build.present(member) for member in (first, *others)]
    types = [NUMBER if build.type_of(member) in NUMERIC else STRING for member in members]
    return build.emit(values.PromoteOp, *map(build.value, members, types))


@_implements(vocabulary.data_dependent)
def _data_dependent(build: Operators) -> Any:
    return build.add(values.DataDependentOp.on()).results[0]


@_implements(len)
def _len(build: Operators, items: Any, /) -> Any:
    return build.length(items)


@_implements(tuple, list)
def _tuple(build: Operators, items: Any = (), /) -> Any:
    return items if isinstance(items, tuple) else build.as_list(items)


@_implements(range)
def _range(build: Operators, first: Any, second: Any = None, step: Any = 1, /) -> Series:
    ends = (0, first, step) if second is None else (first, second, step)
    start, stop, step = (end if type(end) is int else build.value(end, INT) for end in ends)
    if step == 1:
        count = build.binary(stop, "-", start)
    else:
        count = build.binary(0, "-", build.binary(build.binary(start, "-", stop), "//", step))
    if not isinstance(getattr(count, "owner", None), values.LengthOp):
        count = build.binary(count, "max", 0)
    return Series(count, lambda index: build.binary(start, "+", build.binary(index, "*", step)))


@_implements(zip)
def _zip(build: Operators, first: Any, *others: Any, strict: bool = False) -> Any:
    if not is_constant(strict):
        raise RuleError("'strict' must be a constant")
    lists = (first, *others)
    if all(isinstance(items, tuple) for items in lists) and not (
        strict and len({*map(len, lists)}) > 1
    ):
        return tuple(zip(*lists, strict=False))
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
            length = build.binary(length, "min", member.length)
    return Series(length, lambda index: tuple(member.item(index) for member in members))


@_implements(enumerate)
def _enumerate(build: Operators, iterable: Any, start: Any = 0) -> Any:
    if isinstance(iterable, tuple):
        return tuple((build.binary(start, "+", at), item) for at, item in enumerate(iterable))
    series = build.series(iterable)
    return Series(series.length, lambda at: (build.binary(start, "+", at), series.item(at)))


@_implements(reversed)
def _reversed(build: Operators, items: Any, /) -> Any:
    if not isinstance(items, Series):
        return build.slice(items, None, None, -1)
    last = build.binary(items.length, "-", 1)
    return Series(items.length, lambda index: items.item(build.binary(last, "-", index)))


@_implements(sorted)
def _sorted(build: Operators, items: Any, /, *, reverse: Any = False) -> Any:
    ascending = build.emit(values.SortOp, build.value(items, SHAPE))
    return build.branch(
        build.truth(reverse), lambda: _reversed(build, ascending), lambda: ascending
    )


@_implements(set, frozenset)
def _set(build: Operators, items: Any, /) -> Any:
    if isinstance(items, tuple) and items and all(isinstance(item, str) for item in items):
        return tuple(sorted({*items}))
    return build.emit(values.SortOp, build.value(items, SHAPE), unique=True)


def fold(build: Operators, items: Any, initial: Any, step: Callable[[Any, Any], Any]) -> Any:
    items = build.iterable(items)
    if isinstance(items, tuple):
        return reduce(step, items, initial)
    return build.loop(
        items.length, [initial], lambda at, so_far: [step(so_far[0], items.item(at))]
    )[0]


ASSOCIATIVE = (vocabulary.broadcast, vocabulary.promote, min, max)


def spread(build: Operators, function: Any, items: Any) -> Any:
    """`function(*items)` for one of `ASSOCIATIVE`, where only a run tells the number of items."""
    if function in (min, max):
        return INTRINSICS[function](build, items)
    first = () if function is vocabulary.broadcast else build.item(items, 0)
    return fold(build, items, first, partial(INTRINSICS[function], build))


def _total(symbol: str, kind: str, build: Operators, items: Any, /, start: Any) -> Any:
    if not isinstance(items, tuple) and build.as_list(items).type in (SHAPE, ListType(BOOL)):
        total = build.emit(values.ReduceOp, build.value(items, SHAPE), kind=kind)
        return build.binary(start, symbol, total)
    return fold(build, items, start, lambda so_far, item: build.binary(so_far, symbol, item))


@_implements(sum)
def _sum(build: Operators, items: Any, /, start: Any = 0) -> Any:
    return _total("+", "sum", build, items, start)


@_implements(math.prod)
def _prod(build: Operators, items: Any, /, *, start: Any = 1) -> Any:
    return _total("*", "prod", build, items, start)


def _extreme(kind: str, build: Operators, first: Any, *others: Any, default: Any = None) -> Any:
    items = (first, *others) if others else first

    def better(best: Any, item: Any) -> Any:
        return build.binary(best, kind, item)

    def best() -> Any:
        if isinstance(items, tuple) and items:
            return reduce(better, items)
        if build.as_list(items).type == SHAPE:
            return build.emit(values.ReduceOp, build.as_list(items), kind=kind)
        return fold(build, items, build.item(items, 0), better)

    return best() if default is None else build.branch(build.truth(items), best, lambda: default)


INTRINSICS[min] = partial(_extreme, "min")
INTRINSICS[max] = partial(_extreme, "max")


@_implements(all)
def _all(build: Operators, items: Any, /) -> Any:
    return fold(
        build, items, True, lambda holds, item: build.branch(holds, lambda: build.truth(item), bool)
    )


@_implements(any)
def _any(build: Operators, items: Any, /) -> Any:
    return fold(
        build,
        items,
        False,
        lambda holds, item: build.branch(holds, lambda: True, lambda: build.truth(item)),
    )


@_implements(abs)
def _abs(build: Operators, value: Any, /) -> Any:
    return build.unary("abs", value)


@_implements(divmod)
def _divmod(build: Operators, dividend: Any, divisor: Any, /) -> Any:
    return build.binary(dividend, "//", divisor), build.binary(dividend, "%", divisor)


@_implements(bool)
def _bool(build: Operators, value: Any, /) -> Any:
    return build.truth(value)


@_implements(float)
def _float(build: Operators, value: Any, /) -> Any:
    if value in ("inf", "-inf", "nan") or isinstance(value, int | float):
        return float(value)
    return build.value(value, FLOAT)


def _round(rounding: str, build: Operators, value: Any, /) -> Any:
    value = build.present(value)
    if isinstance(value, int | float) and math.isfinite(value):
        return checked.ROUNDINGS[rounding](value)
    if build.type_of(value) in (FLOAT, NUMBER):
        return build.emit(values.CastOp, build.value(value), type=INT, rounding=rounding)
    return build.value(value, INT)


INTRINSICS[int] = partial(_round, "trunc")
INTRINSICS.update({function: partial(_round, name) for name, function in checked.ROUNDINGS.items()})


@_implements(round)
def _nearest(build: Operators, value: Any, /) -> Any:
    """As in Python, a half goes to the even side."""
    below = _round("floor", build, value)
    rest = build.binary(value, "-", below)
    is_up = build.branch(
        build.compare(rest, "==", 0.5),
        lambda: build.compare(build.binary(below, "%", 2), "==", 1),
        lambda: build.compare(rest, ">", 0.5),
    )
    return build.binary(below, "+", is_up)


@_implements(math.isfinite)
def _isfinite(build: Operators, value: Any, /) -> Any:
    return build.compare(build.binary(value, "*", 0.0), "==", 0.0)


@_implements(isinstance)
def _isinstance(build: Operators, value: Any, classes: Any, /) -> Any:
    """Tells the three kinds of number apart."""
    classes = classes if isinstance(classes, tuple) else (classes,)
    type = build.type_of(value := build.present(value))
    if type not in NUMERIC or not all(cls in (bool, int, float) for cls in classes):
        raise RuleError(f"isinstance tells bool, int and float apart, and not {spell(type)}")
    samples = [sample for sample in (True, 1, 1.0) if isinstance(sample, classes)]
    dtype = build.emit(values.DTypeOp, build.value(value, NUMBER))
    return build.compare(dtype, "in", tuple(map(checked.number_dtype, samples)))
