"""A body is a specification: a rule, a kernel or a gradient rule beside it must agree with it.

A NumPy kernel is one too, for a kernel in C++.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy import ndarray

from opdialect.api.library import Library
from opdialect.api.operator import Operator
from opdialect.checking.calls import Call
from opdialect.checking.contents import Fill, are_close, arrays_in, tolerance_of
from opdialect.checking.gradients import widest_call
from opdialect.checking.harness import Fault, Harness, Run
from opdialect.checking.spelling import type_text
from opdialect.checking.weighted_sum import WeightedSum
from opdialect.operators.operator import Schema
from opdialect.runtime.dispatch import DEFAULT_DEVICE, Kernel, KernelTable

_REPEATS = 3
"""A difference that rounding or a kink could explain must show with this many contents."""


def has_more_than_a_body(operator: Operator) -> bool:
    schema = operator.schema
    has_kernel = not schema.runs_body or operator.library.stubs().get_kernel(operator.name)
    return schema.is_composite and bool(has_kernel or schema.own_rule or schema.has_own_gradient)


class Specification:
    """The operator of a harness, with nothing but its body, or else with a reference `kernel`."""

    def __init__(self, harness: Harness, kernel: Kernel | None = None) -> None:
        self._noun, self._kind = ("NumPy kernel", "values") if kernel else ("body", "body")
        library = Library(f"{harness.definition.dialect}_body")
        bare = _Bare(library, harness.operator, kernel)
        library.add(bare, harness.definition.symbol)
        self._bare = Harness(bare, harness.library, 0, harness.calling)

    def check_results(self, harness: Harness, call: Call) -> None:
        """Values are compared in the widest floats, where a body's rounding matters least."""
        run = harness.accepted_run(call)
        if run.refusal is not None:
            return
        if misfit := _misfit(harness, run, self._run(harness, run), self._noun):
            raise Fault(self._kind, misfit, harness.text(run.values))
        self.check_values(harness, widest_call(harness, call) or call)

    def check_values(self, harness: Harness, call: Call) -> None:
        """In the dtypes of `call`."""
        faults: list[Fault] = []
        for run in _accepted_runs(harness, call):
            both = harness, run, self._run(harness, run), self._noun
            if not (misfit := _misfit(*both) or _miss(*both)):
                return
            faults.append(Fault(self._kind, misfit, harness.text(run.values)))
            is_exact = tolerance_of(arrays_in((run.values, run.results))) <= 1e-7
            if is_exact or len(faults) == _REPEATS:
                raise faults[0]

    def check_gradient(self, harness: Harness, call: Call) -> None:
        faults: list[Fault] = []
        for run in _accepted_runs(harness, widest_call(harness, call) or call, Fill.UNIT):
            total = WeightedSum(harness, run.values, run.results)
            if not total.has_gradient:
                return
            outputs = total.outputs_in(run.results)
            draws = (harness.generator.uniform(1, 2, each.shape) for each in outputs)
            weights = [np.asarray(each.round(1)) for each in draws]
            found = total.gradients(run.values, weights)
            try:
                specified = WeightedSum(self._bare, run.values, run.results)
                expected = specified.gradients(run.values, weights)
            except Fault:
                return  # The body calls an operator that has no gradient.
            if not _are_finite(outputs) and not _are_finite(found):
                continue  # At a pole there is no gradient, whatever the body makes of it.
            tolerance = tolerance_of([*found, *outputs])
            wrong = (
                place.name
                for place, ours, theirs in zip(total.inputs, found, expected, strict=True)
                if _are_finite([theirs]) and not are_close(theirs, ours, tolerance)
            )
            if (name := next(wrong, None)) is None:
                return
            message = f"the gradient rule gives '{name}' another gradient than the body does"
            faults.append(Fault("body", message, total.text(run.values, weights)))
            if len(faults) == _REPEATS:
                raise faults[0]

    def _run(self, harness: Harness, run: Run) -> Run:
        try:
            return self._bare.run(run.values)
        except Fault as fault:
            message = f"in the {self._noun}, {fault.message}"
            raise Fault(self._kind, message, harness.text(run.values)) from None


def _accepted_runs(harness: Harness, call: Call, *fills: Fill) -> Iterator[Run]:
    runs = harness.runs(call, fills) if fills else harness.runs(call)
    return (run for run in islice(runs, 3 * _REPEATS) if run.refusal is None)


def _side_by_side(harness: Harness, first: Run, second: Run) -> Iterator[tuple[str, Any, Any]]:
    """The name of each result and written argument, and what it is after either run."""
    definition = harness.definition
    for port, *values in zip(definition.results, first.results, second.results, strict=False):
        yield port.name, *values
    for argument, *values in zip(definition.arguments, first.given, second.given, strict=True):
        if argument.written:
            yield argument.name, *values


def _types(value: Any) -> list[tuple[tuple[int, ...], np.dtype]]:
    return [(array.shape, array.dtype) for array in arrays_in(value)]


def _are_finite(arrays: Iterable[np.ndarray]) -> bool:
    return all(np.isfinite(each).all() for each in arrays)


def _misfit(harness: Harness, run: Run, specified: Run, noun: str) -> str | None:
    if specified.refusal is not None:
        return f"the {noun} refuses a call that the operator takes: {specified.refusal}"
    for name, ours, theirs in _side_by_side(harness, run, specified):
        if _types(ours) != _types(theirs):
            return f"'{name}' is {type_text(ours)}, but the {noun} gives {type_text(theirs)}"
    return None


def _miss(harness: Harness, run: Run, specified: Run, noun: str) -> str | None:
    tolerance = tolerance_of(arrays_in((run.values, run.results)))
    for name, ours, theirs in _side_by_side(harness, run, specified):
        for found, expected in zip(arrays_in(ours), arrays_in(theirs), strict=True):
            if not are_close(expected, found, tolerance):
                at = _furthest(found, expected)
                element = f"'{name}' at {[*at]}" if at else f"'{name}'"
                return f"{element} is {found[at]}, but the {noun} gives {expected[at]}"
    return None


def _furthest(found: ndarray, expected: ndarray) -> tuple[int, ...]:
    first, second = found.astype(complex), expected.astype(complex)
    is_same = (found == expected) | (np.isnan(first) & np.isnan(second))
    distance = np.where(is_same, -1, np.nan_to_num(abs(first - second), nan=np.inf))
    return tuple(map(int, np.unravel_index(np.argmax(distance), found.shape)))


class _Bare(Operator):
    def __init__(self, library: Library, original: Operator, kernel: Kernel | None) -> None:
        super().__init__(library, original.name, self._schema)
        self._original = original
        self._kernel = kernel

    def _schema(self) -> Schema:
        original = self._original.schema
        definition = replace(original.definition, dialect=self.library.name)
        kernels = KernelTable()
        if self._kernel:
            kernels.set(definition.op_name, self._kernel, DEFAULT_DEVICE)
            return Schema(definition, lambda: original.rule, kernels=kernels)
        return Schema(
            definition, kernels=kernels, body=lambda: original.body, neighbour=original.callee
        )

    def applied(self, op_name: str) -> Operator | None:
        return self._original.applied(op_name)
