"""The gradient of a composite, which is that of the calls in its body."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from opdialect.model.nests import flatten, map_leaves
from opdialect.runtime.autograd.backward import Gradient
from opdialect.runtime.autograd.tape import DIFFERENTIABLE, Tape, call_recorded
from opdialect.runtime.autograd.watched import Watched, contents
from opdialect.runtime.dispatch import Body, Entry
from opdialect.runtime.numpy.numbers import Converted


def call_body(entry: Entry, arguments: Sequence[Any], given: Sequence[Any]) -> Any:
    """Runs the body where the tape sees it. `arguments` are `given` as the stub converted them."""
    assert entry.body is not None
    return entry.body.function(*map(_watched_again, arguments, given))


def _watched_again(argument: Any, given: Any) -> Any:
    if type(argument) is tuple and isinstance(given, tuple | list):
        return tuple(map(_watched_again, argument, given))
    if type(given) is not Watched:
        return argument
    if type(argument) is tuple and argument and isinstance(argument[0], ndarray):
        return (_watched_again(argument[0], given),)  # One tensor for a list.
    if not isinstance(argument, ndarray):
        return argument
    if argument.dtype == given.dtype:
        return given
    return given.caller.call("cast", given, argument.dtype)


def gradient_by_running_again(
    body: Body, new_tape: Callable[[], Tape], find_gradient: Callable[[Entry], Gradient]
) -> Callable[..., list[Any]]:
    """A gradient rule for a call that a kernel computed, where the body tells the derivative."""

    is_tensor, is_tensor_result = body.tensors

    def rule(calls: object, *values: Any) -> list[Any]:
        tape = new_tape()
        arguments = [
            map_leaves(partial(_watch, tape), value) if wanted else value
            for value, wanted in zip(values, is_tensor, strict=False)
        ]
        returned = call_recorded(tape, partial(body.function, *arguments))
        results = returned if len(is_tensor_result) > 1 else [returned]
        tensors = [each for each, wanted in zip(results, is_tensor_result, strict=True) if wanted]
        for result, cotangent in zip(tensors, values[-len(tensors) :], strict=True):
            for member, part in zip(flatten(result), flatten(cotangent), strict=False):
                if (storage := tape.storage_of(member)) is not None and storage.is_followed:
                    storage.add(contents(member), np.asarray(part))
        tape.backward(find_gradient)
        taken = (each for each, wanted in zip(arguments, is_tensor, strict=True) if wanted)
        return [map_leaves(_gradient, each) for each in taken]

    return rule


def _watch(tape: Tape, value: Any) -> Any:
    """A copy in any case, since the body may write it."""
    if not isinstance(value, ndarray) or type(value) is Converted:
        return value
    return tape.watch(value.copy("K")) if value.dtype in DIFFERENTIABLE else value.copy("K")


def _gradient(value: Any) -> ndarray | None:
    return value.storage.gradient() if type(value) is Watched else None
