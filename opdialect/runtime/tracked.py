"""The arrays that `opdialect.grad` follows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from opdialect.core.errors import OperatorError
from opdialect.core.tensor_operators import ARITHMETIC


class Node:
    """One value of a recorded run. An in-place write makes a new one for the same array."""

    __slots__ = ("gradient", "problem", "tape", "writes")

    def __init__(self, tape: Any, writes: int = 0, problem: str | None = None) -> None:
        self.tape = tape
        self.writes = writes
        """How many of the tape's in-place writes it has taken into account."""
        self.problem = problem
        """Why no gradient can flow on from here. It is an error only if one arrives."""
        self.gradient: ndarray | None = None


class Tracked(ndarray):
    """An array that depends on what is being differentiated.

    `+ - * / ** @` and `abs` on it call the built-in operators. Whatever else NumPy makes of it is
    marked, so that it can be printed or compared, but never gives a gradient of zero by accident.
    """

    __slots__ = ("node",)
    node: Node | None

    def __array_finalize__(self, source: Any) -> None:
        self.node = _lost(source, "a NumPy method or index") if type(source) is Tracked else None

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method == "at":
            _refuse_write(inputs[0])
        return _through_numpy(getattr(ufunc, method), ufunc.__name__, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, inputs: Any, keywords: Any) -> Any:
        if function in _SHAPE_ONLY:
            return function(*untracked(inputs), **untracked(keywords))
        if function in _WRITERS:
            _refuse_write(inputs)
        return _through_numpy(function, function.__name__, inputs, keywords)

    def __getitem__(self, index: Any) -> Any:
        return _through_numpy(ndarray.__getitem__, "indexing", (self, index), {})

    def __setitem__(self, index: Any, value: Any) -> None:
        _refuse_write(self)
        super().__setitem__(index, value)

    @property
    def flat(self) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        plain = np.asarray(self)
        return (np.broadcast_to(plain, plain.shape) if live_node(self) else plain).flat

    def __neg__(self) -> Any:
        return _arithmetic("neg", np.negative, self, self)

    def __abs__(self) -> Any:
        return _arithmetic("abs", np.abs, self, self)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))


_SHAPE_ONLY = (np.zeros_like, np.ones_like, np.empty_like, np.shape, np.ndim, np.size)
_WRITERS = (np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal)
_view = ndarray.view


def track(array: ndarray, node: Node) -> Tracked:
    tracked = _view(array, Tracked)
    tracked.node = node
    return tracked


def live_node(value: Any) -> Node | None:
    """The node of the first array in `value` whose tape still records."""
    if type(value) is Tracked:
        return node if (node := value.node) is not None and node.tape.is_recording else None
    if type(value) is dict:
        value = value.values()
    elif type(value) not in (tuple, list):
        return None
    return next(filter(None, map(live_node, value)), None)


def untracked(value: Any) -> Any:
    if type(value) is Tracked:
        return np.asarray(value)
    if type(value) is dict:
        return {key: untracked(member) for key, member in value.items()}
    return type(value)(map(untracked, value)) if type(value) in (tuple, list) else value


def _lost(source: Any, cause: str) -> Node | None:
    if (node := live_node(source)) is None:
        return None
    problem = f"the result depends on {cause}, which has no gradient rule; call an operator instead"
    return Node(node.tape, node.writes, node.problem or problem)


def _through_numpy(function: Callable[..., Any], name: str, inputs: Any, keywords: Any) -> Any:
    _refuse_write(keywords.get("out"))
    node = _lost((inputs, keywords), f"NumPy's {name}")

    def marked(result: Any) -> Any:
        if type(result) in (tuple, list):
            return type(result)(map(marked, result))
        is_real = isinstance(result, ndarray | np.generic) and result.dtype.kind not in "biu"
        return track(np.asarray(result), node) if node and is_real else result

    if node and keywords.get("out") is not None:
        raise OperatorError(f"NumPy's {name} cannot write a value that is being differentiated")
    return marked(function(*untracked(inputs), **untracked(keywords)))


def _refuse_write(target: Any) -> None:
    if live_node(target):
        raise OperatorError(
            "NumPy cannot write a value that is being differentiated; call an in-place operator"
        )


def _arithmetic(operator: str, ufunc: Any, tracked: Tracked, *operands: Any) -> Any:
    if (node := live_node(tracked)) is None:
        return ufunc(*operands)
    return node.tape.built_in(operator)(*operands)


def _define(method: str, operator: str, ufunc: Any) -> None:
    def update(self: Tracked, other: Any) -> Any:
        if (node := live_node(self)) is None:
            return ufunc(self, other, out=self)
        return node.tape.built_in("inplace_copy")(self, node.tape.built_in(operator)(self, other))

    setattr(Tracked, f"__{method}__", lambda x, y: _arithmetic(operator, ufunc, x, x, y))
    setattr(Tracked, f"__r{method}__", lambda x, y: _arithmetic(operator, ufunc, x, y, x))
    setattr(Tracked, f"__i{method}__", update)


def _intercept(name: str, writes: bool) -> None:
    """For a method that NumPy runs without any of the hooks above."""

    def method(self: Tracked, *arguments: Any, **keywords: Any) -> Any:
        if writes:
            _refuse_write(self)
        return _through_numpy(getattr(ndarray, name), name, (self, *arguments), keywords)

    setattr(Tracked, name, method)


for _name in ("dot", "take", "trace"):
    _intercept(_name, writes=False)
for _name in ("fill", "partition", "put", "sort"):
    _intercept(_name, writes=True)
for _each in ARITHMETIC:
    _define(_each.method, _each.operator, getattr(np, _each.ufunc))
