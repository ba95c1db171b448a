"""A body as a graph that is walked from its results to its arguments."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from xdsl.ir import Attribute

from opdialect.operators.operator import OperatorUse
from opdialect.transforms.fuse.calls import Scalar


@dataclass(eq=False, slots=True)
class Application:
    """One call of an operator."""

    operator: type[OperatorUse]
    arguments: Sequence["Node"]
    result_types: Sequence[Attribute] = ()
    """Known once the body is specialised."""
    reads_tensors: bool = True
    """False if it depends on no tensor that the composite takes, as a causal mask does not."""


@dataclass(eq=False, slots=True)
class Result:
    call: Application
    index: int | None = None
    """Among the results of the operation. None for any of them."""


@dataclass(eq=False, slots=True)
class Parameter:
    """Stands for one value wherever it occurs."""

    position: int
    name: str
    is_tensor: bool


@dataclass(eq=False, slots=True)
class Derived:
    """A number that is computed from one parameter, in a way that can be undone."""

    parameter: Parameter
    undo: Callable[[Any], Any]


@dataclass(eq=False, slots=True)
class Choice:
    """Any one of several, the first by preference. A loop makes a choice lead back to itself."""

    options: list["Node"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Members:
    """A list of tensors or of numbers."""

    members: Sequence["Node"]


@dataclass(eq=False, slots=True)
class Wildcard:
    is_tensor: bool


Node: TypeAlias = Result | Parameter | Derived | Choice | Members | Wildcard | Scalar


def options_of(node: Node) -> list[Node]:
    """What `node` may be, with no choice left among them."""
    found: list[Node] = []
    seen: set[Choice] = set()
    pending = [node]
    while pending:
        option = pending.pop()
        if not isinstance(option, Choice):
            found.append(option)
        elif option not in seen:
            seen.add(option)
            pending += reversed(option.options)
    return found


def calls_under(nodes: Sequence[Node]) -> Iterator[Application]:
    """Every call that the nodes are, or may depend on, once."""
    seen: set[Application] = set()
    pending = list(nodes)
    while pending:
        for option in options_of(pending.pop()):
            if isinstance(option, Members):
                pending += option.members
            elif isinstance(option, Result) and option.call not in seen:
                seen.add(option.call)
                pending += option.call.arguments
                yield option.call


class Pattern:
    def __init__(self, results: Sequence[Node]) -> None:
        self.results = [options_of(result) for result in results]
        """For each result of the composite, all that it may be."""

    @cached_property
    def size(self) -> int:
        return sum(1 for _ in calls_under([each for result in self.results for each in result]))

    @cached_property
    def roots(self) -> list[tuple[int, Result]]:
        """Where a match starts: the results that no other is computed from, with positions."""
        computed = [
            (at, option)
            for at, options in enumerate(self.results)
            for option in options
            if isinstance(option, Result)
        ]
        inputs = [set(calls_under(result.call.arguments)) for _, result in computed]
        last = [
            (at, result)
            for at, result in computed
            if not any(
                other != at and result.call in calls
                for (other, _), calls in zip(computed, inputs, strict=True)
            )
        ]
        return last or computed
