"""Gradient rules against finite differences of a randomly weighted sum of the results."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy import ndarray

from opdialect.checking.calls import Call, retyped, with_item
from opdialect.checking.contents import Fill, Values, arrays_in, have_same_shapes, map_arrays
from opdialect.checking.finite_differences import Estimate, estimate, precision_of
from opdialect.checking.harness import Fault, Harness, Run
from opdialect.checking.kernels import agree
from opdialect.checking.weighted_sum import EXCEPTIONS_LABEL, WeightedSum, labelled
from opdialect.model.dtypes import FLOATS
from opdialect.model.kinds import Kind
from opdialect.runtime.autograd.tape import DIFFERENTIABLE

_FILLS = (Fill.ANY, Fill.ANY, Fill.TIED, Fill.UNIT, Fill.ABOVE_ONE, Fill.SMALL, Fill.DEFINITE)
_NUMBER_KINDS = (Kind.FLOAT, Kind.NUMBER, Kind.TENSOR)
_GROUPS = 64
"""How many sets of elements are moved apart to confirm a difference, and to say where it is."""

Direction = dict[int, ndarray]
"""How far arrays move, by their identity."""


def widest_call(harness: Harness, call: Call) -> Call | None:
    """`call` with the widest floats that are valid, and excepted attributes at their default."""
    for at, argument in enumerate(harness.definition.arguments):
        is_excepted = argument.name in labelled(harness.definition, EXCEPTIONS_LABEL)
        if is_excepted and not argument.is_operand and not argument.required:
            call = with_item(call, at, argument.default)
    for widest in reversed(range(len(FLOATS))):
        wide = retyped(call, FLOATS[:widest], FLOATS[widest])
        if harness.is_valid(wide):
            return wide
    return None


def check_backward(harness: Harness, call: Call) -> None:
    """Only that the rule runs, which can be asked of any precision."""
    if objective := _Objective.of(harness, harness.accepted_run(call)):
        objective.gradients()


def check_gradient(harness: Harness, call: Call) -> dict[str, bool]:
    """For each argument that has a gradient, whether finite differences could confirm it."""
    if widest_call(harness, call) != call or math.inf in call or -math.inf in call:
        return {}
    confirmed: dict[str, bool] = {}
    for run in islice(harness.runs(call, _FILLS), 12):
        if run.refusal is not None:
            continue
        if not (objective := _Objective.of(harness, run)):
            break
        confirmed = {name: False for name, array in objective.inputs if array.size}
        if math.isfinite(objective.magnitude):
            return confirmed | dict.fromkeys(objective.confirmed_names(), True)
    return confirmed


class _Objective:
    def __init__(self, harness: Harness, run: Run, total: WeightedSum) -> None:
        self.harness = harness
        self.run = run
        self._total = total
        self.inputs = [(place.name, place.pick(run.values)) for place in total.inputs]
        self._outputs = self._total.outputs_in(run.results)
        self._weights = [np.asarray(self._random_like(array).round(1)) for array in self._outputs]
        self._base = [array.astype(float) for array in self._outputs]
        terms = zip(self._weights, self._base, strict=True)
        self.magnitude = math.hypot(*[np.linalg.norm(weight * base) for weight, base in terms])

    @classmethod
    def of(cls, harness: Harness, run: Run) -> "_Objective | None":
        """None where there is nothing to differentiate."""
        if run.refusal is not None:
            return None
        total = WeightedSum(harness, run.values, run.results)
        return cls(harness, run, total) if total.has_gradient else None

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
        gradients = self._total.gradients(self.run.values, self._weights)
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
        for argument, value in zip(self.harness.definition.arguments, self.run.values, strict=True):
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
        run = self.harness.run(values)
        if not have_same_shapes(run.results, self.run.results):
            return math.nan
        terms = zip(self._weights, self._total.outputs_in(run.results), self._base, strict=True)
        return sum(float(np.vdot(w, now.astype(float) - base)) for w, now, base in terms)

    def _random_like(self, array: ndarray) -> ndarray:
        """Of either sign and away from zero, so that every element counts."""
        signed = self.harness.generator.uniform(-1, 1, array.shape)
        return np.asarray(signed + np.copysign(0.5, signed))

    def _fault(self, message: str) -> Fault:
        return Fault("gradient", message, self._total.text(self.run.values, self._weights))


def is_repeatable(harness: Harness, calls: Sequence[Call]) -> bool:
    """Whether the same arguments give the same results, as finite differences need."""
    runs = map(harness.accepted_run, calls)
    return all(agree(run, harness.run(run.values)) for run in runs)


def has_floats(harness: Harness, call: Call) -> bool:
    """Whether the call takes and gives anything that has a gradient."""
    return _Objective.of(harness, harness.accepted_run(call)) is not None
