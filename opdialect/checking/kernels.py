"""What a stub and its kernel owe to the definition. Each check raises a `Fault`."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy import ndarray

from opdialect.checking.calls import Call, is_element
from opdialect.checking.contents import (
    STRIDED,
    Fill,
    are_close,
    arrays_in,
    filled,
    tolerance_of,
)
from opdialect.checking.spelling import type_text
from opdialect.checking.subject import Fault, Run, Subject
from opdialect.model.kinds import Kind
from opdialect.model.vocabulary import Tensor

_SELDOM_LISTED = 64
"""Results beyond this many, in a long tensor list, are not compared with one another."""


def check_valid(subject: Subject, call: Call) -> Run:
    """Gives the run that it checked, which is a refusal if no contents would do."""
    run = subject.accepted_run(call)
    for fault in _faults(subject, call, run):
        raise Fault(*fault, subject.text(run.values))
    if run.refusal is None:
        _check_strided(subject, call, run)
    return run


def check_accepted(subject: Subject, call: Call) -> None:
    """For a kernel that takes no notice of contents, which leaves it no reason to refuse."""
    run = subject.accepted_run(call)
    if run.refusal is not None and not _minds_numbers(subject, call):
        message = f"the rule accepts a call that the kernel refuses with any data: {run.refusal}"
        raise Fault("refusal", message, subject.text(run.values))


def _minds_numbers(subject: Subject, call: Call) -> bool:
    """A number that stands for an element is data too, such as a divisor of 0."""
    plain = tuple(
        type(value)(1) if is_element(argument, value) else value
        for argument, value in zip(subject.definition.arguments, call, strict=True)
    )
    if plain == call:
        return False
    return subject.probe(plain).refusal is not None or subject.accepted_run(plain).refusal is None


def check_invalid(subject: Subject, call: Call) -> None:
    run = subject.run(filled(call, (Fill.UNIT,) * len(call), subject.generator))
    if run.refusal is None:
        message = f"the stub takes a call that inference refuses: {subject.probe(call).refusal}"
        raise Fault("acceptance", message, subject.text(run.values))


def _faults(subject: Subject, call: Call, run: Run) -> Iterator[tuple[str, str]]:
    definition = subject.definition
    if run.refusal is None and (ruled := subject.probe(call).results) is not None:
        pairs = zip(definition.results, run.results, strict=True)
        tensors = [pair for pair in pairs if pair[0].kind is Kind.TENSOR]
        for (port, result), expected in zip(tensors, ruled, strict=True):
            if not _fits(result, expected):
                gives = f"the kernel gives {type_text(result)} for '{port.name}'"
                yield "results", f"{gives}, but the rule gives {type_text(expected)}"
    for argument, before, after in zip(definition.arguments, run.values, run.given, strict=True):
        if not argument.written and not _are_same(before, after):
            yield "write", f"the kernel changes '{argument.name}', which is not declared as written"
    yield from (("alias", message) for message in _aliases(subject, run))


def _fits(result: Any, expected: Any) -> bool:
    if type(expected) is not Tensor:
        members = result or ()
        return len(members) == len(expected) and all(map(_fits, members, expected))
    return (
        isinstance(result, ndarray)
        and result.dtype.name == expected.dtype
        and result.ndim == expected.ndim
        and all(size in (None, n) for size, n in zip(expected.shape, result.shape, strict=True))
    )


def _are_same(before: Any, after: Any) -> bool:
    return all(
        old.shape == new.shape and old.tobytes() == new.tobytes()
        for old, new in zip(arrays_in(before), arrays_in(after), strict=True)
    )


def _new_arrays(subject: Subject, run: Run) -> list[tuple[str, ndarray]]:
    """The results that are not written arguments, with their names."""
    pairs = zip(subject.definition.results, run.results, strict=False)
    return [
        (port.name, array)
        for port, value in pairs
        if not port.inplace
        for array in arrays_in(value)
    ]


def _aliases(subject: Subject, run: Run) -> Iterator[str]:
    definition, results = subject.definition, _new_arrays(subject, run)
    for argument, value in zip(definition.arguments, run.given, strict=True):
        for array in arrays_in(value) if argument.name != definition.effects.view else ():
            for name, result in results:
                if np.shares_memory(array, result):
                    yield f"'{name}' shares memory with '{argument.name}', but is no view of it"
    if definition.effects.view is None:
        for (name, one), (other_name, other) in combinations(results[:_SELDOM_LISTED], 2):
            if np.shares_memory(one, other):
                yield f"the results '{name}' and '{other_name}' share memory"


def _check_strided(subject: Subject, call: Call, run: Run) -> None:
    layout = subject.random.choice(STRIDED)
    strided = subject.run(run.values, layout)
    for fault in _faults(subject, call, strided):
        raise Fault(*fault, subject.text(run.values, layout))
    pairs = zip(_new_arrays(subject, run), _new_arrays(subject, strided), strict=False)
    for (name, first), (_, second) in pairs:
        if np.shares_memory(first, second):
            message = f"'{name}' shares memory with the result of an earlier call"
            raise Fault("alias", message, subject.text(run.values))
    # A kernel that draws random numbers of its own differs from itself as well.
    if not agree(run, strided) and all(agree(run, subject.run(run.values)) for _ in range(20)):
        outcome = f"are refused: {strided.refusal}" if strided.refusal else "give other values"
        message = f"strided inputs {outcome}" + " than contiguous ones" * (not strided.refusal)
        raise Fault("strides", message, subject.text(run.values, layout))


def agree(first: Run, second: Run) -> bool:
    """In their results and in what they wrote."""
    ours: Sequence[ndarray] = [*arrays_in((first.results, first.given))]
    theirs = [*arrays_in((second.results, second.given))]
    if second.refusal != first.refusal or len(ours) != len(theirs):
        return False
    if _are_same(ours, theirs):
        return True
    tolerance = tolerance_of(ours)
    return all(are_close(*pair, tolerance) for pair in zip(ours, theirs, strict=True))
