"""The steps of a backward pass: each hands the gradients of its results to its arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import add, asarray, ndarray

from opdialect.core.errors import OperatorError
from opdialect.runtime.aliasing import split_gradient
from opdialect.runtime.dispatch import Entry
from opdialect.runtime.tracked import Node


class Later:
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

    def __getattr__(self, name: str) -> Any:
        return getattr(self.get(), name)


def _forced(values: tuple[Any, ...]) -> tuple[Any, ...]:
    for value in values:
        if type(value) is Later or type(value) is tuple:
            return tuple(map(_force, values))
    return values


def _force(value: Any) -> Any:
    if type(value) is Later:
        return value.get()
    return _forced(value) if type(value) is tuple else value


class Gradient(dict[str, Callable[..., Any]]):
    """A generated gradient rule, and by name the stubs that it calls. The rule gets this object.

    For each tensor argument it gives None, an array, a `Later`, or a `partial` of a stub.
    """

    def __init__(self, rule: Callable[..., Any], find: Callable[[str], Callable[..., Any]]) -> None:
        """`find` gives the stub for a name such as `ms.mul`."""
        self.rule = rule
        self._find = find

    def __missing__(self, operator: str) -> Callable[..., Any]:
        return self.setdefault(operator, self._find(operator))

    def later(self, operator: str, *arguments: Any) -> Later:
        return Later(self[operator], arguments)

    def later_each(self, count: int, operator: str, *arguments: Any) -> list[Later]:
        call = self.later(operator, *arguments)
        return [Later(getitem, (call, position)) for position in range(count)]

    def now(self, operator: str, *arguments: Any) -> Any:
        results = self[operator](*_forced(arguments))
        return _tuples(results) if type(results) is tuple else _tuples((results,))[0]


def _tuples(values: Sequence[Any]) -> tuple[Any, ...]:
    """A rule's lists are tuples."""
    return tuple([tuple(value) if type(value) is list else value for value in values])


def accumulate(node: Node, gradient: ndarray) -> None:
    if node.problem:
        raise OperatorError(node.problem)
    node.gradient = gradient if node.gradient is None else asarray(add(node.gradient, gradient))


Source: TypeAlias = tuple[Node, int, int | None, ndarray]
"""A tensor that wants a gradient: its node, its position among the tensor arguments, its position
within a tensor list, and the array itself."""


class Call:
    """A recorded call of a stub."""

    __slots__ = ("entry", "nodes", "sources", "values")

    def __init__(
        self, entry: Entry, values: list[Any], sources: list[Source], nodes: Node | tuple[Any, ...]
    ) -> None:
        self.entry = entry
        self.values = values
        """The arguments, then the tensor results."""
        self.sources = sources
        self.nodes = nodes
        """The node of the one result; or for each a node, None, or a tuple of those."""

    def backward(self, find_gradient: Callable[[Entry], Gradient]) -> None:
        nodes, values = self.nodes, self.values
        if isinstance(nodes, Node):
            if nodes.gradient is None:
                return
            values.append(nodes.gradient)
            nodes.gradient = None
        elif _has_gradient(nodes):
            values += [*map(_incoming, nodes, values[-len(nodes) :])]
        else:
            return
        if (gradient := self.entry.gradient) is None:
            gradient = find_gradient(self.entry)
        outgoing = gradient.rule(gradient, *values)
        for node, position, member, argument in self.sources:
            if (part := outgoing[position]) is not None and member is not None:
                part = part[member]
            if part is not None:
                if type(part) is not ndarray:
                    part = part() if type(part) is partial else _force(part)
                if part.shape != argument.shape:
                    part = self._fitted(part, argument.shape)
                accumulate(
                    node, part if part.dtype is argument.dtype else part.astype(argument.dtype)
                )

    def _fitted(self, gradient: ndarray, shape: tuple[int, ...]) -> ndarray:
        """Undoes broadcasting."""
        extra = gradient.ndim - len(shape)
        sizes = [*zip(gradient.shape[extra:], shape, strict=False)]
        if extra < 0 or any(size not in (1, given) for given, size in sizes):
            raise OperatorError(
                f"the gradient rule of '{self.entry.operator}' gives the shape {gradient.shape} "
                f"for an argument of shape {shape}"
            )
        stretched = [extra + axis for axis, (given, size) in enumerate(sizes) if given != size]
        wide = np.float32 if gradient.itemsize < 4 else None
        return np.add.reduce(gradient, (*range(extra), *stretched), wide, keepdims=True).reshape(
            shape
        )


def _has_gradient(nodes: Sequence[Any]) -> bool:
    for node in nodes:
        if node is not None and (
            _has_gradient(node) if type(node) is tuple else node.gradient is not None
        ):
            return True
    return False


def _incoming(node: Any, result: Any) -> Any:
    if type(node) is tuple:
        return tuple(map(_incoming, node, result))
    if node is None or node.gradient is None:
        return None if result is None else np.zeros(result.shape, result.dtype)
    gradient, node.gradient = node.gradient, None
    return gradient


class Overwrite(NamedTuple):
    """Part of `alias` changed, because `written` shares its memory."""

    alias: ndarray
    written: ndarray
    before: Node | None
    source: Node | None
    after: Node

    def backward(self, find_gradient: object) -> None:
        if self.after.gradient is not None:
            parts = split_gradient(self.after.gradient, self.alias, self.written)
            for node, part in zip((self.before, self.source), parts, strict=True):
                if node is not None:
                    accumulate(node, part)
