"""Holds a call in a narrow dtype against the same call in float64."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from opdialect.checking.calls import Call, retyped
from opdialect.checking.conditioning import Allowance, Miss, first_miss, relative_error
from opdialect.checking.contents import Values, arrays_in, have_same_shapes, widened
from opdialect.checking.harness import Fault, Harness, Run
from opdialect.checking.trials import INDICES, MILD, NARROW_FLOATS, Trial, limits_of
from opdialect.checking.unconstrained import unconstrained
from opdialect.checking.weighted_sum import WeightedSum
from opdialect.model.definition import Port
from opdialect.model.dtypes import FLOATS

_REPEATS, _LEAST_REPEATED = 3, 2
"""A fault must show again with other contents of its kind. A freak of rounding does not."""
_SEED_STEP = 100
"""A trial's tensors take the seeds that follow its own, and its weights those half a step on."""
_RERUNS = 20


class Accuracy(NamedTuple):
    fault: Fault | None = None
    error: float = 0.0
    """The largest error of a result, as a share of its tensor's largest element."""
    gradient_error: float = 0.0


class Reference:
    """An operator in wide dtypes, as the judge of itself in narrow ones."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self.comparisons = 0
        self.is_missed = False
        """Whether some call had no float64 reference."""
        self.is_trusted = True
        """False once the kernel has shown that it computes something else in float64."""
        self.has_gradient = (
            harness.definition.differentiable and harness.operator.schema.has_gradient
        )

    def compare(self, trial: Trial) -> Accuracy | None:
        """None if the kernel refuses the call, or the true result does not fit its dtype."""
        run = self.harness.run(trial.values())
        has_ints = any(array.dtype.kind in "iu" for array in arrays_in(run.values))
        for ints in [each for each in INDICES if each != trial.ints and has_ints]:
            if run.refusal is not None:
                trial = replace(trial, ints=ints)
                run = self.harness.run(trial.values())
        if (accuracy := self._compare(trial, run)) is None:
            return None
        self.comparisons += 1
        if accuracy.fault and not self._is_confirmed(trial, run):
            return accuracy._replace(fault=None)
        return accuracy

    def oracle(self, wide: Call) -> Harness:
        """What computes a call in wide dtypes."""
        return self.harness if self.harness.is_valid(wide) else self._unconstrained

    def run_on(self, oracle: Harness, values: Values) -> Run | None:
        """None if it is refused. A kernel may fail on dtypes that it was not written for."""
        try:
            run = oracle.run(values)
        except Fault:
            if oracle is self.harness:
                raise
            return None
        return run if run.refusal is None else None

    def _oracle_for(self, trial: Trial) -> Harness:
        return self.oracle(retyped(trial.call, NARROW_FLOATS, "float64"))

    @cached_property
    def _unconstrained(self) -> Harness:
        harness = self.harness
        return Harness(unconstrained(harness.operator), harness.library, 0, harness.calling)

    def _is_confirmed(self, trial: Trial, run: Run) -> bool:
        def fails(other: Trial) -> bool:
            accuracy = self._compare(other, self.harness.run(other.values()))
            return accuracy is not None and accuracy.fault is not None

        if not self._is_repeatable(run, _RERUNS if trial.length == 1 else 1):
            return False
        # A kernel that was not written for float64 is a reference only if it is right there.
        ordinary = replace(trial, floats=(MILD,) * len(trial.call), unit=1)
        if self._oracle_for(trial) is not self.harness and trial.length == 1 and fails(ordinary):
            self.is_trusted = False
        if not self.is_trusted:
            return False
        repeated = 0
        for repeat in range(1, _REPEATS + 1):
            repeated += fails(replace(trial, seed=trial.seed + repeat * _SEED_STEP))
            if repeated == _LEAST_REPEATED:
                return True
        return False

    def _is_repeatable(self, run: Run, reruns: int) -> bool:
        """A kernel that draws random numbers of its own has no reference."""
        first = self._floats(run)
        for _ in range(reruns):
            again = self.harness.run(run.values)
            if again.refusal is not None or not all(map(_are_alike, first, self._floats(again))):
                return False
        return True

    def _compare(self, trial: Trial, run: Run) -> Accuracy | None:
        if run.refusal is not None:
            return None
        got = self._floats(run)
        dtypes = {array.dtype.name for array in arrays_in((run.values, got))} & {*NARROW_FLOATS}
        wide = widened(run.values, FLOATS, "float64")
        oracle = self._oracle_for(trial)

        def reference(values: Values) -> list[ndarray] | None:
            run = self.run_on(oracle, values)
            return None if run is None else self._floats(run)

        if not dtypes or not got:
            return None
        expected = reference(wide)
        self.is_missed |= expected is None or not have_same_shapes(expected, got)
        if expected is None or not _fits(expected, got):
            return None
        dtype = max(dtypes, key=lambda each: limits_of(each).epsilon)
        is_tied = trial.length == 1 and any(low == high for low, high in trial.floats)
        allowance = Allowance(dtype, trial.unit, trial.length, is_tied)
        if miss := first_miss(got, expected, reference, wide, allowance):
            name, _ = self._named_floats(run)[miss.tensor]
            message = _message(trial, dtype, f"'{name}'", miss)
            return Accuracy(Fault("precision", message, self.harness.text(run.values)))
        error = _error(trial, got, expected)
        return self._compare_gradients(trial, run, oracle, wide, allowance)._replace(error=error)

    def _compare_gradients(
        self, trial: Trial, run: Run, oracle: Harness, wide: Values, allowance: Allowance
    ) -> Accuracy:
        if not self.has_gradient or trial.weights is None:
            return Accuracy()
        total = WeightedSum(self.harness, run.values, run.results)
        if not total.has_gradient:
            return Accuracy()
        wide_total = WeightedSum(oracle, run.values, run.results)
        weights = tuple(
            trial.weights.array(output.shape, output.dtype.name, trial.seed + _SEED_STEP // 2 + at)
            for at, output in enumerate(total.outputs_in(run.results))
        )

        def reference(arguments: Values) -> list[ndarray] | None:
            try:
                return wide_total.gradients(*arguments)
            except Fault:
                return None

        arguments = (wide, widened(weights, FLOATS, "float64"))
        if (expected := reference(arguments)) is None:
            return Accuracy()
        got = total.gradients(run.values, weights)
        if not _fits(expected, got):
            return Accuracy()
        if miss := first_miss(got, expected, reference, arguments, allowance):
            what = f"the gradient of '{total.inputs[miss.tensor].name}'"
            message = _message(trial, allowance.dtype, what, miss)
            return Accuracy(Fault("precision", message, total.text(run.values, weights)))
        return Accuracy(gradient_error=_error(trial, got, expected))

    def _floats(self, run: Run) -> list[ndarray]:
        return [array for _, array in self._named_floats(run)]

    def _named_floats(self, run: Run) -> list[tuple[str, ndarray]]:
        """The float results, and the floats that the call writes without returning them."""
        definition = self.harness.definition
        returned = {result.inplace for result in definition.results}
        outputs: list[tuple[Port, Any]] = [*zip(definition.results, run.results, strict=True)]
        for argument, value in zip(definition.arguments, run.given, strict=True):
            if argument.written and argument.name not in returned:
                outputs.append((argument, value))
        named = [(port.name, array) for port, value in outputs for array in arrays_in(value)]
        return [(name, array) for name, array in named if is_float(array)]


def is_float(array: ndarray) -> bool:
    return array.dtype.name in FLOATS


def _are_alike(first: ndarray, second: ndarray) -> bool:
    """Not bit for bit, since the order of a sum may depend on threads or on alignment."""
    first, second = first.astype(float), second.astype(float)
    allowed = 1e-4 * abs(first).max(initial=0, where=np.isfinite(first))
    return first.shape == second.shape and np.allclose(first, second, 0, allowed, equal_nan=True)


def _fits(expected: Sequence[ndarray], got: Sequence[ndarray]) -> bool:
    """Whether the reference has the shapes of `got`, and values well within its dtypes' range."""
    return have_same_shapes(expected, got) and all(
        abs(wide).max(initial=0, where=np.isfinite(wide)) < limits_of(narrow.dtype.name).largest / 2
        for wide, narrow in zip(expected, got, strict=True)
    )


def _error(trial: Trial, got: Sequence[ndarray], expected: Sequence[ndarray]) -> float:
    """Only the search for long axes asks for it, on its shorter calls."""
    if not 1 < trial.length < 2**16:
        return 0.0
    errors = map(relative_error, got, expected)
    return max((error for error in errors if error < 1), default=0.0)


def _message(trial: Trial, dtype: str, what: str, miss: Miss) -> str:
    where = f" at {list(miss.element)}" if miss.element else ""
    return (
        f"with {trial.strain}, {what}{where} is {miss.got + 0:.6g} in {dtype}, "
        f"but {miss.expected + 0:.6g} in float64"
    )
