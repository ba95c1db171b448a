"""What a stub and its kernel owe to the definition. Each check raises a `Fault`."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy import ndarray

from opdialect.checking.calls import Call, is_element
from opdialect.checking.contents import (
    STRIDED,
    Fill,
    admits,
    are_close,
    arrays_in,
    filled,
    tolerance_of,
)
from opdialect.checking.harness import Fault, Harness, Run
from opdialect.checking.spelling import type_text
from opdialect.runtime.dispatch import NoKernelError

_SELDOM_LISTED = 64
"""Results beyond this many, in a long tensor list, are not compared with one another."""


def check_valid(harness: Harness, call: Call) -> Run:
    """Gives the run that it checked, which is a refusal if no contents would do."""
    run = harness.accepted_run(call)
    for fault in _faults(harness, call, run):
        raise Fault(*fault, harness.text(run.values))
    if run.refusal is None:
        _check_strided(harness, call, run)
    return run


def check_accepted(harness: Harness, call: Call) -> None:
    """For a kernel that takes no notice of contents, which leaves it no reason to refuse."""
    run = harness.accepted_run(call)
    if run.refusal is not None and not _minds_numbers(harness, call):
        message = f"the rule accepts a call that the kernel refuses with any data: {run.refusal}"
        raise Fault("refusal", message, harness.text(run.values))


def _minds_numbers(harness: Harness, call: Call) -> bool:
    """A number that stands for an element is data too, such as a divisor of 0."""
    plain = tuple(
        type(value)(1) if is_element(argument, value) else value
        for argument, value in zip(harness.definition.arguments, call, strict=True)
    )
    if plain == call:
        return False
    return not harness.is_valid(plain) or harness.accepted_run(plain).refusal is None


def check_invalid(harness: Harness, call: Call) -> None:
    run = harness.run(filled(call, (Fill.UNIT,) * len(call), harness.generator))
    if run.refusal is None:
        message = f"the stub takes a call that inference refuses: {harness.probe(call).refusal}"
        raise Fault("acceptance", message, harness.text(run.values))


def check_guard(harness: Harness, call: Call) -> None:
    """For an operator without a kernel: its stub refuses just the calls that inference refuses."""
    values = filled(call, (Fill.UNIT,) * len(call), harness.generator)
    try:
        refusal = harness.run(values).refusal
    except NoKernelError:
        refusal = None
    ruled = harness.probe(call).refusal
    if refusal is None and ruled is not None:
        message = f"the stub takes a call that inference refuses: {ruled}"
        raise Fault("acceptance", message, harness.text(values))
    if refusal is not None and ruled is None:
        message = f"the rule accepts a call that the stub refuses: {refusal}"
        raise Fault("refusal", message, harness.text(values))


def _faults(harness: Harness, call: Call, run: Run) -> Iterator[tuple[str, str]]:
    definition = harness.definition
    if run.refusal is None and (ruled := harness.probe(call).results) is not None:
        for (port, result), expected in zip(harness.tensors_among(run.results), ruled, strict=True):
            if not admits(expected, result):
                gives = f"the kernel gives {type_text(result)} for '{port.name}'"
                yield "results", f"{gives}, but the rule gives {type_text(expected)}"
    for argument, before, after in zip(definition.arguments, run.values, run.given, strict=True):
        if not argument.written and not _are_same(before, after):
            yield "write", f"the kernel changes '{argument.name}', which is not declared as written"
    yield from (("alias", message) for message in _aliases(harness, run))


def _are_same(before: Any, after: Any) -> bool:
    return all(
        old.shape == new.shape and old.tobytes() == new.tobytes()
        for old, new in zip(arrays_in(before), arrays_in(after), strict=True)
    )


def _new_arrays(harness: Harness, run: Run) -> list[tuple[str, ndarray]]:
    """The results that are not written arguments, with their names."""
    pairs = zip(harness.definition.results, run.results, strict=False)
    new = [(port.name, value) for port, value in pairs if not port.inplace]
    return [(name, array) for name, value in new for array in arrays_in(value)]


def _aliases(harness: Harness, run: Run) -> Iterator[str]:
    definition, results = harness.definition, _new_arrays(harness, run)
    for argument, value in zip(definition.arguments, run.given, strict=True):
        for array in arrays_in(value) if argument.name != definition.effects.view else ():
            for name, result in results:
                if np.shares_memory(array, result):
                    yield f"'{name}' shares memory with '{argument.name}', but is no view of it"
    if definition.effects.view is None:
        for (name, one), (other_name, other) in combinations(results[:_SELDOM_LISTED], 2):
            if np.shares_memory(one, other):
                yield f"the results '{name}' and '{other_name}' share memory"


def _check_strided(harness: Harness, call: Call, run: Run) -> None:
    layout = harness.random.choice(STRIDED)
    strided = harness.run(run.values, layout)
    for fault in _faults(harness, call, strided):
        raise Fault(*fault, harness.text(run.values, layout))
    pairs = zip(_new_arrays(harness, run), _new_arrays(harness, strided), strict=False)
    for (name, first), (_, second) in pairs:
        if np.shares_memory(first, second):
            message = f"'{name}' shares memory with the result of an earlier call"
            raise Fault("alias", message, harness.text(run.values))
    # A kernel that draws random numbers of its own differs from itself as well.
    if not agree(run, strided) and all(agree(run, harness.run(run.values)) for _ in range(20)):
        message = "strided inputs give other values than contiguous ones"
        if strided.refusal:
            message = f"strided inputs are refused: {strided.refusal}"
        raise Fault("strides", message, harness.text(run.values, layout))


def agree(first: Run, second: Run) -> bool:
    """In their results and in what they wrote."""
    ours, theirs = (arrays_in((run.results, run.given)) for run in (first, second))
    if second.refusal != first.refusal or len(ours) != len(theirs):
        return False
    tolerance = tolerance_of(ours)
    return all(are_close(*pair, tolerance) for pair in zip(ours, theirs, strict=True))
