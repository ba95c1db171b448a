"""Gradient rules against finite differences of a randomly weighted sum of the results."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from numpy import ndarray

from opdialect.api.gradients import grad
from opdialect.api.loading import load
from opdialect.checking.calls import Call, replaced, with_item
from opdialect.checking.contents import Fill, Values, arrays_in, map_arrays
from opdialect.checking.differences import Estimate, estimate, precision_of
from opdialect.checking.kernels import agree
from opdialect.checking.spelling import value_text
from opdialect.checking.subject import Fault, Run, Subject, described
from opdialect.core.built_in import BUILT_IN
from opdialect.core.definition import Definition, Kind
from opdialect.core.dtypes import FLOATS
from opdialect.core.errors import OperatorError
from opdialect.runtime.autograd import DIFFERENTIABLE

EXCEPTIONS_LABEL = "gradient_exceptions"
"""Names the arguments and results through which no gradient flows by design, and the attributes
that make the gradient something else than the derivative unless they have their default."""

_FILLS = (Fill.ANY, Fill.ANY, Fill.TIED, Fill.UNIT, Fill.ABOVE_ONE, Fill.SMALL, Fill.DEFINITE)
_NUMBER_KINDS = (Kind.FLOAT, Kind.NUMBER, Kind.TENSOR)
_GROUPS = 64
"""How many sets of elements are moved apart to confirm a difference, and to say where it is."""

Direction = dict[int, ndarray]
"""How far arrays move, by their identity."""


def exceptions_of(definition: Definition) -> tuple[Any, ...]:
    names = dict(definition.labels).get(EXCEPTIONS_LABEL, ())
    return names if isinstance(names, tuple) else (names,)


def widened(subject: Subject, call: Call) -> Call | None:
    """`call` with the widest floats that are valid, and excepted attributes at their default."""
    for at, argument in enumerate(subject.definition.arguments):
        is_excepted = argument.name in exceptions_of(subject.definition)
        if is_excepted and not argument.is_operand and not argument.required:
            call = with_item(call, at, argument.default)
    for widest in reversed(range(len(FLOATS))):
        wide = call
        for dtype in FLOATS[:widest]:
            wide = replaced(wide, dtype, FLOATS[widest])
        if subject.probe(wide).refusal is None:
            return wide
    return None


def check_backward(subject: Subject, call: Call) -> None:
    """Only that the rule runs, which can be asked of any precision."""
    run = subject.accepted_run(call)
    if objective := _Objective.of(subject, run):
        objective.gradients()


def check_gradient(subject: Subject, call: Call) -> dict[str, bool]:
    """For each argument that has a gradient, whether finite differences could confirm it."""
    if widened(subject, call) != call or math.inf in call or -math.inf in call:
        return {}
    confirmed: dict[str, bool] = {}
    for run in islice(subject.runs(call, _FILLS), 12):
        if run.refusal is not None:
            continue
        if not (objective := _Objective.of(subject, run)):
            break
        confirmed = {name: False for name, array in objective.inputs if array.size}
        if math.isfinite(objective.magnitude):
            return confirmed | dict.fromkeys(objective.confirmed_names(), True)
    return confirmed


class _Objective:
    def __init__(self, subject: Subject, run: Run) -> None:
        self.subject = subject
        self.run = run
        definition = subject.definition
        self._exceptions = exceptions_of(definition)
        self.inputs = self._floats(definition.arguments, run.values)
        self._outputs = self._outputs_of(run.results)
        self._weights = [self._random_like(array).round(1) for array in self._outputs]
        self._base = [array.astype(float) for array in self._outputs]
        terms = zip(self._weights, self._base, strict=True)
        self.magnitude = math.hypot(*[np.linalg.norm(weight * base) for weight, base in terms])

    @classmethod
    def of(cls, subject: Subject, run: Run) -> "_Objective | None":
        """None where there is nothing to differentiate. Complex values have no gradient."""
        if any(array.dtype.kind == "c" for array in arrays_in((run.values, run.results))):
            return None
        objective = None if run.refusal is not None else cls(subject, run)
        return objective if objective and objective.inputs and objective._outputs else None

    def confirmed_names(self) -> Iterator[str]:
        gradients = self.gradients()
        for (name, array), gradient in zip(self.inputs, gradients, strict=True):
            direction = self._random_like(array)
            found = self._estimate({id(array): direction}, np.vdot(gradient, direction))
            if found and found.is_claimed and array.size:
                yield name
            elif found and not found.is_claimed and self._is_smooth():
                self._locate(name, array, gradient, direction, found)
        elements = np.concatenate([abs(array.astype(float)).ravel() for _, array in self.inputs])
        if (elements == elements.round()).all() and not np.isin(elements, self._thresholds()).any():
            self._check_scaling(gradients)

    def gradients(self) -> list[ndarray]:
        ops, subject = load(BUILT_IN).stubs(), self.subject

        def weighted_sum(tracked: list[ndarray]) -> ndarray:
            # Clones, since the operator may write them.
            pairs = zip(self.inputs, tracked, strict=True)
            clones = {id(array): ops.clone(each) for (_, array), each in pairs}
            given = map_arrays(self.run.values, lambda array: clones.get(id(array), array.copy()))
            outputs = self._outputs_of(subject.as_results(subject.stub(*given)))
            total = np.zeros(())
            for output, weight in zip(outputs, self._weights, strict=True):
                total = ops.add(total, ops.sum_ext(ops.mul(output, weight)))
            return total

        try:
            (gradients,) = grad(weighted_sum)([array for _, array in self.inputs])
        except Exception as error:
            reason = str(error) if isinstance(error, OperatorError) else described(error)
            raise self._fault(f"the gradient rule fails: {reason}") from None
        return [gradient.astype(float) for gradient in gradients]

    def _is_smooth(self) -> bool:
        """Whether no kink shows as all inputs move. At one, a partial derivative proves nothing."""
        direction = {id(array): self._random_like(array) for _, array in self.inputs}
        return self._estimate(direction, math.nan) is not None

    def _locate(
        self, name: str, array: ndarray, gradient: ndarray, direction: ndarray, total: Estimate
    ) -> None:
        """Raises the fault, unless the point is a kink that looks smooth along one line.

        A median of three equal numbers is one: there the parts do not add up to the whole.
        """
        groups = np.arange(array.size).reshape(array.shape) % _GROUPS
        parts: list[Estimate] = []
        for group in range(min(array.size, _GROUPS)):
            is_moved = groups == group
            claimed = np.vdot(gradient[is_moved], direction[is_moved])
            if not (part := self._estimate({id(array): direction * is_moved}, claimed)):
                return
            parts.append(part)
        rest = total.derivative - sum(part.derivative for part in parts)
        # Two kinks may cancel at a threshold, as in a clip to [1, 1]. Conventions decide there.
        excused = groups[np.isin(abs(array.astype(float)), self._thresholds())]
        wrongs = (at for at, part in enumerate(parts) if not part.is_claimed and at not in excused)
        wrong = next(wrongs, None)
        if wrong is None or abs(rest) > total.error + sum(part.error for part in parts):
            return
        if array.size > _GROUPS:
            raise self._fault(f"the gradient of '{name}' differs from finite differences")
        index = [*map(int, np.unravel_index(wrong, array.shape))]
        claimed, found = gradient.flat[wrong], parts[wrong].derivative / direction.flat[wrong]
        raise self._fault(
            f"the gradient of '{name}'{f' at {index}' if index else ''} is {claimed + 0:.5g}, "
            f"but finite differences give {found + 0:.5g}"
        )

    def _thresholds(self) -> list[float]:
        """The magnitudes of the call's numbers, other than axes, counts and indices."""
        numbers: list[Any] = []
        for argument, value in zip(self.subject.definition.arguments, self.run.values, strict=True):
            if argument.kind in _NUMBER_KINDS and {*FLOATS} & {*(argument.dtypes or FLOATS)}:
                # Ints given where floats may stand do not move, so they act as constants.
                whole = [each for each in arrays_in(value) if each.dtype not in DIFFERENTIABLE]
                numbers += [value, *(n for each in whole for n in each.ravel().tolist())]
        return [abs(number) for number in numbers if isinstance(number, int | float)]

    def _check_scaling(self, gradients: Sequence[ndarray]) -> None:
        """Scaling all inputs keeps their ties, so it tests how a rule shares a gradient there."""
        direction = {id(array): array.astype(float) for _, array in self.inputs}
        claimed = sum(map(np.vdot, gradients, direction.values()))
        found = self._estimate(direction, claimed) if math.isfinite(claimed) else None
        if found and not found.is_claimed:
            raise self._fault(
                f"as all inputs are scaled, the gradients give a slope of {claimed:.5g}, "
                f"but finite differences give {found.derivative:.5g}"
            )

    def _estimate(self, direction: Direction, claimed: Any) -> Estimate | None:
        def change(step: float) -> float:
            def moved(array: ndarray) -> ndarray:
                if id(array) not in direction:
                    return array
                return np.asarray(array.astype(float) + step * direction[id(array)], array.dtype)

            return self._change_at(map_arrays(self.run.values, moved))

        arrays = [*(array for _, array in self.inputs), *self._outputs]
        precision = precision_of(str(dtype) for dtype in {array.dtype for array in arrays})
        return estimate(change, float(claimed), self.magnitude, precision)

    def _change_at(self, values: Values) -> float:
        """NaN where the step has left the domain, or has changed the shape of a result."""
        with suppress(OperatorError):
            given = map_arrays(values, ndarray.copy)
            outputs = self._outputs_of(self.subject.as_results(self.subject.stub(*given)))
            if [each.shape for each in outputs] == [each.shape for each in self._base]:
                terms = zip(self._weights, outputs, self._base, strict=True)
                return sum(float(np.vdot(w, now.astype(float) - base)) for w, now, base in terms)
        return math.nan

    def _floats(self, ports: Sequence[Any], values: Sequence[Any]) -> list[tuple[str, ndarray]]:
        return [
            (port.name, array)
            for port, value in zip(ports, values, strict=True)
            if port.name not in self._exceptions
            for array in arrays_in(value)
            if array.dtype in DIFFERENTIABLE
        ]

    def _outputs_of(self, results: Sequence[Any]) -> list[ndarray]:
        return [array for _, array in self._floats(self.subject.definition.results, results)]

    def _random_like(self, array: ndarray) -> ndarray:
        """Of either sign and away from zero, so that every element counts."""
        signed = self.subject.generator.uniform(-1, 1, array.shape)
        return np.asarray(signed + np.copysign(0.5, signed))

    def _fault(self, message: str) -> Fault:
        return Fault("gradient", message, self._text())

    def _text(self) -> str:
        """A call of `opdialect.grad` that gives one gradient for each of `inputs`."""
        subject, ops = self.subject, f"opdialect.load({BUILT_IN!r}).stubs()"
        written = {argument.name for argument in subject.definition.arguments if argument.written}
        variables = {
            id(array): _Source(f"ops.clone(x[{at}])" if name in written else f"x[{at}]")
            for at, (name, array) in enumerate(self.inputs)
        }
        call = subject.text(map_arrays(self.run.values, lambda each: variables.get(id(each), each)))
        weights = {id(array): w for array, w in zip(self._outputs, self._weights, strict=True)}
        terms = [
            f"ops.sum_ext(ops.mul({path}, {value_text(np.asarray(weights[id(array)]))}))"
            for path, array in _paths(self.run.results)
            if id(array) in weights
        ]
        total = terms[0]
        for term in terms[1:]:
            total = f"ops.add({total}, {term})"
        # One result needs no name, but several must come from the same call.
        if len(terms) == 1:
            body = total.replace("out", call, 1)
        else:
            body = f"(lambda out: {total})({call})"
        inputs = ", ".join(value_text(array) for _, array in self.inputs)
        return f"opdialect.grad(lambda x, ops={ops}: {body})([{inputs}])"


class _Source:
    """Stands in a call for a piece of Python."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def _paths(results: Sequence[Any]) -> Iterator[tuple[str, ndarray]]:
    """Each array, with the expression that picks it from a stub's return value `out`."""
    for at, result in enumerate(results):
        path = "out" if len(results) == 1 else f"out[{at}]"
        if isinstance(result, ndarray):
            yield path, result
        else:
            yield from ((f"{path}[{n}]", array) for n, array in enumerate(arrays_in(result)))


def is_repeatable(subject: Subject, calls: Sequence[Call]) -> bool:
    """Whether the same arguments give the same results, as finite differences need."""
    runs = map(subject.accepted_run, calls)
    return all(agree(run, subject.run(run.values)) for run in runs)


def has_floats(subject: Subject, call: Call) -> bool:
    """Whether the call takes and gives anything that has a gradient."""
    return _Objective.of(subject, subject.accepted_run(call)) is not None
