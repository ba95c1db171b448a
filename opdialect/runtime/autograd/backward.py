"""The steps of a backward pass: each hands the gradients of its results to its arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import ndarray

from opdialect.model.broadcasting import broadcast_axes
from opdialect.model.errors import OperatorError
from opdialect.runtime.autograd.storage import Storage
from opdialect.runtime.dispatch import Entry
from opdialect.runtime.numpy.sums import wide_sum


class Deferred:
    """A call in a gradient rule that has not been needed yet."""

    __slots__ = ("arguments", "stub", "value")

    def __init__(self, stub: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.stub = stub
        self.arguments = arguments
        self.value: Any = None

    def get(self) -> Any:
        if self.value is None:
            self.value = self.stub(*_forced(self.arguments))
        return self.value

    @property
    def shape(self) -> tuple[int, ...]:
        return self.get().shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.get().dtype


def _forced(values: tuple[Any, ...]) -> Sequence[Any]:
    """With the result of each `Deferred` in its place, in tuples too."""
    for value in values:
        if type(value) is Deferred or type(value) is tuple:
            return [_force(each) if type(each) in (Deferred, tuple) else each for each in values]
    return values


def _force(value: Deferred | tuple[Any, ...]) -> Any:
    return value.get() if isinstance(value, Deferred) else tuple(_forced(value))


class Gradient(dict[str, Callable[..., Any]]):
    """A generated gradient rule, and by name the stubs that it calls. The rule gets this object.

    For each tensor argument it gives None, an array, a `Deferred`, or a `partial` of a stub.
    """

    def __init__(self, rule: Callable[..., Any], find: Callable[[str], Callable[..., Any]]) -> None:
        """`find` gives the stub for a name such as `ms.mul`."""
        self.rule = rule
        self._find = find

    def __missing__(self, operator: str) -> Callable[..., Any]:
        return self.setdefault(operator, self._find(operator))

    def later(self, operator: str, *arguments: Any) -> Deferred:
        return Deferred(self[operator], arguments)

    def later_each(self, count: int, operator: str, *arguments: Any) -> list[Deferred]:
        call = self.later(operator, *arguments)
        return [Deferred(getitem, (call, position)) for position in range(count)]

    def now(self, operator: str, *arguments: Any) -> Any:
        results = self[operator](*_forced(arguments))
        return _tuples(results) if type(results) is tuple else _tuples((results,))[0]


def _tuples(values: Sequence[Any]) -> tuple[Any, ...]:
    """A rule's lists are tuples."""
    return tuple([tuple(value) if type(value) is list else value for value in values])


Place: TypeAlias = tuple[Storage, ndarray]
"""Where the gradient of a tensor gathers: a storage, and the view of it that the tensor is."""

Source: TypeAlias = tuple[Storage, ndarray, int, int | None]
"""An argument that wants a gradient: its `Place`, its position among the tensor arguments, and its
position within a tensor list."""


class StubCall:
    """A recorded call of a stub."""

    __slots__ = ("entry", "results", "sources", "values")

    def __init__(
        self,
        entry: Entry,
        values: list[Any],
        sources: list[Source],
        results: Storage | tuple[Any, ...],
    ) -> None:
        self.entry = entry
        self.values = values
        """The arguments, then the tensor results."""
        self.sources = sources
        self.results = results
        """The storage of the one new result; or for each a `Place`, None, or a list of those."""

    def backward(self, find_gradient: Callable[[Entry], Gradient]) -> None:
        results, values = self.results, self.values
        if isinstance(results, Storage):
            if (cotangent := results.take(results.array)) is None:
                return
            values.append(cotangent)
        else:
            cotangents = [*map(_take, results)]
            if not _has_gradient(cotangents):
                return
            values += [*map(_zeros_for_none, cotangents, values[-len(results) :])]
        if (gradient := self.entry.gradient) is None:
            gradient = find_gradient(self.entry)
        outgoing = gradient.rule(gradient, *values)
        for storage, argument, position, member in self.sources:
            if (part := outgoing[position]) is not None and member is not None:
                part = part[member]
            if part is not None:
                if type(part) is partial:
                    part = part()
                elif type(part) is Deferred:
                    part = part.get()
                if part.shape != argument.shape:
                    part = summed_back(self.entry.operator, part, argument.shape)
                storage.add(argument, part)


def summed_back(operator: str, gradient: ndarray, shape: tuple[int, ...]) -> ndarray:
    """Undoes broadcasting."""
    try:
        axes = broadcast_axes(gradient.shape, shape)
    except OperatorError as error:
        raise OperatorError(f"cannot differentiate '{operator}': {error}") from None
    return wide_sum(gradient, axes, keepdims=True).reshape(shape)


def _take(place: Any) -> Any:
    if type(place) is list:
        return tuple(map(_take, place))
    return None if place is None else place[0].take(place[1])


def _has_gradient(cotangents: Sequence[Any]) -> bool:
    return any(
        _has_gradient(each) if type(each) is tuple else each is not None for each in cotangents
    )


def _zeros_for_none(cotangent: Any, result: Any) -> Any:
    if type(cotangent) is tuple:
        return tuple(map(_zeros_for_none, cotangent, result))
    if cotangent is None and result is not None:
        return np.zeros(result.shape, result.dtype)
    return cotangent


class Flip(NamedTuple):
    """A view with one axis reversed, which no operator gives."""

    view: Storage
    axis: int
    source: Place

    def backward(self, find_gradient: object) -> None:
        if (gradient := self.view.take(self.view.array)) is not None:
            storage, array = self.source
            storage.add(array, np.flip(gradient, self.axis))


class Overwrite(NamedTuple):
    """A write that passes no gradient on: by design, or with a `problem` that says why not."""

    storage: Storage
    written: ndarray
    problem: str | None

    def backward(self, find_gradient: object) -> None:
        gradient = self.storage.take(self.written)
        if self.problem and gradient is not None and gradient.any():
            raise OperatorError(self.problem)
