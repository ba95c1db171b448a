"""`opdialect.grad` and `opdialect.value_and_grad`"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, wraps
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from opdialect.api.loading import load
from opdialect.api.operator import Operator
from opdialect.backends.python.gradients import write_gradient
from opdialect.backends.python.source import ModuleSource
from opdialect.core.built_in import BUILT_IN
from opdialect.core.dtypes import FLOATS
from opdialect.core.errors import OperatorError, counted
from opdialect.runtime import tracers
from opdialect.runtime.autograd import Tape
from opdialect.runtime.backward import Gradient, accumulate
from opdialect.runtime.dispatch import Entry
from opdialect.runtime.dtypes import DTYPE_NAMES
from opdialect.runtime.source import execute
from opdialect.runtime.tracked import Node, track


def grad(
    function: Callable[..., Any], positions: int | Sequence[int] = 0
) -> Callable[..., tuple[Any, ...]]:
    """A function that takes what `function` takes, and gives the gradients of its scalar result.

    They come as a tuple, one for each of the arguments at `positions`. Such an argument is a float
    array or a float, or a list, tuple or dictionary of them, and its gradient has the same form.
    """
    both = value_and_grad(function, positions)
    return wraps(function)(lambda *arguments, **keywords: both(*arguments, **keywords)[1])


def value_and_grad(
    function: Callable[..., Any], positions: int | Sequence[int] = 0
) -> Callable[..., tuple[np.ndarray, tuple[Any, ...]]]:
    """As `grad`, but the function gives the result and then the gradients."""
    positions = (positions,) if isinstance(positions, int) else tuple(positions)

    @wraps(function)
    def differentiated(*arguments: Any, **keywords: Any) -> tuple[np.ndarray, tuple[Any, ...]]:
        if tracers.current():
            raise OperatorError("grad cannot be traced; trace the function, then run differentiate")
        tape, given, collectors = Tape(_built_in), list(arguments), {}
        for position in positions:
            if not -len(given) <= position < len(given):
                count = counted(len(given), "positional argument")
                raise OperatorError(f"there is no position {position} among {count}")
            if (at := position % len(given)) not in collectors:
                given[at], collectors[at] = _watch(tape, given[at], at)
        with tape.recording():
            result = function(*given, **keywords)
            node = tape.node_of(result)
        if not _is_float_array(result) or result.size != 1:
            found = (
                f"{result.dtype}{list(result.shape)}"
                if hasattr(result, "dtype")
                else type(result).__name__
            )
            raise OperatorError(
                f"the function must return a float array of one element, got {found}"
            )
        value = np.asarray(result)
        if node is not None:
            accumulate(node, np.array(1, value.dtype).reshape(value.shape))
            tape.backward(_gradient_of)
        return value, tuple([collectors[position % len(given)]() for position in positions])

    return differentiated


def _is_float_array(value: Any) -> TypeGuard[np.ndarray]:
    # Spelling a dtype's name takes NumPy microseconds.
    return (
        isinstance(value, np.ndarray)
        and (DTYPE_NAMES.get(value.dtype) or value.dtype.name) in FLOATS
    )


class _Watched(NamedTuple):
    value: Any
    """An argument with its arrays tracked."""
    collect: Callable[[], Any]
    """Gives its gradient, after the backward pass."""


def _watch(tape: Tape, value: Any, position: int) -> _Watched:
    if isinstance(value, Mapping):
        members = [_watch(tape, member, position) for member in value.values()]
        return _watch_all(members, lambda parts: dict(zip(value, parts, strict=True)))
    if isinstance(value, list | tuple):
        members = [_watch(tape, member, position) for member in value]
        return _watch_all(members, getattr(value, "_make", type(value)))
    is_numeric = isinstance(value, np.ndarray | np.generic | float)
    if is_numeric and _is_float_array(array := np.asarray(value)):
        return _watch_array(tape, array)
    found = getattr(value, "dtype", type(value).__name__)
    raise OperatorError(f"argument {position} holds {found}, but only floats have gradients")


def _watch_array(tape: Tape, array: np.ndarray) -> _Watched:
    node = Node(tape)

    def collect() -> np.ndarray:
        # A copy, because a rule may hand the same array, or a view, to several arguments.
        return np.zeros_like(array) if node.gradient is None else node.gradient.copy()

    return _Watched(track(array, node), collect)


def _watch_all(members: list[_Watched], rebuild: Callable[[list[Any]], Any]) -> _Watched:
    return _Watched(
        rebuild([member.value for member in members]),
        lambda: rebuild([member.collect() for member in members]),
    )


def _built_in(name: str) -> Callable[..., Any]:
    return _built_in_stubs()[name]


@cache
def _built_in_stubs() -> Any:
    return load(BUILT_IN).stubs()


def _gradient_of(entry: Entry) -> Gradient:
    """Compiles the rule of a stub when a backward pass first reaches it."""
    operator: Operator | None = entry.origin or _built_in_operator(entry.operator)
    if entry.written_rule is not None:
        rule, stubs = entry.written_rule
    elif operator is not None and operator.schema.gradient is not None:
        source = ModuleSource((), ())
        name = write_gradient(source, "gradient", operator.schema.gradient)
        text = source.text(f"The gradient of {entry.operator}.")
        rule, stubs = execute(text, entry.operator, {})[name], {}
    else:
        raise OperatorError(
            f"'{entry.operator}' has no gradient rule; attach one with @operator.gradient, "
            "or define it with differentiable=False"
        )

    def find(name: str) -> Callable[..., Any]:
        if name in stubs:
            return stubs[name]
        if (callee := (operator and operator.applied(name)) or _built_in_operator(name)) is None:
            raise OperatorError(
                f"the gradient of '{entry.operator}' needs '{name}', which is not loaded"
            )
        return callee.library.stubs()[callee.name]

    entry.gradient = Gradient(rule, find)
    return entry.gradient


def _built_in_operator(op_name: str) -> Operator | None:
    dialect, _, name = op_name.partition(".")
    return load(BUILT_IN).get(name) if dialect == BUILT_IN else None
