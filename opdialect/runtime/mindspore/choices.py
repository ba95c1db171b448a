"""The choice among overloads in a graph, where MindSpore makes it once, while it compiles."""

from collections.abc import Callable
from itertools import count
from typing import Any

from mindspore.graph._parse.resources import convert_object_map
from mindspore.ops.primitive import constexpr

from opdialect.model.definition import ABSENT
from opdialect.runtime.choices import Choice
from opdialect.runtime.mindspore import descriptions
from opdialect.runtime.mindspore.forms import GraphNumber

Function = Callable[..., Any]

_GIVEN, _GATHERED, _DEFAULT = range(3)


def compilable(choice: Choice) -> Callable[[Function], Function]:
    """Decorates the function of `choice`, which itself is more Python than `jit` can read."""

    def decorate(function: Function) -> Function:
        convert_object_map[function] = _route(choice)
        return function

    return decorate


def _route(choice: Choice) -> Function:
    stubs = tuple(stub for stub, _ in choice.candidates)
    defaults = tuple(
        tuple(None if each.default is ABSENT else each.default for each in signature.parameters)
        for _, signature in choice.candidates
    )

    @constexpr(reuse_result=False)
    def choose(described: Any, keywords: Any) -> Any:
        return _plan(
            choice, [_sample(descriptions.stand_in(d, count())) for d in described], keywords
        )

    def route(*values: Any, **keywords: Any) -> Any:
        given = values + tuple(keywords.values())
        position, steps = choose(descriptions.describe_all(given)[0], tuple(keywords.keys()))
        arguments = ()
        for step, at in steps:
            if step == _GIVEN:
                arguments += (given[at],)
            elif step == _GATHERED:
                arguments += (values[at:],)
            else:
                arguments += (defaults[position][at],)
        return stubs[position](*arguments)

    return route


def _sample(value: Any) -> Any:
    """A value of the same form."""
    if isinstance(value, GraphNumber):
        return 0.0 if value.code % 2 else 0
    return tuple(map(_sample, value)) if isinstance(value, tuple) else value


def _plan(choice: Choice, given: list[Any], keywords: tuple[str, ...]) -> Any:
    """The position of the candidate, and how to get each of its operator's arguments."""
    positional = len(given) - len(keywords)
    by_keyword = dict(zip(keywords, given[positional:], strict=True))
    position, sources = choice.choose(given[:positional], by_keyword)
    steps = []
    for at, source in enumerate(sources):
        match source:
            case None:
                steps.append((_DEFAULT, at))
            case slice():
                steps.append((_GATHERED, source.start))
            case str():
                steps.append((_GIVEN, positional + keywords.index(source)))
            case _:
                steps.append((_GIVEN, source))
    order = choice.candidates[position][1].order or range(len(steps))
    return position, tuple(steps[at] for at in order)
