"""Two promises about precision that need no float64 reference.

Each holds for a class of operators only. A definition does not say whether its operator is of that
class, so a few calls find out.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy import ndarray

from opdialect.checking.calls import Call, map_tensors, shapes_in, spec
from opdialect.checking.contents import Values, arrays_in, map_arrays
from opdialect.checking.costs import PAST_16_BITS
from opdialect.checking.harness import Fault, Harness
from opdialect.checking.reference import Reference, is_float
from opdialect.checking.trials import MILD, Trial, calls_in, limits_of
from opdialect.checking.uniform import Uniform
from opdialect.checking.weighted_sum import WeightedSum

_CALLS = 4
_SHIFT = 3.0
_MANY, _FEW = PAST_16_BITS, 200
_MOST_ULPS = 4


def check_zero_cotangents(reference: Reference, calls: Sequence[Call]) -> None:
    """In log space -inf is a probability of zero, and a zero cotangent gives a zero gradient."""
    if not reference.has_gradient:
        return
    harness = reference.harness
    small = [call for call in calls if all(np.prod(shape) < 30 for shape in shapes_in(call))]
    for call in islice(calls_in(harness, small, "float32"), _CALLS):
        values = Trial(call, "", (MILD,) * len(call)).values()
        if not _is_in_log_space(harness, values):
            continue
        for step in (1, 2):
            masked = map_arrays(values, lambda array, step=step: _masked(array, step))
            run = harness.run(masked)
            if run.refusal is not None:
                continue
            total = WeightedSum(harness, masked, run.results)
            outputs = total.outputs_in(run.results)
            if not total.has_gradient or not all((each < np.inf).all() for each in outputs):
                continue
            gradients = total.gradients(masked, zeros := [*map(np.zeros_like, outputs)])
            for place, gradient in zip(total.inputs, gradients, strict=True):
                if np.isnan(gradient).any():
                    message = f"at -inf, a zero cotangent gives '{place.name}' a gradient of nan"
                    raise Fault("precision", message, total.text(masked, zeros))


def _masked(array: ndarray, step: int) -> ndarray:
    """With -inf for every `step`th float."""
    masked = array.copy()
    if is_float(array):
        masked.flat[::step] = -np.inf
    return masked


def _is_in_log_space(harness: Harness, values: Values) -> bool:
    """Whether adding a number to all arguments adds it to the first result, or changes nothing."""

    def shifted(array: ndarray) -> ndarray:
        return np.asarray(array + _SHIFT, array.dtype) if is_float(array) else array

    before = _first_result(harness, values)
    after = _first_result(harness, map_arrays(values, shifted))
    if before is None or after is None or before.shape != after.shape:
        return False
    is_constant = np.ptp(before) == 0 if before.size else True
    change = after.astype(float) - before.astype(float)
    is_unchanged = not is_constant and np.allclose(change, 0, atol=1e-4)
    return is_unchanged or np.allclose(change, _SHIFT, atol=1e-4)


def _first_result(harness: Harness, values: Values) -> ndarray | None:
    return next(filter(is_float, arrays_in(harness.run(values).results)), None)


def check_size_independence(harness: Harness, calls: Sequence[Call]) -> None:
    """An elementwise operator gives an element one value, however many others there are."""
    for dtype in ("float32", "float64"):
        for call in map(_as_vectors, islice(calls_in(harness, calls, dtype), _CALLS)):
            verdict = harness.probe(call)
            if verdict.results and getattr(verdict.results[0], "shape", None) == (_MANY,):
                for contents in (Uniform(-4, 4), Uniform(-1, 1)):
                    _compare_sizes(harness, Trial(call, "", (contents,) * len(call)).values())
                break


def _as_vectors(call: Call) -> Call:
    return map_tensors(call, lambda each: spec((_MANY,), each.dtype) if each.shape else each)


def _compare_sizes(harness: Harness, values: Values) -> None:
    def result_for(start: int, stop: int) -> ndarray | None:
        part = map_arrays(values, lambda array: array[start:stop] if array.ndim else array)
        result = _first_result(harness, part)
        return result if result is not None and result.shape == (stop - start,) else None

    if (few := result_for(0, _FEW)) is None:
        return
    # It is elementwise only if short pieces give the same values, wherever they start.
    for start in range(0, _FEW, 20):
        part = result_for(start + 1, start + 20)
        if part is None or _differences(part, few[start + 1 : start + 20]).size:
            return
    many = _first_result(harness, values)
    if many is None or not (wrong := _differences(many[:_FEW], few)).size:
        return
    # Nor is it elementwise if the other elements count, as in dividing by the maximum.
    repeated = map_arrays(values, lambda each: np.resize(each[:_FEW], _MANY) if each.ndim else each)
    again = _first_result(harness, repeated)
    if again is not None and not _differences(again[:_FEW], many[:_FEW]).size:
        at = wrong[0]
        message = (
            f"the result at [{at}] is {many[at]} among {_MANY} elements, "
            f"but {few[at]} among the first {_FEW} alone"
        )
        raise Fault("precision", message, harness.text(values))


def _differences(first: ndarray, second: ndarray) -> ndarray:
    """The positions at which two vectors are more than a few roundings apart."""
    limits = limits_of(first.dtype.name)
    relative, absolute = _MOST_ULPS * limits.epsilon, _MOST_ULPS * limits.smallest
    first, second = first.astype(float), second.astype(float)
    return np.flatnonzero(~np.isclose(first, second, relative, absolute, equal_nan=True))
