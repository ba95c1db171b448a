"""Records the calls of stubs, so that they can be differentiated.

An in-place write never spoils a gradient: what the tape has saved of that memory is copied first,
and every other array that shares it is told of the write when it is next used.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from opdialect.core.dtypes import COMPLEXES, FLOATS
from opdialect.core.errors import OperatorError
from opdialect.runtime.aliasing import Snapshots, owner_of, same_elements, with_old_values
from opdialect.runtime.backward import Call, Gradient, Overwrite, Source
from opdialect.runtime.dispatch import Entry
from opdialect.runtime.dtypes import dtype_set
from opdialect.runtime.tracked import Node, Tracked, live_node, track

tapes: list["Tape"] = []
"""Empty unless some thread records. Stubs test it, and call this module only then."""

_tape: ContextVar["Tape | None"] = ContextVar("tape", default=None)

DIFFERENTIABLE = dtype_set(*FLOATS)
_COMPLEX = dtype_set(*COMPLEXES)


class Effects(NamedTuple):
    """What `pyboost.record` says of a stub. Positions count its tensor arguments only."""

    written: tuple[int, ...] = ()
    inplace: tuple[int | None, ...] = ()
    """For each result, the written argument that it is."""
    differentiable: bool = True


_NO_EFFECTS = Effects()


def before_write(*written: Any) -> None:
    """A kernel is about to write these arguments."""
    if (tape := _tape.get()) is not None:
        tape.before_write([array for value in written for array in _arrays(value)])


def record(
    entry: Entry,
    arguments: tuple[Any, ...],
    results: tuple[Any, ...],
    given: tuple[Any, ...],
    effects: Effects = _NO_EFFECTS,
) -> Any:
    """Returns the results for the stub to hand back, as the stub's own `return` would.

    `arguments` are as the kernel took them; `given` holds the tensor ones as the caller gave them.
    """
    if (tape := _tape.get()) is not None:
        result = results[0] if effects is _NO_EFFECTS and len(results) == 1 else None
        if type(result) is ndarray and result.dtype in DIFFERENTIABLE:
            return tape.record_one(entry, arguments, result, given)
        results = tape.record(entry, arguments, results, given, effects)
    elif (node := live_node(given)) is not None:
        lost = Node(node.tape, problem=f"'{entry.operator}' ran in a thread that was not recording")
        results = tuple(
            [_each_array(result, lambda array: track(array, lost)) for result in results]
        )
    return results[0] if len(results) == 1 else results or None


def _arrays(value: Any) -> Iterator[ndarray]:
    if isinstance(value, ndarray):
        yield value
    elif isinstance(value, tuple | list):
        yield from (member for member in value if isinstance(member, ndarray))


def _each_array(value: Any, function: Callable[[ndarray], Any]) -> Any:
    if isinstance(value, tuple | list):
        return type(value)([_each_array(member, function) for member in value])
    return function(value) if isinstance(value, ndarray) else value


def _replaced(value: Any, given: ndarray, copy: ndarray) -> Any:
    """A stub makes a new array of one that is of a subclass."""
    if type(value) is tuple:
        return tuple([_replaced(member, given, copy) for member in value])
    is_view = type(given) is not ndarray and type(value) is ndarray and value.dtype == given.dtype
    return copy if value is given or (is_view and same_elements(value, given)) else value


class _Write(NamedTuple):
    number: int
    array: ndarray
    node: Node | None


class Tape:
    def __init__(self, built_in: Callable[[str], Callable[..., Any]]) -> None:
        self.built_in = built_in
        """The stub of a built-in operator, by name."""
        self.is_recording = False
        self._steps: list[Call | Overwrite] = []
        self._writes: dict[int, list[_Write]] = {}
        """By the owner of the memory."""
        self._write_count = 0
        self._saved: dict[int, list[tuple[Call, int]]] = {}
        """Where the first `_indexed` steps hold arrays, by the owner of the memory."""
        self._indexed = 0
        self._snapshots = Snapshots()
        self._before: list[tuple[ndarray, ndarray]] = []
        """The arrays that the running kernel writes, each with a copy of its old value."""

    @contextmanager
    def recording(self) -> Iterator[None]:
        if _tape.get() is not None:
            raise OperatorError("a gradient cannot be taken inside another")
        token, self.is_recording = _tape.set(self), True
        tapes.append(self)
        try:
            yield
        finally:
            tapes.remove(self)
            _tape.reset(token)
            self.is_recording = False

    def backward(self, find_gradient: Callable[[Entry], Gradient]) -> None:
        steps = self._steps
        while steps:
            steps.pop().backward(find_gradient)

    def node_of(self, array: Any) -> Node | None:
        """The node of the value that `array` holds now."""
        node = array.node if type(array) is Tracked else None
        if node is not None and node.tape is not self:
            node = None
        if self._write_count > (node.writes if node else 0) and isinstance(array, ndarray):
            return self._after_writes(array, node)
        return node

    def _after_writes(self, array: ndarray, node: Node | None) -> Node | None:
        if array.dtype not in DIFFERENTIABLE or (node is not None and node.problem):
            return node
        seen, unseen = node.writes if node else 0, []
        for write in reversed(self._writes.get(owner_of(array), ())):
            if write.number < seen:
                break
            if same_elements(array, write.array):
                node = write.node
                break
            unseen.append(write)
        for write in reversed(unseen):
            if (node or write.node) and np.may_share_memory(array, write.array):
                after = Node(self, write.number + 1)
                self._steps.append(
                    Overwrite(np.asarray(array), write.array, node, write.node, after)
                )
                node = after
        if type(array) is Tracked:
            array.node = node
        return node

    def before_write(self, arrays: list[ndarray]) -> None:
        for step in self._steps[self._indexed :]:
            if type(step) is not Call:
                continue
            for at, value in enumerate(step.values):
                for array in _arrays(value):
                    self._saved.setdefault(owner_of(array), []).append((step, at))
        self._indexed = len(self._steps)
        for array in arrays:
            for call, at in self._saved.pop(owner_of(array), ()):
                call.values[at] = _each_array(call.values[at], np.array)
        self._before = [(array, np.array(array)) for array in arrays]

    def record_one(
        self, entry: Entry, arguments: tuple[Any, ...], result: ndarray, given: tuple[Any, ...]
    ) -> ndarray:
        """The usual call: it writes nothing and gives one array of floats."""
        if not (sources := self._sources(given)):
            return result
        values = [*arguments, result]
        for value in given:
            if type(value) is not Tracked:
                self._take_snapshots(value, values)
        node = Node(self, self._write_count)
        self._steps.append(Call(entry, values, sources, node))
        return track(result, node)

    def record(
        self,
        entry: Entry,
        arguments: tuple[Any, ...],
        results: tuple[Any, ...],
        given: tuple[Any, ...],
        effects: Effects,
    ) -> tuple[Any, ...]:
        sources = self._sources(given) if effects.differentiable else []
        if not sources and not effects.written:
            return results
        values = [*map(self._as_it_was, arguments)] if effects.written else [*arguments]
        for value in given if sources else ():
            self._take_snapshots(value, values)
        nodes: list[Any] = []
        returned = list(results)
        for at, result in enumerate(results) if sources else ():
            if isinstance(result, ndarray):
                values.append(result if type(result) is ndarray else np.asarray(result))
                returned[at], node = self._follow(entry, result)
                nodes.append(node)
            elif type(result) is list and all(isinstance(member, ndarray) for member in result):
                values.append(tuple(map(np.asarray, result)))
                followed = [self._follow(entry, member) for member in result]
                returned[at] = [array for array, _ in followed]
                nodes.append(tuple([node for _, node in followed]))
        if nodes:
            self._steps.append(Call(entry, values, sources, tuple(nodes)))
        if effects.written:
            self._note_writes(given, returned, effects, is_followed=bool(sources))
        return tuple(returned)

    def _take_snapshots(self, given: Any, values: list[Any]) -> None:
        """NumPy may write a plain array unseen, as when a batch's buffer is refilled."""
        for array in given if type(given) in (tuple, list) else (given,):
            if isinstance(array, ndarray) and type(array) is not Tracked:
                copy = self._snapshots.of(np.asarray(array))
                for at, value in enumerate(values):
                    values[at] = _replaced(value, array, copy)

    def _sources(self, given: tuple[Any, ...]) -> list[Source]:
        sources: list[Source] = []
        position = -1  # `enumerate` would cost as much as the rest of so short a loop.
        for value in given:
            position += 1
            if type(value) is Tracked and not self._write_count:
                if (node := value.node) is not None and node.tape is self:
                    sources.append((node, position, None, value))
            elif isinstance(value, tuple | list):
                for member, array in enumerate(value):
                    if (node := self.node_of(array)) is not None:
                        sources.append((node, position, member, array))
            elif (node := self.node_of(value)) is not None:
                sources.append((node, position, None, value))
        return sources

    def _follow(self, entry: Entry, result: ndarray) -> tuple[ndarray, Node | None]:
        if result.dtype in DIFFERENTIABLE:
            node = Node(self, self._write_count)
        elif result.dtype in _COMPLEX:
            node = Node(
                self, problem=f"'{entry.operator}' has a complex result, which has no gradient"
            )
        else:
            return result, None
        if type(result) is Tracked:
            result.node = node
            return result, node
        return track(result, node), node

    def _as_it_was(self, value: Any) -> Any:
        """An argument of the call that has just written, as it was before."""

        def old(array: ndarray) -> ndarray:
            values = array
            for written, copy in self._before:
                if same_elements(array, written):
                    return copy
                if np.may_share_memory(array, written):
                    values = with_old_values(values, array, written, copy)
            return values

        return _each_array(value, old)

    def _note_writes(
        self, given: tuple[Any, ...], results: list[Any], effects: Effects, is_followed: bool
    ) -> None:
        for position in effects.written:
            if position not in effects.inplace and effects.differentiable:
                # Upkeep beside the result, as of a running mean, leaves the tensor what it was.
                continue
            now = results[effects.inplace.index(position)] if is_followed else given[position]
            for array in _arrays(now):
                node = None
                if type(array) is Tracked:
                    node = array.node = array.node if is_followed else None
                write = _Write(self._write_count, np.asarray(array), node)
                self._writes.setdefault(owner_of(array), []).append(write)
                self._write_count += 1
                if node is not None:
                    node.writes = self._write_count
